"""Each guarantee with default settings, against runs that the verification did not draw."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from steadyplant.errors import InputError
from steadyplant.logs import Selection
from steadyplant.models import file
from steadyplant.models.report import Fitness
from steadyplant.verification import MismatchSpec, ReachableSetSpec, RobustnessSpec, verify
from steadyplant.verification.replay import check
from tests.control.systems import coupled
from tests.models.test_levels import with_level
from tests.verification.models import gru, inside, linear, replayed
from tests.verification.test_mismatch import as_log
from tests.verification.test_replay import QUICK, carrying

MODELS = {"gru": gru, "level": lambda: with_level(coupled(delay={"b": 3}))}


def steps(rng, ranges, hold=(10, 50), rows=500):
    holds = rng.integers(hold[0], hold[1] + 1, (len(ranges), rows // hold[0]))
    levels = [rng.uniform(*ends, holds.shape[1]) for ends in ranges]
    return np.transpose([level.repeat(held)[:rows] for level, held in zip(levels, holds, strict=True)])


def share_outside(runs, bounds):
    low, high = np.array([np.array(ends, dtype=float) for ends in bounds.values()]).T
    return np.mean([((run < low) | (run > high)).any() for run in runs])


@pytest.mark.parametrize("name", MODELS)
def test_a_reachable_set_and_a_robustness_bound_hold(name):
    model, rng = MODELS[name](), np.random.default_rng(0)
    ranges = np.array(list(model.definition.input_range.values()))
    sizes = 0.05 * np.ptp(ranges, axis=1)
    reach = verify(model, ReachableSetSpec())
    robust = verify(
        model, RobustnessSpec(perturbation=dict(zip(model.definition.inputs, sizes, strict=True)))
    )
    runs, changes = [], []
    for _ in range(300):
        u = steps(rng, ranges)
        perturbed = u + steps(rng, np.transpose([-sizes, sizes]), hold=(1, 50))
        perturbed = perturbed.clip(*ranges.T) if robust.clipped else perturbed
        state = model.rest(u[0])
        runs.append(model.run(u, state).outputs)
        changes.append(model.run(perturbed, state).outputs - runs[-1])
    for result, fresh in ((reach, runs), (robust, changes)):
        assert share_outside(fresh, result.bounds) <= result.epsilon
        assert share_outside(fresh, result.certified_bounds) == 0
        assert replayed(model, result.worst_found) == pytest.approx(result.worst_found.value)
        assert result.within_certificate


def test_a_level_is_bounded_over_the_horizon_only():
    model = MODELS["level"]()
    spec = ReachableSetSpec(**QUICK, initial={"z": 80}, safe_set={"z": (70, 90)})
    result = verify(model, spec)
    # Its rate is at most 0.05 * 1.3 a sample.
    assert result.found_bounds["z"] == pytest.approx((80 - 1.3, 80 + 1.3), abs=1e-3)
    assert (result.verdict, result.certified_bounds["z"]) == ("probable", (None, None))
    assert "'z' from 80" in result.statement
    assert check(carrying(model, result)).passed
    assert verify(model, ReachableSetSpec(**QUICK, safe_set={"y": (-2, 2)})).verdict == "proved"
    with pytest.raises(InputError, match="has no limits"):
        verify(model, ReachableSetSpec(initial_state="state_set"))


def test_the_mismatch_of_a_level_counts_from_its_last_measurement():
    model, rng = MODELS["level"](), np.random.default_rng(0)
    u = steps(rng, [(-1, 1)] * 2, rows=2000)
    y = model.run(u, model.rest(u[0])).outputs + np.outer(300 + 1e-3 * np.arange(2000), [0, 1])
    frame = pl.DataFrame(np.hstack([u, y]), schema=list("abyz")).with_row_index("time")
    result = verify(model, MismatchSpec(template="free_box"), log=as_log(frame))
    assert inside({"z": result.bounds["z"]}, {"z": (0, 0.1)}, slack=0.01)
    assert result.bounds["z"][1] > 0.09


def test_a_mismatch_keeps_errors_that_look_like_shutdowns():
    model, rng = linear([[0.8]], [[0.2]], [[1]], scalers={"y": {"offset": 10}}), np.random.default_rng(0)
    frames = []
    for run in range(40):
        u = rng.uniform(-1, 1, (20, 1)).repeat(10, axis=0)
        y = model.run(u, np.zeros(1)).outputs[:, 0] + rng.normal(0, 0.02, 200)
        y[100:140] *= run % 5 > 0
        y[170] = -9999 if run == 1 else y[170]
        frames.append(pl.DataFrame({"time": np.arange(200), "run": run, "u": u[:, 0], "y": y}))
    log = as_log(pl.concat(frames))
    result = verify(model, MismatchSpec(), log=log)
    assert (result.scenarios, result.horizon) == (40, 150)
    assert 10 < result.bounds["y"][1] < 11.1
    assert "over ten times" in result.notes[0]
    assert verify(model, MismatchSpec(selection=Selection(max_gap=2)), log=log).bounds == result.bounds
    screened = verify(model, MismatchSpec(selection={"shutdowns": "leave_out"}), log=log)
    assert "does not cover such rows" in screened.statement


def test_an_unfit_model_is_never_called_safe():
    model = linear([[0.8]], [[0.2]], [[1]])
    unfit = replace(
        model, report=model.report.model_copy(update={"fitness": Fitness(verdict="unfit", reasons=[])})
    )
    spec = ReachableSetSpec(**QUICK, safe_set={"y": (-2, 2)})
    proved, result = verify(model, spec), verify(unfit, spec)
    assert (proved.verdict, result.verdict, result.safe) == ("proved", "undecided", False)
    assert result.statement.startswith("The model is UNFIT")
    released = proved.model_dump(mode="json", exclude={"fitness"})
    outcome = check(file.dumps(unfit, {"verifications": [released]}))
    assert outcome.passed
    assert "fitness is unfit" in outcome.claims[-1] and "verdict undecided" in outcome.claims[-1]
