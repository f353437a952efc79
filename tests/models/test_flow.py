from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyplant.errors import InputError
from steadyplant.identification import ModelSpec, Monitor, evaluate, pose, train
from steadyplant.models.file import check, dumps, loads
from steadyplant.models.flow import FlowRun
from steadyplant.plants import VAN_DER_POL, make_log
from tests.training.logs import log_of

FLOW = {"family": "flow", "control_period": 0.2, "units": 8, "hidden": [8]}
RNG = np.random.default_rng(0)
INPUTS = np.repeat(RNG.normal(size=20), 5)


def posed(frame, outputs=("x1", "x2"), architecture=FLOW, **spec):
    return pose(
        ModelSpec(inputs=["u"], outputs=list(outputs), architecture=architecture, **spec), log_of(frame)
    )


@cache
def oscillator():
    frame = make_log(VAN_DER_POL, runs=40, noise=0.01)
    some = pl.int_range(pl.len()) % 3 > 0
    frame = frame.with_columns(pl.when(some | (pl.col("time") == 0)).then("x2").alias("x2"))
    return train(posed(frame, training={"steps": 2000, "batch": 16}), Monitor(threads=1))


def lag_state(x, start, end, elapsed, period=0.5):
    """Of x' = u - x, under an input that goes straight from start to end over the period."""
    slope = (end - start) / period
    return start + slope * (elapsed - 1) + (x - start + slope) * np.exp(-elapsed)


@cache
def lag():
    """From one long run with piecewise-linear inputs."""
    rng, rows, x = np.random.default_rng(1), [], 0.0
    for k, (start, end) in enumerate(rng.uniform(-2, 2, (1200, 2))):
        for elapsed in (0.0, *np.sort(rng.uniform(0.02, 0.48, 3))):
            rows.append(
                (0.5 * k + elapsed, start + (end - start) * elapsed / 0.5, lag_state(x, start, end, elapsed))
            )
        x = lag_state(x, start, end, 0.5)
    architecture = FLOW | {"control_period": 0.5, "hold": "linear", "units": 4}
    frame = pl.DataFrame(rows, ["time", "u", "x"], orient="row")
    spec = {"stability": "delta_iss", "training": {"steps": 600, "batch": 16}}
    return train(posed(frame, ["x"], architecture, **spec), Monitor(threads=1))


def at(times, model=None, initial=(1.0, -0.5)):
    run = FlowRun(
        initial=dict(zip(["x1", "x2"], initial, strict=True)), inputs={"u": list(INPUTS)}, times=list(times)
    )
    return np.array(list((model or oscillator()).flow(run).outputs.values())).T


def test_it_follows_the_oscillator_beyond_the_training_horizon():
    times = np.linspace(0, 20, 77)
    truth = VAN_DER_POL.states_at(times, INPUTS[:, None], np.array([1.0, -0.5]))
    assert ((at(times) - truth) ** 2).sum(axis=1).mean() < 0.1
    report = oscillator().report
    assert report.fitness.verdict == "fit" and 0 < report.restart.rms["x1"] < 0.3
    assert evaluate(oscillator(), log_of(make_log(VAN_DER_POL, runs=3, seed=5))).fit > 80


def test_it_starts_at_the_initial_state_and_is_continuous():
    np.testing.assert_allclose(at([0], initial=(7.0, -9.0)), [[7, -9]], atol=1e-12)
    for edge in (0.2, 0.4, 1.0):
        np.testing.assert_allclose(*at([edge - 1e-5, edge + 1e-5]), atol=1e-3)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(0, 20), min_size=1, max_size=8))
def test_a_time_gets_the_same_answer_in_any_company(times):
    np.testing.assert_array_equal(at(times), np.vstack([at([time]) for time in times]))


def test_simulate_runs_on_the_control_grid():
    simulation = oscillator().simulate({"u": INPUTS}, initial={"x1": 1.0, "x2": -0.5})
    np.testing.assert_allclose(
        np.array(list(simulation.outputs.values())).T, at(0.2 * np.arange(100)), atol=1e-9
    )


def test_an_oscillator_has_no_certificate_and_no_rest():
    model = loads(dumps(oscillator()))
    np.testing.assert_array_equal(at([3.3], model), at([3.3]))
    assert not model.certificate.iss.certified
    assert "oscillat" in model.certificate.delta_iss.reason
    with pytest.raises(InputError, match="simulate from `initial`"):
        model.simulate({"u": [0.0]})


def test_a_stable_plant_is_certified_for_every_tau():
    model, rng = lag(), np.random.default_rng(2)
    assert check(dumps(model)).passed and model.report.scores.test.fit > 95
    times = np.linspace(0, 15, 211)

    def run(ends):
        return np.array(
            model.flow(
                FlowRun(initial={"x": 0.3}, inputs={"u": ends.tolist()}, times=times.tolist())
            ).outputs["x"]
        )

    ends = rng.uniform(-1.5, 1.5, (30, 2))
    assert run(ends)[4] == pytest.approx(lag_state(0.3, *ends[0], times[4]), abs=0.05)
    for change in (np.full((30, 2), 0.1), 0.1 * rng.choice([-1, 1], (30, 2))):
        assert (
            0.01
            < np.abs(run(ends + change) - run(ends)).max()
            <= 0.1 * model.certificate.delta_iss.gain["x"]["u"]
        )
    assert model.simulate({"u": [1.0] * 3}).outputs["x"] == pytest.approx([1, 1, 1], abs=0.1)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"times": [20.1]}, "does not reach"),
        ({"times": [-1]}, "before the initial state"),
        ({"initial": {"x1": 0}}, "missing for the state 'x2'"),
        ({"inputs": {"u": [[0, 1]]}}, '"hold": "linear"'),
    ],
)
def test_a_bad_question_is_explained(change, said):
    run = {"initial": {"x1": 0, "x2": 0}, "inputs": {"u": list(INPUTS)}, "times": [0.1]} | change
    with pytest.raises(InputError, match=said):
        oscillator().flow(FlowRun(**run))


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"architecture": FLOW | {"control_period": 0.3}}, "Check control_period"),
        ({"delay": {"u": 2}}, "'delay' does not apply"),
        ({"sample_time": 1}, "'sample_time' does not apply"),
    ],
)
def test_a_spec_that_does_not_fit_the_log_is_refused(spec, said):
    with pytest.raises(InputError, match=said):
        posed(make_log(VAN_DER_POL, runs=10), **spec)
