"""What the held-out rows of a training say: the baselines, the k-step scores, and the correctors."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from steadyplant.analysis.steady import Equilibrium, usual_inputs, without_dead_times
from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.engine import Program, Simulator
from steadyplant.estimation.calibration import Corrector, Experience, calibrate, choose_order
from steadyplant.estimation.comparison import Comparison
from steadyplant.estimation.disturbance import Disturbance, Order
from steadyplant.estimation.scores import Case, horizons_with, k_step
from steadyplant.identification.diagnosis.baselines import Errors, free_run_errors
from steadyplant.models.core import ModelCore
from steadyplant.models.initial_state import rest
from steadyplant.models.report import KStepScores
from steadyplant.stability.intervals import Box

if TYPE_CHECKING:
    from steadyplant.identification.race import Trial
    from steadyplant.identification.result import Result

_MEASUREMENTS = 12_000
"""About how many, over all outputs and folds, are used of the training rows and of the held-out ones."""
_CLOSE = 12
"""A candidate is a peer if its validation error is within this many ties of the chosen one's."""
_MOST_RIVALS = 3


class Evidence:
    def __init__(self, model: ModelCore, result: "Result") -> None:
        self.model, self.result = model, result
        self.definition, self.parts = model.definition, result.problem.parts
        self.spec, self.loops = result.problem.spec, result.groundwork.loops
        self.feedback = result.groundwork.study.feedback
        self._outputs = range(len(self.definition.outputs))
        self._memory = result.groundwork.study.survey.memory + int(self.definition.delays.max())

    @cached_property
    def inputs(self) -> Array:
        """(rows, nu) of all the rows that were trained on."""
        return np.concatenate([record.inputs for record in self.parts.records])

    @cached_property
    def at_rest(self) -> Equilibrium:
        return Equilibrium(without_dead_times(self.definition, self.model.weights), usual_inputs(self.model))

    @cached_property
    def peers(self) -> list[tuple["Trial", Weights]]:
        chosen = self.result.chosen
        if len(chosen.best) > 1:
            return [(chosen, snapshot.weights) for snapshot in chosen.best]
        close = chosen.error * (1 + _CLOSE * self.result.groundwork.study.tie)
        rivals = [trial for trial in self.result.trials if trial is not chosen and trial.error <= close]
        rivals = sorted(rivals, key=lambda trial: trial.error)[:_MOST_RIVALS]
        return [(trial, trial.best[0].weights) for trial in (chosen, *rivals)]

    def gain_of(self, trial: "Trial", weights: Weights) -> Array:
        return Equilibrium(without_dead_times(trial.learner.definition, weights), self.at_rest.inputs).gain

    @cached_property
    def errors(self) -> Errors:
        return free_run_errors(self.result)

    @cached_property
    def k_step(self) -> list[KStepScores]:
        """On the validation rows, each fold's with that fold's weights."""
        linear = self._cases(self._experiences(self.result.groundwork.baseline))
        return k_step(self.definition, self._validation_cases, horizons_with(self.spec.horizon), linear)

    @cached_property
    def test_k_step(self) -> list[KStepScores]:
        if not self._test_cases:
            return []
        return k_step(self.definition, self._test_cases, horizons_with(self.spec.horizon))

    @cached_property
    def correctors(self) -> list[Corrector]:
        cases = self._validation_cases + self._test_cases
        return [
            Corrector(disturbance, calibrate([(own[i], comparison.trace(i)) for own, comparison in cases]))
            for i, disturbance in enumerate(self._disturbances)
        ]

    @cached_property
    def seen(self) -> list[Comparison]:
        """The final model on a sample of its training rows."""
        return self._free_runs(self.model.simulator, self.parts.records, _MEASUREMENTS)

    @cached_property
    def _folds(self) -> list[Experience]:
        return self._experiences(self.result.chosen)

    @cached_property
    def _orders(self) -> list[Order]:
        # Terms in the inputs would learn the controller of a loop, and would know nothing of given signs.
        driven = not (self.feedback or self.spec.gain_signs)
        horizon = 1 if self.feedback else self.spec.horizon
        return [choose_order(self._folds, output, horizon, driven) for output in self._outputs]

    @cached_property
    def _disturbances(self) -> list[Disturbance]:
        return [Experience(self.seen, []).fit(i, order) for i, order in enumerate(self._orders)]

    @cached_property
    def _validation_cases(self) -> list[Case]:
        return self._cases(self._folds)

    @cached_property
    def _test_cases(self) -> list[Case]:
        from steadyplant.analysis.scores import free_run  # Training imports this package.

        runs = [(stretch.scored, free_run(self.model, stretch)) for stretch in self.parts.test[:32]]
        return [(self._disturbances, comparison) for comparison in self._sample(runs, _MEASUREMENTS)]

    def _cases(self, folds: Sequence[Experience]) -> list[Case]:
        fitted = [[fold.fit(i, order) for i, order in enumerate(self._orders)] for fold in folds]
        return [
            (own, comparison) for own, fold in zip(fitted, folds, strict=True) for comparison in fold.held_out
        ]

    def _experiences(self, trial: "Trial") -> list[Experience]:
        graph = trial.learner.definition.model_copy(update={"delay": self.definition.delay}).graph()
        program, share = Program(graph), _MEASUREMENTS // len(trial.best)
        offset, scale = self.definition.scaling(self.definition.outputs)
        experiences = []
        for fold, snapshot in zip(self.parts.folds, trial.best, strict=True):
            simulator = Simulator(program, graph.coefficients(snapshot.weights))
            pairs = zip(fold.validation, snapshot.validation.simulated, strict=True)
            held_out = self._sample([(stretch.scored, y * scale + offset) for stretch, y in pairs], share)
            experiences.append(Experience(self._free_runs(simulator, fold.training, share), held_out))
        return experiences

    def _free_runs(self, simulator: Simulator, records: Sequence[Record], amount: int) -> list[Comparison]:
        """From rest, and without the rows in which that guess has not yet been forgotten."""
        runs = []
        for number, rows in _pieces(records, amount, self._memory):
            record = records[number]
            first = max(rows.start, min(self._memory, len(record) // 8))
            inputs = record.inputs[max(first - 2 * self._memory, 0) : rows.stop]
            start = rest(simulator, inputs[0], Box.around_zero(simulator.nx))
            piece = record[first : rows.stop]
            runs.append((piece, simulator.run(inputs, start).outputs[len(inputs) - len(piece) :]))
        return [Comparison.of(self.definition, *run) for run in runs]

    def _sample(self, runs: Sequence[tuple[Record, Array]], amount: int) -> list[Comparison]:
        pieces = _pieces([record for record, _ in runs], amount, self._memory)
        return [Comparison.of(self.definition, runs[n][0][rows], runs[n][1][rows]) for n, rows in pieces]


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
