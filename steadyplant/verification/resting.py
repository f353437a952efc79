"""The states at rest under many constant inputs at once: what `ModelCore.rest` finds, but far sooner."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from steadyplant.analysis.equilibrium import Undelayed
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
    """For inputs in the box `inputs`, and with integrating outputs at `levels` or else at their offsets."""

    def __init__(self, model: ModelCore, inputs: Box, levels: Mapping[str, float]) -> None:
        model.check_settles()
        definition, self._system = model.definition, Undelayed(model)
        self._batches, self._inputs = Batches(self._system.simulator), inputs
        self._middle = (inputs.low + inputs.high) / 2
        self._centre = self._rest(self._middle)
        self._unique = model.certificate.claim.certified and inputs in model.input_set
        self._low, self._high = self._system.allowed.low[:, None], self._system.allowed.high[:, None]
        self._offset, self._scale = (part[:, None] for part in definition.scaling(definition.inputs))
        offset, scale = definition.scaling(definition.outputs)
        starts = np.array([levels.get(name, np.nan) for name in definition.outputs])
        self._sums = np.nan_to_num((starts - offset) / scale)[definition.levels, None]

    def _rest(self, u: Array) -> Array:
        return self._system.at(u).x

    def _whole(self, lines: Array, core: Array, sums: Array) -> Array:
        lines = lines.repeat(self._system.taps.depths, axis=0)
        return np.vstack([lines, core, sums.repeat(core.shape[1], axis=1)])

    @cached_property
    def slope(self) -> Array:
        """(nx, nu): how the state at rest moves with each input, from one end of its range to the other."""
        return self._whole(np.eye(len(self._middle)) / self._scale, self._core_slope, 0 * self._sums)

    @cached_property
    def _core_slope(self) -> Array:
        half = (self._inputs.high - self._inputs.low) / 2
        moves = [self._rest(self._middle + du) - self._rest(self._middle - du) for du in np.diag(half)]
        return np.transpose(moves) / np.where(half > 0, 2 * half, 1.0)

    @cached_property
    def _corrections(self) -> dict[int, Array]:
        """(I - A^m)^-1 for each span m, with A the Jacobian in the middle of the range."""
        if len(self._centre) > _LARGEST_JACOBIAN:
            return {}
        A = self._system.simulator.linearize(self._middle, self._centre)[0]
        return {m: np.linalg.inv(np.eye(len(A)) - np.linalg.matrix_power(A, m)) for m in set(_SPANS)}

    @cached_property
    def _tolerance(self) -> float:
        """No less than float32 makes a state tremble that is truly at rest."""
        if not self._unique:
            return _STILL
        u, x = self._middle[:, None], self._centre[:, None]
        tremble = np.abs([self._move(span, u, x) for span in set(_SPANS[:8])]) / (1 + np.abs(x))
        return max(_STILL, 3 * float(tremble.max(initial=0.0)))

    def states(self, u: Array, exact: bool = False) -> Array:
        """(nx, n) under the inputs (nu, n). If `exact`, one at a time in float64."""
        if exact:
            x = np.transpose([self._rest(one) for one in u.T])
        else:
            x, move = self._solve(u) if self._unique else self._run_from_zero(u)
            for scenario in np.flatnonzero(~self._still(x, move).all(axis=0)):
                x[:, scenario] = self._rest(u[:, scenario].astype(float))
        return self._whole((u - self._offset) / self._scale, x, self._sums)

    def _solve(self, u: Array) -> tuple[Array, Array]:
        """Newton's method with a fixed Jacobian, on x = (x after m steps). Returns x and its last move.

        For a linear model one move is exact. As m grows it turns into plain running, which must converge.
        """
        x = self._allowed(self._centre[:, None] + self._core_slope @ (u - self._middle[:, None]))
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
