"""The states at rest under many constant inputs at once: what `ModelCore.rest` finds, but far sooner."""

from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box
from steadyplant.verification.batch import Batches

_SPANS = [8, 8, 8, 16, 16, 32, 32, 64, 64, 128, 128, 256, 256, 512, 512, 1024]
_RUNS = [61, 31, 31, 61, 127, 251, 509, 1021, 2039, 4093]
"""Primes, so that a model that cycles does not look still."""
_LARGEST_JACOBIAN = 512
_STILL = 1e-5


class Resting:
    """For inputs in the box `inputs`."""

    def __init__(self, model: ModelCore, batches: Batches, inputs: Box) -> None:
        self._model, self._batches, self._inputs = model, batches, inputs
        self._middle = (inputs.low + inputs.high) / 2
        self._centre = model.rest(self._middle)
        self._unique = model.certificate.delta_iss.certified and inputs in model.input_set
        self._low, self._high = model.state_set.low[:, None], model.state_set.high[:, None]

    @cached_property
    def slope(self) -> Array:
        """(nx, nu): how the state at rest moves with each input, from one end of its range to the other."""
        half = (self._inputs.high - self._inputs.low) / 2
        moves = [
            self._model.rest(self._middle + du) - self._model.rest(self._middle - du) for du in np.diag(half)
        ]
        return np.transpose(moves) / np.where(half > 0, 2 * half, 1.0)

    @cached_property
    def _corrections(self) -> dict[int, Array]:
        """(I - A^m)^-1 for each span m, with A the Jacobian in the middle of the range."""
        if len(self._centre) > _LARGEST_JACOBIAN:
            return {}
        A = self._model.simulator.linearize(self._middle, self._centre)[0]
        return {m: np.linalg.inv(np.eye(len(A)) - np.linalg.matrix_power(A, m)) for m in set(_SPANS)}

    @cached_property
    def _tolerance(self) -> float:
        """No less than float32 makes a state tremble that is truly at rest."""
        if not self._unique:
            return _STILL
        u, x = self._middle[:, None], self._centre[:, None]
        tremble = np.abs([self._move(span, u, x) for span in set(_SPANS[:8])]) / (1 + np.abs(x))
        return max(_STILL, 3 * float(tremble.max(initial=0.0)))

    def states(self, u: Array) -> Array:
        """(nx, n) under the inputs (nu, n)."""
        x, move = self._solve(u) if self._unique else self._run_from_zero(u)
        for scenario in np.flatnonzero(~self._still(x, move).all(axis=0)):
            x[:, scenario] = self._model.rest(u[:, scenario].astype(float))
        return x

    def _solve(self, u: Array) -> tuple[Array, Array]:
        """Newton's method with a fixed Jacobian, on x = (x after m steps). Returns x and its last move.

        For a linear model one move is exact. As m grows it turns into plain running, which must converge.
        """
        x = self._allowed(self._centre[:, None] + self.slope @ (u - self._middle[:, None]))
        for span in _SPANS:
            move = self._move(span, u, x)
            x = self._allowed(x + move)
            if self._still(x, move).all():
                break
        return x, move

    def _move(self, span: int, u: Array, x: Array) -> Array:
        move = self._after(span, u, x) - x
        return self._corrections[span] @ move if self._corrections else move

    def _run_from_zero(self, u: Array) -> tuple[Array, Array]:
        """There may be several states of rest. As for `ModelCore.rest`, it is the one reached from zero."""
        x = self._allowed(np.zeros((len(self._centre), u.shape[1])))
        move, moving = np.zeros_like(x), np.arange(u.shape[1])
        for span in _RUNS:
            move[:, moving] = self._after(span, u[:, moving], x[:, moving]) - x[:, moving]
            x[:, moving] += move[:, moving]
            if not len(moving := np.flatnonzero(~self._still(x, move).all(axis=0))):
                break
        return self._allowed(x), move

    def _after(self, steps: int, u: Array, x: Array) -> Array:
        return self._batches.run(np.broadcast_to(u, (steps, *u.shape)), x).state

    def _allowed(self, x: Array) -> Array:
        return np.minimum(np.maximum(x, self._low), self._high)

    def _still(self, x: Array, move: Array) -> Array:
        return np.abs(move) <= self._tolerance * (1 + np.abs(x))
