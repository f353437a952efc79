"""How a race ended, and the certified model that comes of it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from steadyplant import __version__
from steadyplant.analysis.split import Stretch
from steadyplant.base.arrays import Weights
from steadyplant.errors import TrainingError
from steadyplant.identification.monitor import Journal
from steadyplant.identification.problem import Problem
from steadyplant.identification.race import Trial
from steadyplant.logs import Selection
from steadyplant.models.certify import certify
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.initial_state import StatePrior
from steadyplant.models.report import Entry, Fitness, HeldOut, Report, Span


@dataclass(frozen=True)
class Standings:
    problem: Problem
    trials: list[Trial]
    chosen: Trial
    definition: Definition
    weights: Weights
    """These two are the winner's, after the refit."""
    journal: Journal

    def model(self, prior: StatePrior, fits: Mapping[Trial, float | None]) -> ModelCore:
        """Not yet scored or judged. `fits` has the validation FIT of each trial of the league table."""
        problem, learner, definition = self.problem, self.chosen.learner, self.definition
        # The effort follows the size of the job and not the clock, so that a seed gives one certificate.
        limit = problem.spec.training.max_seconds or np.inf
        effort = min(np.clip(self.chosen.steps / 1500, 0.3, 6), limit / 20)
        certificate = certify(definition, self.weights, problem.data_range, float(effort))
        asked = certificate.of_rates.iss if problem.goal.stability == "iss" else certificate.claim
        if problem.goal.stability != "none" and not asked.certified:
            raise TrainingError(f"The trained model could not be certified. {asked.reason}")
        report = Report(
            version=__version__,
            fitness=Fitness(verdict="doubtful", reasons=[]),
            league=[self._entry(trial, fits[trial]) for trial in sorted(fits, key=lambda trial: trial.error)],
            training={
                "seed": problem.spec.training.seed,
                "stability": problem.goal.stability,
                "optimiser": learner.optimiser
                or ("prediction_error" if self.chosen.number < 0 else "least_squares"),
                "window": learner.batching.window,
                "washout": learner.batching.washout,
                "rows": sum(map(len, problem.parts.records)),
                "folds": len(problem.parts.folds),
                "steps": self.chosen.steps,
                "seconds": round(self.journal.elapsed, 2),
            },
            data=problem.usage,
            selection=Selection(**{name: getattr(problem.spec, name) for name in Selection.model_fields}),
            split=HeldOut(
                validation=_spans([stretch for fold in problem.parts.folds for stretch in fold.validation]),
                test=_spans(problem.parts.test),
            ),
            data_range=problem.data_range,
            data_sha256=problem.data_sha256,
            parent_sha256=problem.parent and problem.parent.certificate.model_sha256,
        )
        return ModelCore(definition, self.weights, certificate, prior, report)

    def _entry(self, trial: Trial, fit: float | None) -> Entry:
        return Entry(
            architecture=trial.learner.definition.architecture,
            constrained=trial.constrained,
            validation_fit=fit,
            parameters=trial.learner.size,
            steps=trial.steps,
            seconds=round(trial.seconds, 2),
            chosen=trial is self.chosen,
        )


def _spans(stretches: list[Stretch]) -> list[Span]:
    scored = [stretch.scored for stretch in stretches if len(stretch.scored)]
    return [Span(run=record.run, start=record.time[0], end=record.time[-1]) for record in scored]
