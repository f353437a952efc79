"""The winner of a race, trained on the validation rows too."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.ensemble import merge
from steadyplant.identification.learner import Learner
from steadyplant.identification.monitor import Journal
from steadyplant.identification.race import Snapshot, Trial, cycle, in_parallel
from steadyplant.identification.schedule import Schedule, Stage
from steadyplant.identification.spec import Auto
from steadyplant.models.certify import holds
from steadyplant.models.definition import Definition

_PACE = 0.4
_MOST_MEMBERS = 4
_WORST_MEMBER = 1.5
"""A member whose error is more times the best one's is stuck in a poor minimum, and is left out."""


def refit(
    trial: Trial, stage: Stage, schedule: Schedule, journal: Journal, threads: int
) -> tuple[Definition, Weights]:
    """After cross-validation, the mean of the folds' models where the family can hold it.

    On a short log, networks that fit equally well differ much elsewhere, and their mean errs less.
    """
    learner = trial.learner
    starts = (
        sorted(trial.best, key=lambda start: _error(learner, start.weights)) if trial.best[1:] else trial.best
    )
    count = min(len(starts), _MOST_MEMBERS)
    starts = starts[: count if _may_widen(trial, count) else 1]
    if not stage.share:
        members = [start.weights for start in starts]
    elif learner.optimiser is None:
        members = [learner.initial(None, trial.number)]
    else:
        members = _trained_on_all(trial, starts, stage, schedule, journal, threads)
    members = [learner.secured(weights) for weights in members]
    return _mean(learner, members) if members[1:] else (learner.definition, members[0])


def _error(learner: Learner, weights: Weights) -> float:
    """On the rows of all folds."""
    squares = sum(learner.validate(weights, fold).squares for fold in learner.study.parts.folds)
    return float(np.nan_to_num(np.sqrt(squares).mean(), nan=np.inf))


def _may_widen(trial: Trial, members: int) -> bool:
    """Not if that would change a size that the user or a parent model gave."""
    wide, asked = trial.learner.recipe.widened(members), trial.learner.study.spec.architecture
    if wide is None or trial.start is not None:
        return False
    return isinstance(asked, Auto) or all(size in (None, getattr(wide, name)) for name, size in asked)


def _trained_on_all(
    trial: Trial, starts: Sequence[Snapshot], stage: Stage, schedule: Schedule, journal: Journal, threads: int
) -> list[Weights]:
    learner, study = trial.learner, trial.learner.study
    # A lone model has the second core to itself, and takes a batch that can use it.
    blocks = 1 if starts[1:] else 2
    [allowance] = schedule.allowances(stage, [trial], len(starts), blocks)
    # Nothing is left to stop it early, so it may not go on for longer than validation saw it improve.
    allowance = replace(allowance, steps=min(allowance.steps, max(trial.steps // 2, 1)))

    def run(member: int) -> Weights:
        rng = np.random.default_rng([study.spec.training.seed, trial.number, member])
        make = partial(
            learner.stepper, study.parts.records, rng=rng, pace=_PACE, blocks=blocks, threads=threads
        )
        *_, (parameters, _) = cycle(make, starts[member].parameters, allowance, journal, f"refit/{member}")
        return learner.parametrisation.weights(parameters)

    return in_parallel([partial(run, member) for member in range(len(starts))], threads)


def _mean(learner: Learner, members: list[Weights]) -> tuple[Definition, Weights]:
    errors = np.array([_error(learner, weights) for weights in members])
    good = [members[i] for i in np.argsort(errors) if errors[i] <= _WORST_MEMBER * errors.min()]
    wide = learner.definition.model_copy(update={"architecture": learner.recipe.widened(len(good))})
    weights = merge(good, learner.recipe.axes())
    # The paper's conditions take norms over a whole layer, so they may hold for each member and not for all.
    if learner.goal.condition is None and holds(wide, weights, learner.goal.stability):
        return wide, weights
    return learner.definition, good[0]
