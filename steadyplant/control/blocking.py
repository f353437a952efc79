"""Move blocking: a plan is free at a few knots and straight between them, and is judged at a few rows.

The size of the QP then depends on the number of signals alone, whatever the horizon and the dead times.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.control.behaviour import Behaviour

_KNOTS = 6, 12
_VARIABLES = 140
"""Each input has as many knots as give about this many variables, within the bounds above."""
_ROWS = 30, 120
_PREDICTIONS = 1000
"""The same for the rows at which each output is judged."""


@dataclass(frozen=True)
class Blocking:
    """The inputs move for `moves` samples, and then stay at the target. Variables go knot by knot."""

    behaviour: Behaviour
    manipulated: Indices
    moves: int
    length: int
    """Predicted samples, the tail included."""

    @cached_property
    def knots(self) -> Indices:
        """The first three samples, and then ever further apart."""
        count = min(int(np.clip(_VARIABLES // len(self.manipulated), *_KNOTS)), self.moves)
        first = np.arange(count)
        spread = np.rint(np.geomspace(1, self.moves, count) - 1).astype(int)
        return np.where(first < 2, first, np.maximum(spread, first))

    @cached_property
    def basis(self) -> Array:
        """(moves, knots): the inputs at every sample, from those at the knots."""
        samples = np.arange(self.moves)
        return np.column_stack([np.interp(samples, self.knots, unit) for unit in np.eye(len(self.knots))])

    @cached_property
    def changes(self) -> Array:
        """(moves + 1, knots): the changes of input, from the applied one first and to the target last."""
        return np.diff(self.basis, axis=0, prepend=0.0, append=0.0)

    @cached_property
    def segments(self) -> Indices:
        """One row of `changes` for each straight piece."""
        return np.append(self.knots, self.moves)

    @cached_property
    def rows(self) -> Indices:
        """The predicted samples that are judged. They are densest just after each path's dead time."""
        behaviour, samples = self.behaviour, np.arange(self.length)
        count = int(np.clip(_PREDICTIONS // len(behaviour.level), *_ROWS))
        silence = behaviour.silence[:, self.manipulated][behaviour.effect[:, self.manipulated] > 1e-9]
        starts = np.bincount(silence, minlength=1)
        density = np.convolve(starts, 1 / (samples + 5))[: self.length] + 1e-12
        # No sample is judged twice, so what the densest cannot take goes to the others.
        for _ in range(10):
            density = np.minimum(density * count / density.sum(), 1.0)
        return np.union1d(np.flatnonzero(np.diff(np.ceil(density.cumsum() - 1e-6), prepend=0)), samples[-1:])

    @cached_property
    def widths(self) -> Array:
        """(rows,) how many samples each judged row stands for."""
        middles = (self.rows[1:] + self.rows[:-1]) / 2
        return np.diff(np.r_[self.rows[0] - 0.5, middles, self.rows[-1] + 0.5])

    @cached_property
    def jacobian(self) -> Array:
        """(rows, ny, knots + 1, manipulated) in spans, from the step responses. The last is the target's."""
        responses = self.behaviour.responses(self.length)[:, :, self.manipulated]
        changes = np.column_stack([self.changes, np.arange(self.moves + 1) == self.moves])
        parts = [
            np.tensordot(changes[: row + 1], responses[row::-1][: len(changes)], (0, 0)) for row in self.rows
        ]
        return np.ascontiguousarray(np.swapaxes(parts, 1, 2))

    def input_hessian(self, move_weight: Array, pull: Array) -> Array:
        """Of the weighted squares of the changes, and of the distances from the target."""
        n = len(pull)
        hessian = np.zeros((len(self.knots), n, len(self.knots), n))
        hessian[:, range(n), :, range(n)] = (self._products @ np.array([move_weight, pull])).T
        return hessian.reshape(len(self.knots) * n, -1)

    @cached_property
    def _products(self) -> Array:
        return np.stack([self.changes.T @ self.changes, self.basis.T @ self.basis], axis=2)
