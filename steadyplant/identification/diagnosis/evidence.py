"""What the held-out rows of a training say: the k-step scores and the correctors."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from steadyplant.analysis.scores import free_run
from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.estimation.calibration import Corrector, Experience, Form, calibrate, choose_form
from steadyplant.estimation.comparison import Comparison
from steadyplant.estimation.disturbance import Disturbance
from steadyplant.estimation.scores import Case, horizons_with, k_step
from steadyplant.identification.race import Trial
from steadyplant.identification.result import Result
from steadyplant.identification.states import FreeRuns
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.report import KStepScores

_MEASUREMENTS = 12_000
"""About how many, over all outputs and folds, are used of the training rows and of the held-out ones."""


class Evidence:
    def __init__(self, model: ModelCore, result: Result, noise: Sequence[Disturbance]) -> None:
        """`noise` has each output's noise model, as it was fitted beside the process model."""
        self._model, self._result, self._noise = model, result, noise
        self._definition, self._parts, self._spec = (
            model.definition,
            result.problem.parts,
            result.problem.spec,
        )

    @cached_property
    def k_step(self) -> list[KStepScores]:
        """On the validation rows, each fold's with that fold's weights."""
        linear = self._cases(self._experiences(self._result.preliminaries.baseline))
        return k_step(self._definition, self._validation_cases, horizons_with(self._spec.horizon), linear)

    @cached_property
    def test_k_step(self) -> list[KStepScores]:
        if not self._test_cases:
            return []
        return k_step(self._definition, self._test_cases, horizons_with(self._spec.horizon))

    @cached_property
    def correctors(self) -> list[Corrector]:
        cases = self._validation_cases + self._test_cases
        return [
            Corrector(disturbance, calibrate([(own[i], comparison.trace(i)) for own, comparison in cases]))
            for i, disturbance in enumerate(self._disturbances)
        ]

    @cached_property
    def _folds(self) -> list[Experience]:
        return self._experiences(self._result.chosen)

    @cached_property
    def _forms(self) -> list[Form]:
        # Terms in the inputs would learn the controller of a loop, and would know nothing of given signs.
        feedback = self._result.preliminaries.study.feedback
        driven, horizon = not (feedback or self._spec.gain_signs), 1 if feedback else self._spec.horizon
        return [
            noise
            if i in self._definition.levels or not self._result.journal.in_time(1.0, needed=False)
            else choose_form(self._folds, i, noise, horizon, driven)
            for i, noise in enumerate(self._noise)
        ]

    @cached_property
    def _disturbances(self) -> list[Disturbance]:
        seen = self._free_runs(
            self._definition, self._model.weights, self._result.problem.logged, _MEASUREMENTS
        )
        return [Experience(seen, []).fit(i, form) for i, form in enumerate(self._forms)]

    @cached_property
    def _validation_cases(self) -> list[Case]:
        return self._cases(self._folds)

    @cached_property
    def _test_cases(self) -> list[Case]:
        runs = [(stretch.scored, free_run(self._model, stretch)) for stretch in self._parts.test[:32]]
        return [(self._disturbances, comparison) for comparison in self._sample(runs, _MEASUREMENTS)]

    def _cases(self, folds: Sequence[Experience]) -> list[Case]:
        fitted = [[fold.fit(i, form) for i, form in enumerate(self._forms)] for fold in folds]
        return [
            (own, comparison) for own, fold in zip(fitted, folds, strict=True) for comparison in fold.held_out
        ]

    def _experiences(self, trial: Trial) -> list[Experience]:
        runs, share = iter(self._result.runs(trial)), _MEASUREMENTS // len(trial.best)
        experiences = []
        for fold, snapshot in zip(self._parts.folds, trial.best, strict=True):
            definition = trial.learner.study.whole(snapshot.architecture)
            held_out = self._sample([(stretch.scored, next(runs)) for stretch in fold.validation], share)
            seen = self._free_runs(
                definition, snapshot.weights, fold.training[: len(fold.training) - self._rehearsed], share
            )
            experiences.append(Experience(seen, held_out))
        return experiences

    @property
    def _rehearsed(self) -> int:
        return len(self._parts.records) - len(self._result.problem.logged)

    def _free_runs(
        self, definition: Definition, weights: Weights, records: Sequence[Record], amount: int
    ) -> list[Comparison]:
        """Without the rows in which the guess that a record starts at rest has not yet been forgotten."""
        runs, memory, comparisons = FreeRuns(definition, weights), self._result.memory, []
        for number, rows in _pieces(records, amount, memory):
            record = records[number][: rows.stop]
            first = max(rows.start, min(memory + definition.taps.longest, len(record) // 8))
            comparisons.append(
                Comparison.of(definition, record[first:], runs.over(record, first, 2 * memory))
            )
        return comparisons

    def _sample(self, runs: Sequence[tuple[Record, Array]], amount: int) -> list[Comparison]:
        pieces = _pieces([record for record, _ in runs], amount, self._result.memory)
        return [Comparison.of(self._definition, runs[n][0][rows], runs[n][1][rows]) for n, rows in pieces]


def _pieces(records: Sequence[Record], amount: int, memory: int) -> list[tuple[int, slice]]:
    """(record, rows) spread evenly over the records, which hold about that many measurements, or all."""
    rows, measured = sum(map(len, records)), sum(int(np.isfinite(r.outputs).sum()) for r in records)
    wanted = max(amount * rows // max(measured, 1), amount // 4)
    length = max(wanted // 6, 2 * memory, 500) if wanted < rows else max(rows, 1)
    pieces = [
        (number, slice(start, start + length))
        for number, record in enumerate(records)
        for start in range(0, len(record), length)
        if np.isfinite(record.outputs[start : start + length]).any()
    ]
    count = min(-(-len(pieces) * wanted // max(rows, 1)), len(pieces), 24)
    return [pieces[int((i + 0.5) * len(pieces) / count)] for i in range(count)]
