"""Truncated backpropagation through time: stochastic steps on windows drawn from the records."""

import math
from collections.abc import Sequence

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.engine import LANES
from steadyplant.families.tightness import GainPenalty
from steadyplant.identification.objective import Objective
from steadyplant.identification.optimisers import Adaptive
from steadyplant.identification.parametrisation import Parametrisation
from steadyplant.identification.windows import Batching, WindowSampler

_START_PACE = 0.05
_CLOSE_FIT = 0.015
"""An RMS error, in deviations of the outputs."""
_WARM_UP = 30
"""Steps over which the learning rate rises."""


class Descent:
    def __init__(
        self,
        objective: Objective,
        parametrisation: Parametrisation,
        records: Sequence[Record],
        parameters: Array,
        *,
        kind: str,
        learning_rate: float,
        batching: Batching,
        rng: np.random.Generator,
        threads: int = 1,
        penalty: GainPenalty | None = None,
    ) -> None:
        self.parameters = parameters.copy()
        self._ny, self._parametrisation = objective.ny, parametrisation
        self._sampler = WindowSampler(objective, records, batching)
        self._optimiser = Adaptive(kind, parametrisation.shapes.values())
        self._penalty = penalty
        self._circles = parametrisation.circles(rng)
        self._learning_rate, self._rng, self._threads = learning_rate, rng, threads
        self._squares = np.ones(len(objective.program.graph.outputs))
        self._counts = np.full(
            len(self._squares), float(batching.batch * (batching.window - batching.washout))
        )
        self._last_good = self.parameters.copy()
        self._norm = np.inf
        self._steps = 0
        self.converged = False

    @staticmethod
    def cost(objective: Objective, parametrisation: Parametrisation, batching: Batching) -> float:
        """Seconds a step, roughly, on one core. It counts operations, so schedules repeat on any machine."""
        program = objective.program
        per_row = 0.7e-9 * program.gradient_size + 6e-9 * program.tables.size
        overhead = (
            1.2e-4
            + 8e-9 * parametrisation.registers
            + 6e-8 * parametrisation.size
            + sum(3e-4 + 4e-8 * size**3 for size in parametrisation.loop_sizes)
        )
        return -(-batching.batch // LANES) * batching.window * per_row + overhead

    def step(self, done: float) -> float:
        """One step, with the share `done` of the schedule behind it. Returns the running loss."""
        self._steps += 1
        point = self._parametrisation.at(self.parameters, self._circles)
        windows, states = self._sampler.draw(self._rng)
        # The gradient of log(sum of RMS errors), with running means in place of this batch's own.
        rms = np.sqrt(self._squares + 1e-14)
        size = rms[: self._ny].sum()
        rms[self._ny :] = size / self._ny
        emphasis = 1 / (size * rms * self._counts)
        errors = point.simulator.errors(windows, states, emphasis, self._threads)
        # On a log that can be fitted this closely, tightness would cost real accuracy, and accuracy wins.
        weight = min(size / self._ny / _CLOSE_FIT, 1.0) ** 2
        penalty = self._penalty if weight > 0.02 else None
        tightening = weight * penalty.gradient(point.simulator.coefficients) if penalty else 0.0
        gradient = point.gradient(errors.coefficients + tightening)
        norm = math.sqrt(gradient @ gradient)
        if not (math.isfinite(norm) and errors.squares.sum() < 1e6 * errors.counts.sum() + 1):
            self.parameters[:] = self._last_good
            self._learning_rate *= 0.7
            self._sampler.forget()
            return self._loss()
        self._last_good[:] = self.parameters
        self._sampler.carry(windows, errors, _START_PACE * (1 - done))
        share = max(0.05, 1 / self._steps)
        self._counts += share * (np.maximum(errors.counts, 1.0) - self._counts)
        self._squares += share * (errors.squares / self._counts - self._squares)
        if self._steps > 1:
            clipped = min(norm, 3 * self._norm)
            self._norm = clipped if self._steps == 2 else self._norm + share * (clipped - self._norm)
            rate = self._learning_rate * min(1.0, self._steps / _WARM_UP) * (1 - done)
            self.parameters -= rate * self._optimiser.direction(gradient * (clipped / (norm + 1e-300)))
        return self._loss()

    def _loss(self) -> float:
        return sum(map(math.sqrt, self._squares[: self._ny].tolist())) / self._ny
