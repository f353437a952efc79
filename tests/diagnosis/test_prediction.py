from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyplant.errors import InputError
from steadyplant.estimation.disturbance import Disturbance, Order, Trace
from steadyplant.estimation.predictor import Predictor
from steadyplant.estimation.schemas import PredictionRequest
from steadyplant.identification import evaluate
from steadyplant.models.core import History
from steadyplant.models.file import dumps, loads
from steadyplant.models.importing import WeightsSpec, from_weights
from tests.diagnosis.loops import FIRST_ORDER, Loop, as_log, forecasts, history, trained

PLANT = Loop(noise=0.2, colour=0.9, white=0.05)
UNSEEN = replace(PLANT, rows=4000).open(seed=1)


def sampled(log, every):
    return log | {"y": np.where(np.arange(len(log["y"])) % every, np.nan, log["y"])}


@pytest.fixture(scope="module")
def predictor():
    return Predictor(loads(dumps(trained(PLANT.open(), FIRST_ORDER))))


@pytest.fixture(scope="module")
def driven():
    """Its model lacks the plant's dead time, which the corrector has to make up for."""
    log = Loop(noise=0.02, dead_time=2, rows=1500, hold=(3, 20)).open()
    model = trained(log, FIRST_ORDER, horizon=3)
    assert model.extras["corrector.0.c"].size
    return Predictor(model)


def ask(predictor, log, rows, plan=0, **more):
    inputs = {"u": log["u"][rows.stop : rows.stop + plan].tolist()}
    return predictor.predict(PredictionRequest(history=history(log, rows), inputs=inputs, **more))


def coverage(run):
    return ((run.low <= run.truth) & (run.truth <= run.high)).mean(axis=0)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 5), st.floats(0, 0.9))
def test_the_filter_is_the_conditional_gaussian(seed, lags, missing):
    rng = np.random.default_rng(seed)
    a = -np.poly(rng.uniform(-0.8, 0.8, lags))[1:]
    disturbance = Disturbance(a, np.array([1.0, 1e-4, 0.2]), rng.normal(size=(lags + 1, 2)))
    trace = Trace(np.where(rng.random(12) < missing, np.nan, rng.normal(size=12)), rng.normal(size=(12, 2)))
    A, P = disturbance._transition, disturbance.prior.covariance
    assert A @ P @ A.T + np.diag([1.0, *[0.0] * (lags - 1), 1e-4]) == pytest.approx(P)
    by_lag = np.array([(np.linalg.matrix_power(A, lag) @ P)[0, 0] for lag in range(12)])
    joint = by_lag[np.abs(np.subtract.outer(range(12), range(12)))] + 0.2 * np.eye(12)
    forced, forecast = disturbance.blind(trace).mean, disturbance.ahead(trace, [1, 3])
    for column, horizon in enumerate([1, 3]):
        known = np.flatnonzero(np.isfinite(trace.residual[: 12 - horizon]))
        weights = np.linalg.solve(joint[np.ix_(known, known)], joint[known, -1])
        assert forecast.mean[-1, column] == pytest.approx(
            forced[-1] + weights @ (trace.residual - forced)[known]
        )
        assert forecast.variance[-1, column] == pytest.approx(joint[-1, -1] - weights @ joint[known, -1])


def test_a_runaway_residual_gets_a_stable_model():
    disturbance = Disturbance.fit([Trace.of(1.02 ** np.arange(200))], Order(2))
    assert np.abs(np.roots([1, *-disturbance.a])).max() < 1


@pytest.mark.parametrize("every", [1, 25, 10**6], ids=["dense", "sparse", "unmeasured"])
def test_a_90_percent_interval_covers_85_to_95_percent_of_unseen_data(predictor, every):
    run = forecasts(predictor, UNSEEN, horizon=16, stride=7, shown=sampled(UNSEEN, every))
    assert coverage(run)[:4].mean() == pytest.approx(0.9, abs=0.05)
    assert coverage(run)[-4:].mean() == pytest.approx(0.9, abs=0.05)


def test_a_model_of_laboratory_samples_is_calibrated_too():
    model = trained(sampled(replace(PLANT, rows=6000).open(), 10), FIRST_ORDER)
    run = forecasts(Predictor(model), UNSEEN, horizon=10, stride=11, shown=sampled(UNSEEN, 10))
    assert coverage(run).mean() == pytest.approx(0.9, abs=0.05)


def test_intervals_widen_with_the_horizon_and_the_level(predictor):
    usual, sure = (ask(predictor, UNSEEN, slice(0, 100), 40, level=level) for level in (0.9, 0.99))
    widths = np.subtract(usual.high["y"], usual.low["y"])
    assert widths[-1] > 1.5 * widths[0]
    assert (np.subtract(sure.high["y"], sure.low["y"]) > 1.2 * widths).all()


