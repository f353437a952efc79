"""Stepping and simulating, against SciPy's solver and against each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

from steadyplant.errors import InputError
from steadyplant.plants import FITZHUGH_NAGUMO, PH, PLANTS, QUADRUPLE_TANK, REACTORS, VAN_DER_POL


def reference(plant, inputs, state):
    """A tight solution by another method, as one function of time for each sample."""

    def slope(_, x, u):
        dx = np.empty_like(x)
        plant.derivative(x, u, dx)
        return dx

    pieces = []
    for u in inputs:
        held = np.array([*u, *plant.disturbances.values()])
        solution = solve_ivp(
            slope,
            (0, plant.sample_time),
            state,
            "LSODA",
            args=[held],
            rtol=1e-12,
            atol=1e-15,
            dense_output=True,
        )
        pieces.append(solution.sol)
        state = solution.y[:, -1]
    return pieces


def brisk_inputs(plant, steps, seed=0):
    """The plant's own excitation, sped up so that a short run has several changes."""
    return plant.excitation(np.random.default_rng(seed), 10 * steps)[::10]


@pytest.mark.parametrize("name", PLANTS)
def test_simulation_agrees_with_scipy(name):
    plant = PLANTS[name]
    inputs = brisk_inputs(plant, 25)
    expected = plant.output([piece(0) for piece in reference(plant, inputs, plant.rest(inputs[0]))])
    assert np.all(np.abs(plant.simulate(inputs) - expected) < 1e-5 * expected.std(axis=0))


def test_reactors_stay_accurate_with_a_nearly_empty_separator():
    inputs = np.tile(np.add(REACTORS.nominal_input, [0, 0, 0, 0, 0, 8]), (6, 1))
    expected = np.array([piece(0) for piece in reference(REACTORS, inputs, REACTORS.rest())])
    assert expected[:, REACTORS.states.index("H3")].min() < 0.8
    assert_allclose(REACTORS.simulate(inputs, REACTORS.rest()), expected, rtol=1e-7)


@pytest.mark.parametrize("plant", [VAN_DER_POL, FITZHUGH_NAGUMO], ids=lambda plant: plant.name)
def test_states_at_any_times_agree_with_scipy(plant):
    inputs, start = brisk_inputs(plant, 30), [0.3, -1.2]
    times = np.random.default_rng(1).uniform(0, 30 * plant.sample_time, 40)
    pieces = reference(plant, inputs, start)
    expected = [pieces[int(t // plant.sample_time)](t % plant.sample_time) for t in times]
    assert_allclose(plant.states_at(times, inputs, start), expected, atol=1e-6)


def test_times_may_repeat_and_lie_on_both_ends():
    inputs, start = [[1], [-1], [2]], [0.5, 0.5]
    end = VAN_DER_POL.simulate([*inputs, [0]], start)[-1]
    assert_allclose(VAN_DER_POL.states_at([3 * 0.2, 0, 0.6, 0], inputs, start), [end, start, end, start])


@pytest.mark.parametrize("name", PLANTS)
def test_a_loop_of_steps_is_a_simulation(name):
    plant = PLANTS[name]
    inputs = brisk_inputs(plant, 20)
    state = plant.rest(inputs[0])
    for u, expected in zip(inputs, plant.simulate(inputs), strict=True):
        assert_allclose(plant.output(state), expected, rtol=1e-7, atol=1e-7)
        state = plant.step(state, u)


def test_runs_in_a_batch_are_independent():
    plant = QUADRUPLE_TANK
    inputs = np.array([brisk_inputs(plant, 20, seed) for seed in range(3)])
    starts = np.random.default_rng(0).uniform(0.3, 1, (3, 4))
    assert_array_equal(plant.simulate(inputs), [plant.simulate(run) for run in inputs])
    assert_array_equal(plant.simulate(inputs, starts), list(map(plant.simulate, inputs, starts)))


def test_less_buffer_moves_the_ph_to_a_new_rest():
    buffer = np.repeat([[0.55], [0.2]], [10, 300], axis=0)
    pH = PH.simulate(np.full((310, 1), 15.6), disturbances=buffer)
    assert_allclose(pH[:11], 7.026, atol=5e-4)
    assert_allclose(pH[11], PH.output(PH.step(PH.rest(), [15.6], disturbance=[0.2])))
    assert_allclose(pH[-1], PH.output(PH.rest([15.6], disturbance=[0.2])))
    assert pH[-1] < 6.9


def test_an_emptied_separator_is_an_error():
    inputs = np.tile(np.add(REACTORS.nominal_input, [0, 0, 0, 0, 0, 11]), (20, 1))
    with pytest.raises(InputError, match=r"within 0\.\d s: a vessel runs dry"):
        REACTORS.simulate(inputs, REACTORS.rest())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PH.step([1, 2], [15]), r"state has shape \(2,\).*'Wa', 'Wb', 'h'"),
        (lambda: PH.step(PH.rest(), [15, 0.5]), r"input has shape \(2,\).*'q3'"),
        (lambda: PH.step(PH.rest(), [[15], [16]]), "1-D array"),
        (lambda: PH.step(PH.rest(), [np.nan]), "finite"),
        (lambda: PH.simulate([15]), "one row for each sample"),
        (lambda: PH.simulate([[15]] * 3, disturbances=[[0.5]] * 2), "does not match the inputs"),
        (lambda: PH.rest([0]), "no rest state.*q3 11.2 to 17.2"),
        (lambda: QUADRUPLE_TANK.rest([-1, 2]), "no rest state"),
        (lambda: REACTORS.rest([0, 0, 0, 0.1, 0.1, 70]), "no rest state"),
        (lambda: VAN_DER_POL.states_at([0.5], [[0], [0]], [1, 0]), r"last 0\.4 s"),
        (lambda: VAN_DER_POL.states_at([-0.1], [[0], [0]], [1, 0]), "from 0"),
    ],
)
def test_misuse_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
