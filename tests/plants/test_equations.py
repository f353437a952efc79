"""The equations and parameters, against each plant's known steady states and time constants."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from steadyplant.plants import FITZHUGH_NAGUMO, PH, PLANTS, QUADRUPLE_TANK, REACTORS, VAN_DER_POL
from steadyplant.plants.fitzhugh_nagumo import excitability_inputs


def slope(plant, state, inputs):
    dx = np.empty(len(state))
    plant.derivative(state, np.array([*inputs, *plant.disturbances.values()]), dx)
    return dx


def poles(plant, inputs):
    rest = plant.rest(inputs)
    nudges = 1e-6 * np.eye(len(rest))
    columns = [(slope(plant, rest + d, inputs) - slope(plant, rest - d, inputs)) / 2e-6 for d in nudges]
    return np.linalg.eigvals(np.column_stack(columns))


def corners(plant):
    return itertools.product(*plant.input_range.values())


def test_reactors_steady_state():
    levels, xA, xB, temperatures = REACTORS.rest().reshape(3, 4).T
    assert_allclose(levels, [29.812, 30.012, 3.267], atol=5e-4)
    assert_allclose(xA, [0.5437, 0.5048, 0.2399], atol=5e-5)
    assert_allclose(xB, [0.3929, 0.4214, 0.5726], atol=5e-5)
    assert_allclose(temperatures, [314.58, 314.67, 314.67], atol=5e-3)


def test_ph_steady_state():
    assert_allclose(PH.rest(), [-4.360e-4, 5.276e-4, 13.96], rtol=4e-4)
    assert PH.output([-4.32e-4, 5.28e-4, 14]) == pytest.approx([7.002], abs=5e-4)


@pytest.mark.parametrize(("q3", "pH"), [(11.2, 5.17), (14, 6.43), (15.6, 7.03), (16.5, 7.96), (17.2, 9.17)])
def test_titration_curve(q3, pH):
    assert PH.output(PH.rest([q3])) == pytest.approx([pH], abs=5e-3)


def test_tank_steady_state():
    assert_allclose(QUADRUPLE_TANK.rest(), [0.654, 0.650, 0.659, 0.658], atol=5e-4)


def test_neuron_steady_state():
    assert FITZHUGH_NAGUMO.rest([0])[0] == pytest.approx(-0.75, abs=5e-3)
    assert FITZHUGH_NAGUMO.rest([0.5])[0] == pytest.approx(0.80, abs=5e-3)


@pytest.mark.parametrize(
    ("plant", "seconds"),
    [
        (REACTORS, [0.0048, 0.0065, 0.015, 0.06, 0.09, 0.09, 0.09, 0.18, 0.18, 1.25, 1.25, 3.0]),
        (PH, [88, 88, 265]),
        (QUADRUPLE_TANK, [145, 167, 237, 249]),
    ],
    ids=["reactors", "ph", "quadruple-tank"],
)
def test_time_constants(plant, seconds):
    assert_allclose(np.sort(-1 / poles(plant, plant.nominal_input).real), seconds, rtol=0.04)


@pytest.mark.parametrize("name", PLANTS)
def test_rest_is_an_equilibrium_over_the_whole_range(name):
    plant = PLANTS[name]
    low, high = np.transpose(list(plant.input_range.values()))
    for inputs in [*corners(plant), *np.random.default_rng(0).uniform(low, high, (50, len(low)))]:
        assert_allclose(slope(plant, plant.rest(inputs), inputs), 0, atol=1e-7)


def test_reactors_are_stable_in_every_corner():
    assert max(poles(REACTORS, inputs).real.max() for inputs in corners(REACTORS)) < 0


def test_tank_levels_stay_within_their_limits():
    levels = np.array([QUADRUPLE_TANK.rest(inputs) for inputs in corners(QUADRUPLE_TANK)])
    assert levels.min() > 0.2
    assert levels.max() < 1.3


def test_tanks_drain_to_empty_and_refill():
    inputs = np.repeat([[0, 0], QUADRUPLE_TANK.nominal_input], [100, 300], axis=0)
    levels = QUADRUPLE_TANK.simulate(inputs, QUADRUPLE_TANK.rest())
    assert_allclose(levels[100], 0, atol=1e-9)
    assert_allclose(levels[-1], [0.654, 0.650], atol=5e-4)


def test_more_cold_feed_does_not_heat_the_reactor():
    inputs = np.tile(np.add(REACTORS.nominal_input, [0, 0, 0, 1, 0, 0]), (100, 1))
    T1 = REACTORS.simulate(inputs, REACTORS.rest())[:, REACTORS.outputs.index("T1")]
    assert T1.max() == T1[0]


def test_van_der_pol_limit_cycle():
    period = 6.6632868593
    x1, x2 = VAN_DER_POL.states_at(np.linspace(50, 50 + period, 2000), np.zeros((300, 1)), [1, 0]).T
    assert x1.max() == pytest.approx(2.00862, abs=1e-5)
    assert (x1[-1], x2[-1]) == pytest.approx((x1[0], x2[0]), abs=1e-7)


def test_neuron_spikes_only_while_excited():
    inputs = excitability_inputs()
    v = FITZHUGH_NAGUMO.simulate(inputs)[:, 0]
    spikes = np.flatnonzero((v[:-1] < 0) & (v[1:] >= 0))
    assert np.all(inputs[spikes] == 0.23)
    assert set(spikes // 40) == {1, 2, 4}
    assert (spikes[2] - spikes[1]) * FITZHUGH_NAGUMO.sample_time == pytest.approx(2.6, abs=0.3)
