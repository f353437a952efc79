"""What is settled before any network is trained: feedback, feedthrough, the process model with its levels and
its noise, dead times, time scales and the linear baseline."""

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
from steadyplant.identification.monitor import Journal, in_parallel
from steadyplant.identification.problem import Problem, as_seen_by
from steadyplant.identification.process.entry import ProcessEntry
from steadyplant.identification.race import Trial
from steadyplant.identification.selection import variants
from steadyplant.identification.spec import Auto
from steadyplant.identification.study import Study
from steadyplant.identification.survey import dead_times, has_feedthrough, survey
from steadyplant.models.definition import Definition

_LEAST_TIE = 0.005
"""Baselines of different orders differ by this share of their error through chance alone."""
_WORTH_A_NETWORK = 0.02
"""The share of an output's response that a process model must be seen to miss."""


@dataclass(frozen=True)
class Preliminaries:
    study: Study
    process: ProcessEntry
    baseline: Trial
    """The best least-squares ARX model."""
    loops: Loops
    races: bool
    """Whether any family but `process` is to be trained."""


def preliminaries_of(problem: Problem, journal: Journal, threads: int) -> Preliminaries:
    spec, template, loops = problem.spec, problem.template, _loops(problem)
    if loops.closed.any() and problem.parent is None:
        # In its own row an input would give the output away, through the controller.
        feedthrough = False
    elif spec.feedthrough is not None:
        feedthrough = spec.feedthrough
    else:
        feedthrough = has_feedthrough(as_seen_by(template, problem.parts).folds)
    template = template.model_copy(update={"feedthrough": feedthrough})
    process = ProcessEntry(problem, template, bool(loops.closed.any()), journal, threads)
    reacts = spec.feedback is None and process.reacting.any()
    # No level jumps with its input: what looked like that was its controller.
    if (
        feedthrough
        and problem.parent is None
        and (reacts or (spec.feedthrough is None and process.template.integrating))
    ):
        feedthrough, template = False, template.model_copy(update={"feedthrough": False})
        process = ProcessEntry(problem, template, True, journal, threads)
    if spec.feedback is None:
        # These loops are beyond a joint autoregression, so only the intervals can judge their excitation.
        loops = replace(loops, closed=loops.closed | process.reacting)
    if isinstance(spec.architecture, Auto):
        races = bool(process.shares.max() > _WORTH_A_NETWORK or spec.inequalities or spec.constraints)
    else:
        races = spec.architecture.family != "process"
    choices = [spec.delay]
    if races and problem.parent is None and journal.in_time(0.5):
        parts = as_seen_by(process.template, problem.parts)
        records = parts.folds[0].training if len(parts.folds) == 1 else parts.records
        # A response rises out of the noise a little after it starts, so stay on the short side.
        lags = 0.9 * _first_lags(records, loops) - (not feedthrough)
        found = {name: int(lag) for name, lag in zip(spec.inputs, lags, strict=True) if lag >= 1}
        if found.keys() - spec.delay.keys():
            choices.append(found | spec.delay)
    timings = [process.template.model_copy(update={"delay": delay}) for delay in choices]
    jobs = [partial(_with_timing, problem, timing, loops, process, races) for timing in timings]
    plain, *delayed = in_parallel(jobs, threads)
    # At a tie the dead time wins, as it spares every model the states to mimic it.
    tied = (1 + max(plain.study.tie, _LEAST_TIE)) * plain.baseline.error
    return next((g for g in delayed if g.baseline.error < tied), plain)


def _loops(problem: Problem) -> Loops:
    """As the log shows them, unless the spec says otherwise."""
    # A controller acts on the rows as they were logged, whatever the plant's dead times.
    undelayed = problem.template.model_copy(update={"delay": {}})
    logged = as_seen_by(undelayed, Parts(problem.logged, [], []), rates=False)
    loops, stated = find_loops(logged.records), problem.spec.feedback
    if stated is None or stated == loops.closed.any():
        return loops
    return Loops.of(np.full_like(loops.closed, stated), loops.excitation)


def _first_lags(records: Sequence[Record], loops: Loops) -> Indices:
    """At which each input has an effect. Under feedback lag 0 shows the controller, and is left out."""
    if loops.blind.any():
        return np.zeros(len(loops.closed), int)
    if not loops.closed.any():
        return dead_times(records)
    return 1 + dead_times([replace(record[1:], inputs=record.inputs[:-1]) for record in records])


def _with_timing(
    problem: Problem, template: Definition, loops: Loops, process: ProcessEntry, races: bool
) -> Preliminaries:
    parts, feedback = as_seen_by(template, problem.parts), bool(loops.closed.any())
    longest = max(map(len, parts.records))
    guess = Survey(measured_rows(parts.folds[0].training), min(longest // 4, 200), np.empty(0))
    goal = replace(problem.goal, stability="delta_iss", condition=None)
    # The baseline shows what the log itself says, so it is not held to the user's knowledge.
    unbound = problem.spec.model_copy(update={"gain_signs": {}, "inequalities": []})
    first_look = Study(unbound, template, parts, guess, feedback, process.weighting)
    lags = (
        None if races else int(np.clip(guess.rows // (20 * len(template.inputs + template.outputs)), 1, 10))
    )
    lags = lags and min(lags, max(64 // len(template.outputs), 1))
    [learner] = variants(first_look, goal, BASELINE.model_copy(update={"refine": False, "lags": lags}))
    baseline = Trial(learner, number=0)
    baseline.begin()
    w = baseline.best[0].weights if len(parts.folds) == 1 else learner.initial(None)
    time_scales = replace(survey(parts.records, w["A"], w["B"], w["C"]), rows=guess.rows)
    disturbed = races and (feedback or process.drifts)
    undisturbed = as_seen_by(template, process.undisturbed()) if disturbed else None
    study = replace(first_look, spec=problem.spec, survey=time_scales, undisturbed=undisturbed)
    return Preliminaries(study, process, baseline, loops, races)
