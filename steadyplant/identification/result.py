"""From the winner of a race to a model, with its certificate and its scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steadyplant.analysis.scores import fit_of, free_run, score, score_on
from steadyplant.analysis.split import Stretch
from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.engine import Simulator
from steadyplant.estimation.disturbance import last_measured
from steadyplant.identification.preliminaries import Preliminaries
from steadyplant.identification.problem import Problem, with_rates
from steadyplant.identification.race import Trial
from steadyplant.identification.standings import Standings
from steadyplant.identification.states import observe
from steadyplant.models.core import ModelCore
from steadyplant.models.report import Baselines, ModelScores, Violation

_MOST_SCORED_ROWS = 100_000
"""Of the training rows. The validation and test rows are scored in full."""


@dataclass(frozen=True)
class Result(Standings):
    preliminaries: Preliminaries
    process: Trial

    @cached_property
    def held_out(self) -> list[Record]:
        """The scored rows of every fold's stretches."""
        return [stretch.scored for fold in self.problem.parts.folds for stretch in fold.validation]

    @property
    def memory(self) -> int:
        """Samples that the model takes to forget its state, beyond its dead times."""
        if self.chosen is self.process:
            return int(4 * self.preliminaries.process.fit.memories.max())
        return self.preliminaries.study.survey.memory

    def runs(self, trial: Trial) -> list[Array]:
        """For each of `held_out`, the free run of its fold's model, in the plant's units."""
        template = trial.learner.study.template
        (offset, scale), levels = template.of_rates().scaling(template.outputs), template.levels
        runs = [y * scale + offset for snapshot in trial.best for y in snapshot.validation.simulated]
        for run, last in zip(runs, self._last_values, strict=True):
            run[:, levels] = last[levels] + run[:, levels].cumsum(axis=0)
        return runs

    @cached_property
    def _means(self) -> list[Array]:
        """For each of `held_out`, of its fold's training rows."""
        folds = self.problem.parts.folds
        means = [np.nanmean(np.concatenate([record.outputs for record in f.training]), axis=0) for f in folds]
        return [mean for mean, fold in zip(means, folds, strict=True) for _ in fold.validation]

    @cached_property
    def _last_values(self) -> list[Array]:
        """For each of `held_out`, each output's last measurement before it, or else its mean."""
        leads = [s.record.outputs[: s.lead] for fold in self.problem.parts.folds for s in fold.validation]
        rows = [np.array([last_measured(column)[-1] for column in lead.T]) for lead in leads]
        return [
            np.where(own < 0, mean, lead[own, np.arange(len(own))])
            for lead, own, mean in zip(leads, rows, self._means, strict=True)
        ]

    def fit(self, runs: Sequence[Array]) -> float | None:
        measured = [record.outputs for record in self.held_out]
        return fit_of(
            np.concatenate(measured), np.concatenate([y - run for y, run in zip(measured, runs, strict=True)])
        )

    @cached_property
    def baselines(self) -> Baselines:
        linear = self.fit(self.runs(self.preliminaries.baseline))
        return Baselines(mean=self.fit(self._means), persistence=self.fit(self._last_values), linear=linear)


def assemble(result: Result) -> ModelCore:
    """Not yet judged."""
    problem, definition, baseline = result.problem, result.definition, result.preliminaries.baseline
    rates, taps = definition.of_rates(), definition.taps
    records = [
        replace(with_rates(r, definition.levels), inputs=taps.read(r.inputs)) for r in problem.parts.records
    ]
    core = Simulator.of(rates.core_graph(), result.weights)
    prior, _ = observe(core, records, result.memory, rates.scaling(rates.outputs)[1])
    raced = any(trial.learner.definition == baseline.learner.definition for trial in result.trials)
    league = result.trials if raced else [*result.trials, baseline]
    model = result.model(prior, {trial: result.fit(result.runs(trial)) for trial in league})
    share = min(_MOST_SCORED_ROWS / sum(map(len, problem.logged)), 1.0)
    training = [Stretch.of(record[: int(share * len(record)) + 1]) for record in problem.logged]
    scores = ModelScores(
        training=score_on(model, training),
        validation=score(definition, result.held_out, result.runs(result.chosen)),
        test=score_on(model, problem.parts.test),
    )
    update = {"scores": scores, "violations": _violations(model, problem, problem.parts.test or training)}
    return replace(model, report=model.report.model_copy(update=update))


def _violations(model: ModelCore, problem: Problem, stretches: list[Stretch]) -> list[Violation]:
    if not problem.spec.inequalities:
        return []
    outputs = np.concatenate([free_run(model, stretch) for stretch in stretches])
    excesses = (
        np.nan_to_num(outputs @ i.row(model.definition.outputs) - i.at_most)
        for i in problem.spec.inequalities
    )
    return [
        Violation(largest=max(excess.max(), 0.0), share_of_rows=np.mean(excess > 0)) for excess in excesses
    ]
