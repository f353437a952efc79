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
from steadyplant.identification.learner import Learner, Validation
from steadyplant.identification.race import Trial
from steadyplant.identification.study import Study
from steadyplant.models.definition import Definition

_FEWEST_SAMPLES = 16
"""So a fifth less error is always believed of one split, and a third less of four folds."""
_LAST_FOLD_SHARE = 2 / 3
_error = attrgetter("error")


def variants(
    study: Study, template: Definition, goal: Goal, architecture: Architecture, kind: type[Learner] = Learner
) -> list[Learner]:
    """The architecture with each set of sizes that its recipe would try."""

    @cache
    def learner(key: str) -> Learner:
        sized = type(architecture).model_validate_json(key)
        return kind(study, template.model_copy(update={"architecture": sized}), goal)

    @cache
    def error(key: str) -> float:
        candidate = learner(key)
        return Validation.error(
            [candidate.validate(candidate.initial(f.training), f) for f in study.parts.folds]
        )

    recipe = family_of(architecture).recipe(architecture, template.ports, goal)
    found = recipe.candidates(study.survey, lambda sized: error(sized.model_dump_json()))
    return [learner(key) for key in dict.fromkeys(sized.model_dump_json() for sized in found)]


def entrants(study: Study, template: Definition, goal: Goal) -> list[Learner]:
    """For `auto`: the likeliest sizes of each family, and free networks to compare them with."""
    learners = []
    for family in FAMILIES.values():
        if family.recipe.places:
            learners += variants(study, template, goal, family.architecture())[: family.recipe.places]
        if family.recipe.races_free and goal.stability != "none":
            learners += variants(study, template, replace(goal, stability="none"), family.architecture())[:1]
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


def _credible(trials: list[Trial]) -> list[Trial]:
    """Only the plain fits, unless another beats them by more than chance.

    Training on simulation error explains a slow disturbance by the inputs. Validation errors are then slow
    too, so they are worth few samples, and some candidate wins by luck. It is also helped by the rows after
    a held-out block, which show where the block must end. So the lead must also hold where the last fold,
    which has none, counts most.
    """

    def forecast_error(trial: Trial) -> float:
        return float(trial.error ** (1 - _LAST_FOLD_SHARE) * _by_fold(trial)[-1] ** _LAST_FOLD_SHARE)

    def leads(trial: Trial, plain: Trial) -> bool:
        samples = Validation.independent([snapshot.validation for snapshot in trial.best])
        chance = 1 + np.sqrt(len(trial.best) / max(samples, _FEWEST_SAMPLES))
        return all(chance * error(trial) < error(plain) for error in (_error, forecast_error))

    plain = sorted((trial for trial in trials if trial.learner.recipe.plain), key=_error)
    return trials if not plain or any(leads(trial, plain[0]) for trial in trials) else plain


def winner(trials: Sequence[Trial], goal: Goal) -> Trial:
    """The simplest that ties with the best: within a set share, or within their scatter over folds."""
    contenders = _credible(eligible(trials, goal))
    best = min(contenders, key=_error)

    def ties(trial: Trial) -> bool:
        differences = _by_fold(trial) - _by_fold(best)
        scatter = differences.std(ddof=1) / np.sqrt(len(differences)) if len(differences) > 1 else 0.0
        return trial.error <= best.error + max(
            best.learner.study.tie * best.error, min(0.5 * scatter, 0.1 * best.error)
        )

    return min(filter(ties, contenders), key=lambda trial: (trial.learner.size, trial.error), default=best)
