from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

from steadyplant.errors import InputError
from steadyplant.families.flow.equations import Flow
from steadyplant.identification import ModelSpec, Monitor, pose, train
from steadyplant.logs import Period, ReadOptions, Selection, read_log
from steadyplant.verification import MismatchSpec, plan, verify
from tests.verification.models import linear


@cache
def lag():
    return linear([[0.8]], [[0.2]], [[1]])


def plant(runs, rows, seed=0, drift=0.0):
    """The lag from a random state, measured with an error that is uniform from -0.05 to 0.15."""
    rng, frames = np.random.default_rng(seed), []
    for run in range(runs):
        u, time = rng.uniform(-1, 1, (rows, 1)), np.arange(rows)
        y = lag().simulator.run(u, rng.uniform(-1, 1, 1)).outputs[:, 0] + rng.uniform(-0.05, 0.15, rows)
        frames.append(pl.DataFrame({"time": time, "run": run, "u": u[:, 0], "y": y + drift * time}))
    return pl.concat(frames)


def as_log(frame):
    return read_log([("log.csv", frame.write_csv().encode())], ReadOptions())


def bound(frame, **fields):
    return verify(lag(), MismatchSpec(**fields), log=as_log(frame))


def test_fifty_runs_support_what_the_formula_says():
    result = bound(plant(50, 100))
    assert (result.independence, result.scenarios, result.horizon, result.notes) == ("runs", 50, 75, [])
    assert result.epsilon == pytest.approx(1 - 0.01 ** (1 / 50))
    assert result.bounds["y"] == pytest.approx((-0.15, 0.15), abs=0.003)
    assert "at most 0.088" in result.statement


def test_a_free_box_shows_the_sign_of_plant_minus_model():
    result = bound(plant(20, 100), template="free_box")
    assert result.bounds["y"] == pytest.approx((-0.05, 0.15), abs=0.003)
    assert result.epsilon > 1 - 0.01 ** (1 / 20)
    assert "weak claim" in result.notes[0]


def test_windows_of_one_run_are_a_settling_time_apart():
    result = bound(plant(1, 3000), horizon=30, lead=20)
    assert result.spec.gap == pytest.approx(np.log(0.02) / np.log(0.8), abs=1)
    assert set(np.diff([window.time for window in result.windows])) == {50 + result.spec.gap}
    assert (result.independence, result.notes) == ("separated_windows", [])
    assert f"windows {result.spec.gap} samples apart are independent" in result.statement


def test_a_cut_in_a_run_does_not_shorten_the_gap():
    selection = Selection(leave_out=[Period(start=60, end=62)])
    result = bound(plant(1, 300), horizon=40, lead=20, gap=50, selection=selection)
    assert [window.time for window in result.windows] == [20, 130, 240]
    assert bound(plant(3, 300), horizon=40, one_per_run=True).scenarios == 3


def test_drift_is_noticed():
    assert "not independent" in bound(plant(1, 3000, drift=1e-4), horizon=30, lead=20).notes[-1]


def test_sparse_measurements():
    frame = plant(12, 200).with_columns(y=pl.when(pl.col("time") % 7 == 0).then("y"))
    result = bound(frame)
    assert result.bounds["y"][1] == pytest.approx(0.15, abs=0.01)
    assert max(result.envelope.high["y"]) == max(window.high[0] for window in result.windows)


def test_too_little_data_is_refused_with_the_amount_needed():
    with pytest.raises(InputError, match=r"gives 12 windows.*needs 90"):
        bound(plant(12, 100), epsilon=0.05)
    with pytest.raises(InputError, match="gives 0 windows"):
        bound(plant(12, 100), horizon=500)


@pytest.mark.parametrize("rows", [400, 4200], ids=["all rows trained on", "some kept for a test"])
def test_a_model_knows_its_own_training_data(rows):
    log = as_log(plant(1, rows))
    architecture = {"family": "linear", "order": 1, "lags": 2, "refine": False}
    model = train(pose(ModelSpec(inputs=["u"], outputs=["y"], architecture=architecture), log), Monitor())
    with pytest.raises(InputError, match="trained on this data"):
        plan(model, MismatchSpec(), log=log)
    assert verify(model, MismatchSpec(), log=as_log(plant(1, 400, seed=1))).bounds["y"][1] < 0.2


def test_a_model_in_continuous_time_is_refused():
    """Resampling its log would filter the states, and the bound would be on the filter."""
    definition = lag().definition.model_copy(update={"architecture": Flow(control_period=1)})
    with pytest.raises(InputError, match="continuous time"):
        plan(replace(lag(), definition=definition), MismatchSpec(), log=as_log(plant(1, 300)))


def test_training_rows_are_found_inside_another_file():
    old, new = plant(1, 1000), plant(1, 1000, seed=1)
    seen = [(as_log(old), Selection())]
    for repeated in (old[333:700], pl.concat([new, old[:200].with_columns(pl.col("run") + 1)])):
        with pytest.raises(InputError, match="repeats rows"):
            plan(lag(), MismatchSpec(), log=as_log(repeated), seen=seen)
    same_inputs = old.with_columns(y=new["y"])
    assert plan(lag(), MismatchSpec(), log=as_log(same_inputs), seen=seen)


def test_another_period_of_the_training_log_is_unseen():
    log = as_log(plant(1, 1000))
    early, late = Selection(use=[Period(end=500)]), Selection(use=[Period(start=500)])
    result = verify(lag(), MismatchSpec(selection=late), log=log, seen=[(log, early)])
    assert result.windows[0].time == 550
