"""How much training there is, and how it is shared between rounds and candidates.

With no time limit the schedule counts operations and not seconds, so the same seed gives the same weights.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from steadyplant.identification.monitor import Journal
from steadyplant.identification.race import Allowance, Trial
from steadyplant.identification.spec import Auto
from steadyplant.identification.study import Study

_FEWEST_STEPS = 150
"""Of gradient descent, below which a candidate has hardly begun to learn."""


@dataclass(frozen=True)
class Stage:
    name: str
    share: float
    places: int
    """How many candidates take part."""


def stages(candidates: int, refit: bool) -> list[Stage]:
    """The rounds, and last the refit, whose share may be 0."""
    if candidates > 4:
        rounds = [
            Stage("first round", 0.24, candidates),
            Stage("second round", 0.22, 4),
            Stage("final", 0.38, 2),
        ]
    else:
        rounds = [Stage("first round", 0.3, candidates), Stage("final", 0.5, 2)]
    return [*rounds, Stage("refit", 1 - sum(stage.share for stage in rounds) if refit else 0.0, 1)]


class Schedule:
    def __init__(
        self, study: Study, plan: Sequence[Stage], journal: Journal, threads: int, reserve: float
    ) -> None:
        """`reserve` is what the survey took, and so about what the report will take on this machine."""
        self._reserve = reserve
        self._settings, self._plan, self._journal, self._threads = study.spec.training, plan, journal, threads
        rows = study.survey.rows * len(study.spec.outputs) ** 0.5
        if isinstance(study.spec.architecture, Auto):
            self._core_seconds = min(30 + rows / 150, 95 + rows / 2500, 200)
        else:
            self._core_seconds = min(8 + rows / 1000, 70)
        self._useful_steps = int(3000 + 4 * rows)
        """Beyond these, more time only overfits."""

    def allowances(
        self, stage: Stage, trials: Sequence[Trial], folds: int, blocks: int = 1
    ) -> list[Allowance]:
        """For each trial, on each of its folds."""
        settings, runs = self._settings, len(trials) * folds
        left = sum(later.share for later in self._plan[self._plan.index(stage) :])
        share = stage.share / sum(each.share for each in self._plan)
        seconds = math.inf
        if settings.max_seconds is not None:
            reserve = min(0.08 * settings.max_seconds + self._reserve, 0.4 * settings.max_seconds)
            remaining = max(settings.max_seconds - reserve - self._journal.elapsed, 1e-3)
            seconds = remaining * stage.share / left / math.ceil(runs / self._threads)

        def steps(trial: Trial) -> float:
            if settings.steps is not None:
                return share * settings.steps
            # A place that nobody is left to take is not handed to the others: they would only overfit.
            affordable = (
                share * self._core_seconds / (stage.places * folds * blocks * trial.learner.step_cost())
            )
            return min(share * self._useful_steps, affordable if settings.max_seconds is None else math.inf)

        return [Allowance(math.ceil(steps(trial)), seconds, 0.9 * share / runs) for trial in trials]

    def starves(self, trials: Sequence[Trial]) -> bool:
        """Whether the time limit has left every network with too few steps."""
        steps = [
            trial.steps for trial in trials if trial.learner.optimiser not in (None, "levenberg_marquardt")
        ]
        wanted = min(_FEWEST_STEPS, (self._settings.steps or math.inf) / 4)
        return self._settings.max_seconds is not None and max(steps, default=wanted) < wanted
