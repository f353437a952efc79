"""The process family and its intervals, on plants with known truth, through `steadyplant.fit`."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import steadyplant as sp
from benchmarks.identification import run
from benchmarks.units import Path, Unit
from steadyplant.estimation.noise import NoiseModel
from steadyplant.families.process.response import PARAMETERS, frequency_responses, step_responses
from tests.diagnosis.loops import Loop, steps

PATHS = [
    [Path(2.0, (12.0,), dead_time=3.4), Path(0.0)],
    [Path(-1.0, (20.0, 8.0), lead=-10.0, dead_time=1.0), Path(0.5, (6.0,), dead_time=31.0)],
]


def fit(log, **spec):
    inputs, outputs = ([name for name in log if name[0] == letter] for letter in "uy")
    return sp.fit(log, inputs=inputs, outputs=outputs, progress=False, sample_time=1, **spec)


@cache
def known():
    unit = Unit("drifting", 0, PATHS, np.zeros(2, bool), rows=1500, drift=0.1, noise=0.02)
    return unit, fit(unit.test())


def test_a_drifting_step_test_reads_as_the_plants_gains_time_constants_and_dead_times():
    gains = known()[1].gains().gains
    for row, paths in zip(gains.values(), PATHS, strict=True):
        for found, true in zip(row.values(), paths, strict=True):
            assert found.gain_spread[0] <= true.gain <= found.gain_spread[1]
            assert found.gain == pytest.approx(true.gain, rel=0.05)
    first, inverse = gains["y0"]["u0"], gains["y1"]["u0"].transfer_function[0]
    assert first.transfer_function[0].time_constants == pytest.approx([12], rel=0.05)
    assert first.dead_time_spread[0] - 0.05 < 3.4 < first.dead_time_spread[1] + 0.05
    assert first.time_constant_spread[0] < 12 < first.time_constant_spread[1] and first.grade == "A"
    assert inverse.lead == pytest.approx(-10, rel=0.2)
    assert gains["y1"]["u1"].dead_time == pytest.approx(31, abs=0.5)
    assert gains["y0"]["u1"].transfer_function == [] and not any(gains["y0"]["u1"].response)


def test_the_frequency_response_and_its_band_hold_the_plants():
    unit, model = known()
    gains = model.gains()
    omega, impulse = np.array(gains.frequencies), np.diff(unit.step_responses(400)[:, 0, 0], prepend=0)
    true, path = np.exp(-1j * np.outer(omega, np.arange(400))) @ impulse, gains.gains["y0"]["u0"]
    slow = omega < 0.3
    assert ((path.magnitude_low <= abs(true)) & (abs(true) <= path.magnitude_high))[slow].all()
    np.testing.assert_allclose(
        np.array(path.phase)[slow], np.degrees(np.unwrap(np.angle(true)))[slow], atol=3
    )


def test_intervals_survive_the_file_and_another_certificate(tmp_path):
    model = known()[1]
    model.certify({"u0": (-5, 5)}).save(tmp_path / "m.safetensors")
    assert sp.load(tmp_path / "m.safetensors").gains().gains == model.gains().gains


def test_intervals_cover_the_gains_of_random_drifting_units():
    outcomes = [
        run(Unit.random("drifting", seed, (1, 3), 800), [], architecture={"family": "process"})
        for seed in range(8)
    ]
    misses = np.concatenate([outcome.misses for outcome in outcomes])
    assert np.mean(misses <= 1) > 0.8 and np.median(misses) > 0.15
    assert np.median([outcome.error for outcome in outcomes]) < 0.15
    assert all(outcome.right_levels for outcome in outcomes)
    assert np.mean([outcome.error for outcome in outcomes if outcome.verdict == "fit"]) < 0.15


def test_regular_steps_are_not_read_as_a_long_dead_time_with_the_other_sign():
    unit = Unit.random("drifting", 0)
    u = np.pad(np.kron(0.7 * np.eye(4), np.tile([1, -1], 3).repeat(52)[:, None]), ((5, 0), (0, 0)))
    gains = fit(unit.test(inputs=u), architecture={"family": "process"}).gains().gains
    found = [[path.gain for path in row.values()] for row in gains.values()]
    np.testing.assert_allclose(found, [[path.gain for path in row] for row in unit.paths], atol=0.4)


def test_a_log_that_starts_cold_gives_the_gain_and_no_level():
    rng = np.random.default_rng(0)
    u = 2 + steps(rng, 400, (15, 40))
    y = lfilter([0.15], [1, -0.85], Loop(pole=0.978, dead_time=1).response(u)) + 0.01 * rng.normal(size=400)
    assert fit({"u": u, "y": y}).gains().gains["y"]["u"].gain == pytest.approx(2, rel=0.1)


def test_a_level_in_closed_loop_is_found_with_its_ramp_rate():
    unit = Unit.random("level", 1, (1, 2), 1500)
    model = fit(unit.test())
    path, true = model.gains().gains["y0"]["u0"], unit.paths[0][0].gain
    assert model.certificate.integrating.certified and not model.certificate.delta_iss.certified
    assert path.gain is None and path.ramp_rate == pytest.approx(true, rel=0.1)
    assert path.ramp_rate_spread[0] < true < path.ramp_rate_spread[1]


def test_a_level_that_ramps_far_beyond_its_steps_keeps_its_path():
    rng = np.random.default_rng(0)
    u = steps(rng, 1500, (20, 60))
    y = np.cumsum(0.05 * np.r_[0, u[:-1]] + 0.5) + 0.05 * rng.normal(size=1500)
    assert fit({"u": u, "y": y}).gains().gains["y"]["u"].ramp_rate == pytest.approx(0.05, rel=0.03)


def test_a_network_models_a_level_by_its_rate():
    u = steps(np.random.default_rng(0), 1000, (10, 40))
    y = 50 + np.cumsum(lfilter([0, 0.01], [1, -0.8], u))
    model = fit(
        {"u": u, "y": y},
        architecture={"family": "gru", "units": [3]},
        training={"steps": 300},
        split={"validation": 0.2},
    )
    assert model.gains().gains["y"]["u"].ramp_rate == pytest.approx(0.05, rel=0.1)
    assert np.abs(model.simulate({"u": u}, initial={"y": 50}).outputs["y"] - y).max() < 0.1 * np.ptp(y)


def test_a_valve_curve_shows_as_a_gain_that_changes_over_the_range():
    rng = np.random.default_rng(0)
    u = steps(rng, 1500, (20, 60))
    gains = fit({"u": u, "y": Loop().response(np.expm1(u)) + 0.05 * rng.normal(size=1500)}).gains()
    np.testing.assert_allclose(
        gains.gains["y"]["u"].gain_over_range, 2 * np.exp(gains.input_levels["u"]), rtol=0.25
    )


@pytest.mark.parametrize("size", [1.0, 5000.0, 1e6])
def test_spikes_of_any_size_move_no_gain(size):
    log = Loop(noise=0.1, white=0.15, rows=1500).open()
    spoilt = log | {"y": log["y"] + size * (np.arange(1500) % 97 == 50)}
    clean, found = (fit(own).gains().gains["y"]["u"].gain for own in (log, spoilt))
    assert found == pytest.approx(clean, rel=0.03)


def test_whitening_does_not_cost_a_clean_plant_of_high_order_its_gain():
    unit = Unit(
        "white", 0, [[Path(1.0, (30.0, 6.0, 5.0, 4.0, 3.0), 15.0)]], np.zeros(1, bool), 2000, 0.0, 1e-4
    )
    model = fit(unit.test(), architecture={"family": "process"})
    assert model.gains().gains["y0"]["u0"].gain == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize(("family", "changed"), [("process", False), ("process", True), ("linear", False)])
def test_training_further_keeps_a_path_that_the_new_log_does_not_move(family, changed):
    rng = np.random.default_rng(0)

    def log(second):
        u1, u2 = steps(rng, 800), second * steps(rng, 800)
        return {"u1": u1, "u2": u2, "y": Loop().response(u1 - 0.5 * u2) + 0.05 * rng.normal(size=800)}

    parent = fit(log(1.0), architecture={"family": family})
    path = parent.train_further(log(0.0), plant_changed=changed, progress=False).gains().gains["y"]["u2"]
    assert path.gain == pytest.approx(-1, rel=0.05)
    assert np.ptp(path.gain_spread) > 0.8 * np.ptp(parent.gains().gains["y"]["u2"].gain_spread)


def test_a_plant_that_has_changed_is_learned_afresh():
    parent = fit(Loop(noise=0.05, rows=800).open())
    child = parent.train_further(
        Loop(gain=1, noise=0.05, rows=800).open(1), plant_changed=True, progress=False
    )
    assert child.gains().gains["y"]["u"].gain == pytest.approx(1, rel=0.05)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.booleans())
def test_whitening_is_the_inverse_root_of_the_noise_covariance(seed, level):
    rng, rows = np.random.default_rng(seed), 30
    noise = NoiseModel(rng.uniform(-2, 1, 6), level, 7.0)
    A, C, Q, R = NoiseModel(noise.parameters, False, 7.0).disturbance().state_space()
    P = np.linalg.solve(np.eye(9) - np.kron(A, A), Q.ravel()).reshape(3, 3)
    k = np.arange(rows)
    covariance = np.array([C @ np.linalg.matrix_power(A, lag) @ P @ C for lag in k])[abs(k[:, None] - k)]
    if level:
        sums = np.tril(np.ones((rows, rows))) * (k > 0)
        covariance = sums @ covariance @ sums.T + 4.0
    modes = np.exp(noise.parameters[3] - np.outer(k, [1, 5]) / 7)
    measured = rng.random(rows) < 0.8
    covariance = (covariance + modes @ modes.T + R * np.eye(rows))[np.ix_(measured, measured)]
    whitening = noise.whitening(k == 0, measured)
    W = whitening(np.eye(rows))
    own = W[np.ix_(measured, measured)]
    np.testing.assert_allclose(own @ covariance @ own.T, np.eye(len(own)), atol=1e-6)
    np.testing.assert_allclose(whitening.transposed(1.0 * k), W.T @ k, atol=1e-8)
    assert whitening.log_determinant == pytest.approx(np.linalg.slogdet(covariance)[1] / 2, abs=1e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.booleans())
def test_a_sections_frequency_response_is_that_of_its_step_response(seed, feedthrough):
    section = np.zeros((1, PARAMETERS))
    section[0, :5] = np.random.default_rng(seed).uniform([-2, -1, 0, 0, -1], [2, 3, 9, 0.8, 1])
    impulse, omega = (
        np.diff(step_responses(section, 3000, feedthrough)[:, 0], prepend=0),
        np.array([0, 0.1, 2]),
    )
    expected = np.exp(-1j * np.outer(omega, np.arange(3000))) @ impulse
    np.testing.assert_allclose(frequency_responses(section, omega, feedthrough)[:, 0], expected, atol=1e-6)
    assert expected[0] == pytest.approx(section[0, 0])
