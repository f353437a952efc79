"""The plant of a trial: a model, and the ways in which the scenario makes it differ."""

from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.control.estimate import advance
from steadyplant.models.core import ModelCore


class Departures(NamedTuple):
    offsets: Array
    gains: Array
    """Both are (steps, nu)."""
    delays: Indices
    """(nu,)."""


class TrialPlant:
    """It starts at rest. Whatever would make a level ramp at the start is balanced by a constant load.

    `step_errors` (rows, ny, nu) are added to the model's step responses, from the row of the step.
    """

    def __init__(
        self, model: ModelCore, start: Array, departures: Departures, step_errors: Array | None
    ) -> None:
        definition, self._levels = model.definition, model.definition.levels
        self._model, self._start, self._departures, self._k = model, start.copy(), departures, 0
        self._asked, self._acting = (np.zeros(departures.offsets.shape) for _ in range(2))
        self._impulses = np.zeros((0, len(definition.outputs), len(start)))
        if step_errors is not None:
            self._impulses = np.diff(step_errors, axis=0, prepend=0.0)[int(not definition.feedthrough) :]
            self._impulses[:, self._levels] = np.diff(self._impulses[:, self._levels], axis=0, prepend=0.0)
        self._first = start + departures.offsets[0]
        self._x, self.outputs = advance(model, model.rates.rest(self._first), self._first[None])
        self._balance = self.outputs[self._levels]
        self.outputs[self._levels] = definition.scaling(definition.outputs)[0][self._levels]

    def advance(self, u: Array) -> None:
        """`outputs` become the first that can show this input."""
        k, (offsets, gains, delays), levels = self._k, self._departures, self._levels
        self._asked[k] = u - self._start
        late = np.where(k >= delays, self._asked[np.maximum(k - delays, 0), np.arange(len(u))], 0.0)
        acting = self._start + gains[k] * late + offsets[k]
        self._acting[k] = acting - self._first
        self._x, y = advance(self._model, self._x, acting[None])
        recent = self._acting[k::-1][: len(self._impulses)]
        y += np.einsum("kij,kj->i", self._impulses[: len(recent)], recent)
        y[levels] += self.outputs[levels] - self._balance
        self.outputs, self._k = y, k + 1