def test_the_reported_k_step_score_is_what_live_calls_get(driven):
    log = Loop(noise=0.02, dead_time=2, rows=700, hold=(3, 20)).open(seed=5)
    scores = evaluate(driven.model, as_log(log))
    [reported] = [k.outputs["y"].rmse for k in scores.k_step if k.horizon == 3]
    run = forecasts(driven, log, horizon=3, stride=1)
    assert np.sqrt(np.mean((run.outputs - run.truth)[:, -1] ** 2)) == pytest.approx(reported, rel=0.05)
    assert reported < scores.outputs["y"].rmse / 3


@pytest.mark.parametrize("max_lateness", [0, 200])
def test_rows_give_the_same_answer_however_they_are_cut_into_calls(driven, max_lateness):
    log, state = sampled(UNSEEN, 3), None
    for rows in (slice(0, 60), slice(60, 61), slice(61, 61), slice(61, 290), slice(290, 300)):
        reply = ask(driven, log, rows, 5, state=state, max_lateness=max_lateness)
        state = reply.state
    whole = ask(driven, log, slice(0, 300), 5)
    for field in ("outputs", "low"):
        assert getattr(reply, field)["y"] == pytest.approx(getattr(whole, field)["y"])
    assert reply.estimate == pytest.approx(whole.estimate)


def test_a_late_result_counts_as_if_it_had_come_in_time(predictor):
    log = sampled(UNSEEN, 70)
    without = log | {"y": np.where(np.arange(4000) == 140, np.nan, log["y"])}
    state = ask(predictor, without, slice(0, 145)).state
    late = [{"output": "Y", "rows_ago": 9, "value": log["y"][140]}]
    prompt = ask(predictor, log, slice(0, 150), 3)
    assert ask(predictor, without, slice(145, 150), 3, state=state).estimate != pytest.approx(prompt.estimate)
    caught_up = ask(predictor, without, slice(145, 150), 3, state=state, late=late)
    assert caught_up.high["y"] == pytest.approx(prompt.high["y"])
    with pytest.raises(InputError, match="only the last 150 rows"):
        ask(predictor, log, slice(145, 150), state=state, late=[late[0] | {"rows_ago": 150}])


def test_a_forecast_follows_a_plant_that_has_shifted(predictor):
    shifted = UNSEEN | {"y": UNSEEN["y"] + 3}
    before, after = (ask(predictor, log, slice(0, 600), 100).outputs["y"] for log in (UNSEEN, shifted))
    assert np.subtract(after, before) == pytest.approx(3, abs=0.6)


def test_signals_in_the_wrong_unit_are_named_with_their_rows(predictor):
    rows = History(inputs={"u": [0, 0, 0]}, outputs={"y": [None, 0.1, None]})
    state = predictor.predict(PredictionRequest(history=rows)).state
    rows = History(inputs={"u": [0, 0]}, outputs={"y": [273.0, 0.0]})
    reply = predictor.predict(PredictionRequest(history=rows, inputs={"u": [0, 50]}, state=state))
    assert not reply.within_data
    assert (reply.outside_data["u"], reply.outside_data["y"][0][0]) == ([(3, 3)], 0)


def test_a_damaged_or_foreign_state_is_refused(predictor, driven):
    state = ask(predictor, UNSEEN, slice(0, 10)).state
    for wrong in (
        state[:-8],
        state[:50] + "AAAA" + state[54:],
        "",
        "é",
        ask(driven, UNSEEN, slice(0, 10)).state,
    ):
        with pytest.raises(InputError, match="state is damaged"):
            predictor.predict(PredictionRequest(state=wrong))


def test_imported_weights_get_an_offset_correction_and_no_interval():
    weights = {"A": [[0.5]], "B": [[1]], "C": [[1]]}
    predictor = Predictor(
        from_weights(WeightsSpec(family="linear", inputs=["u"], outputs=["y"], weights=weights))
    )
    unmeasured = predictor.predict(PredictionRequest(inputs={"u": [0.5, 0.5]}))
    assert (unmeasured.outputs["y"], unmeasured.estimate) == (pytest.approx([1, 1]), {})
    reply = ask(predictor, {"u": np.full(90, 0.5), "y": np.full(90, 1.4)}, slice(0, 80), 10)
    assert reply.outputs["y"] == pytest.approx([1.4] * 10, abs=0.01)
    assert (reply.low, reply.level) == (None, None)
    assert "no intervals" in reply.notes[0]


def test_corrections_and_intervals_keep_the_constraints_on_the_outputs():
    bounded = [{"kind": "bounded", "outputs": ["y"], "high": 1.0}]
    model = trained(
        replace(PLANT, rows=500).open(), FIRST_ORDER, constraints=bounded, split={"validation": 0.3}
    )
    reply = ask(Predictor(model), {"u": np.ones(90), "y": np.full(90, 1.5)}, slice(0, 80), 10)
    assert reply.outputs["y"] == reply.high["y"] == [1.0] * 10
