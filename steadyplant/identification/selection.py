"""Which candidates race, which go on, and which wins."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.families.family import Architecture
from steadyplant.families.recipe import Goal
from steadyplant.families.registry import FAMILIES, family_of
from steadyplant.identification.learner import Learner
from steadyplant.identification.race import Trial
from steadyplant.identification.study import Study
from steadyplant.identification.validation import Validation, lead
from steadyplant.models.certify import looseness

_SIGNIFICANT = 2.0
"""Student's t."""
_error = attrgetter("error")


def variants(
    study: Study, goal: Goal, architecture: Architecture, kind: type[Learner] = Learner
) -> list[Learner]:
    """The architecture with each set of sizes that its recipe would try."""

    @cache
    def learner(key: str) -> Learner:
        sized = type(architecture).model_validate_json(key)
        return kind(study, sized, goal)

    @cache
    def error(key: str) -> float:
        candidate = learner(key)
        return Validation.error(
            [candidate.validate(candidate.initial(k), fold) for k, fold in enumerate(study.parts.folds)]
        )

    recipe = family_of(architecture).recipe(architecture, study.template.ports, goal)
    found = recipe.candidates(study.survey, lambda sized: error(sized.model_dump_json()))
    return [learner(key) for key in dict.fromkeys(sized.model_dump_json() for sized in found)]


def entrants(study: Study, goal: Goal) -> list[Learner]:
    """For `auto`: the likeliest sizes of each family, and free networks to compare them with."""
    learners = []
    for family in FAMILIES.values():
        if family.recipe.places:
            learners += variants(study, goal, family.architecture())[: family.recipe.places]
        if family.recipe.races_free and goal.stability != "none":
            learners += variants(study, replace(goal, stability="none"), family.architecture())[:1]
    return learners


def eligible(trials: Sequence[Trial], goal: Goal) -> list[Trial]:
    return [trial for trial in trials if trial.learner.goal.stability == goal.stability]


def survivors(trials: Sequence[Trial], goal: Goal, places: int) -> list[Trial]:
    """The best that can still improve. One place goes to the best free network, so that it trains as long."""
    ranked = sorted((trial for trial in trials if not trial.stopped), key=_error)
    if len(ranked) <= places:
        return ranked
    contenders = eligible(ranked, goal)
    free = [trial for trial in ranked if trial not in contenders][:1]
    return contenders[: places - len(free)] + free


def _by_fold(trial: Trial) -> Array:
    return np.array([Validation.error([snapshot.validation]) for snapshot in trial.best])


def beats(trial: Trial, other: Trial) -> bool:
    """Whether its validation errors are the smaller, by more than chance and than a tie."""
    first, second = ([snapshot.validation for snapshot in own.best] for own in (trial, other))
    return (1 + trial.learner.study.tie) * trial.error < other.error and lead(first, second) > _SIGNIFICANT


def winner(trials: Sequence[Trial], goal: Goal, incumbent: Trial | None = None) -> Trial:
    """The incumbent, or without one a least-squares ARX model, unless the best trial beats it. Else, of
    those that tie with the best, the one with the tightest certificate, or with none asked the simplest."""
    contenders = eligible(trials, goal)
    best = min(contenders, key=_error)
    incumbent = incumbent or min((t for t in contenders if t.learner.recipe.plain), key=_error, default=None)
    if incumbent is not None and not beats(best, incumbent):
        return incumbent

    def ties(trial: Trial) -> bool:
        differences = _by_fold(trial) - _by_fold(best)
        scatter = differences.std(ddof=1) / np.sqrt(len(differences)) if len(differences) > 1 else 0.0
        return trial.error <= best.error + max(
            best.learner.study.tie * best.error, min(0.5 * scatter, 0.1 * best.error)
        )

    def preference(trial: Trial) -> tuple[float, int, float]:
        # In steps of a half, or chance would decide between two linear models.
        tightness = (
            looseness(trial.learner.definition, trial.best[0].weights)
            if goal.stability == "delta_iss"
            else 1.0
        )
        return np.round(np.log(tightness) / np.log(1.5)), trial.learner.size, trial.error

    tied = list(filter(ties, contenders))
    return min(tied, key=preference) if tied[1:] else best
