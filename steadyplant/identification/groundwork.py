"""What is settled before the race: feedback, feedthrough, dead times, time scales and the linear baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadyplant.analysis.split import Parts, measured_rows
from steadyplant.base.arrays import Indices
from steadyplant.base.record import Record
from steadyplant.families.recipe import Survey
from steadyplant.families.registry import BASELINE
from steadyplant.identification.feedback import Loops, find_loops
from steadyplant.identification.problem import Problem, as_seen_by
from steadyplant.identification.race import Trial, in_parallel
from steadyplant.identification.selection import variants
from steadyplant.identification.spec import Auto
from steadyplant.identification.study import Study
from steadyplant.identification.survey import dead_times, drifts, has_feedthrough, survey
from steadyplant.models.definition import Definition

_LEAST_TIE = 0.005
"""Baselines of different orders differ by this share of their error through chance alone."""


@dataclass(frozen=True)
class Groundwork:
    study: Study
    template: Definition
    """With feedthrough settled, and no dead times: those are in the study's inputs."""
    delay: dict[str, int]
    baseline: Trial
    """The best least-squares ARX model."""
    drifts: bool
    """Whether the plant looks like an integrator, or unstable."""
    loops: Loops


def lay(problem: Problem, threads: int) -> Groundwork:
    spec, template = problem.spec, problem.template
    parts = as_seen_by(template, problem.parts)
    loops = _loops(problem)
    if loops.closed.any() and problem.parent is None:
        # In its own row an input would give the output away, through the controller.
        feedthrough = False
    else:
        feedthrough = has_feedthrough(parts.folds) if spec.feedthrough is None else spec.feedthrough
    choices = [spec.delay]
    if isinstance(spec.architecture, Auto):
        records = parts.folds[0].training if len(parts.folds) == 1 else parts.records
        # A response rises out of the noise a little after it starts, so stay on the short side.
        lags = 0.9 * _first_lags(records, loops) - (not feedthrough)
        found = {name: int(lag) for name, lag in zip(spec.inputs, lags, strict=True) if lag >= 1}
        if found.keys() - spec.delay.keys():
            choices.append(found | spec.delay)
    timings = [template.model_copy(update={"feedthrough": feedthrough, "delay": d}) for d in choices]
    plain, *delayed = in_parallel([partial(_with_timing, problem, t, loops) for t in timings], threads)
    # At a tie the dead time wins, as it spares every model the states to mimic it.
    tied = (1 + max(plain.study.tie, _LEAST_TIE)) * plain.baseline.error
    return next((g for g in delayed if g.baseline.error < tied), plain)


def _loops(problem: Problem) -> Loops:
    """As the log shows them, unless the spec says otherwise."""
    # A controller acts on the rows as they were logged, whatever the plant's dead times.
    logged = as_seen_by(
        problem.template.model_copy(update={"delay": {}}), Parts(problem.parts.records, [], [])
    )
    loops, stated = find_loops(logged.records), problem.spec.feedback
    if stated is None or stated == loops.closed.any():
        return loops
    return replace(loops, closed=np.full_like(loops.closed, stated))


def _first_lags(records: Sequence[Record], loops: Loops) -> Indices:
    """At which each input has an effect. Under feedback lag 0 shows the controller, and is left out."""
    if loops.blind.any():
        return np.zeros(len(loops.closed), int)
    if not loops.closed.any():
        return dead_times(records)
    return 1 + dead_times([replace(record[1:], inputs=record.inputs[:-1]) for record in records])


def _with_timing(problem: Problem, definition: Definition, loops: Loops) -> Groundwork:
    parts, feedback = as_seen_by(definition, problem.parts), bool(loops.closed.any())
    template = definition.model_copy(update={"delay": {}})
    longest = max(map(len, parts.records))
    guess = Survey(measured_rows(parts.folds[0].training), min(longest // 4, 200), np.empty(0))
    goal = replace(problem.goal, stability="delta_iss", condition=None)
    # The baseline shows what the log itself says, so it is not held to the spec's wishes.
    unbound = problem.spec.model_copy(update={"gain_signs": {}, "inequalities": []})
    first_look = Study(unbound, parts, guess, feedback)
    [learner] = variants(first_look, template, goal, BASELINE.model_copy(update={"refine": False}))
    baseline = Trial(learner, number=0)
    baseline.begin()
    w = baseline.best[0].weights if len(parts.folds) == 1 else learner.initial(parts.records)
    time_scales = replace(survey(parts.records, w["A"], w["B"], w["C"]), rows=guess.rows)
    drifting = drifts(parts.records, learner.definition.architecture.size("lags"), definition.feedthrough)
    study = Study(problem.spec, parts, time_scales, feedback)
    return Groundwork(study, template, definition.delay, baseline, drifting, loops)
