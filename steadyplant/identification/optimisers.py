"""SOAP, Adam and RMSProp, on a flat vector that holds a number of matrices.

SOAP (Vyas et al., 2024) is Adam in the eigenbases of the running means of G G' and G' G, for each
matrix's gradient G. Adam is SOAP with those bases left at the identity, and RMSProp is Adam with no
momentum. The matrices are so small that a framework's dispatch would cost more than the arithmetic.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.base.compiled import compiled

_MOMENTUM = 0.95
_MEMORY = 0.99
_REFRESH = 20
"""Steps between eigendecompositions."""


class _State(NamedTuple):
    table: Indices
    """For each matrix its rows, its columns, and where it, its left and its right square start."""
    bases: Array
    inverses: Array
    """Of the bases: their transposes."""
    statistics: Array
    """The running means of G G' and G' G, laid out as the bases are."""
    mean: Array
    square: Array


@compiled
def _matrix(flat: Array, start: int, rows: int, columns: int) -> Array:
    return flat[start : start + rows * columns].reshape(rows, columns)


@compiled
def _transposed(matrix: Array) -> Array:
    """A copy, since numba would compile `np.dot` again for each mix of layouts."""
    copy = np.empty((matrix.shape[1], matrix.shape[0]))
    for i in range(len(copy)):
        for j in range(len(matrix)):
            copy[i, j] = matrix[j, i]
    return copy


@compiled
def _blend(running: Array, start: int, new: Array, memory: float) -> None:
    for i in range(new.size):
        running[start + i] += (1 - memory) * (new.flat[i] - running[start + i])


@compiled
def _observe(state: _State, gradient: Array) -> None:
    for rows, columns, start, left, right in state.table:
        G = _matrix(gradient, start, rows, columns)
        transposed = _transposed(G)
        _blend(state.statistics, left, np.dot(G, transposed), _MEMORY)
        _blend(state.statistics, right, np.dot(transposed, G), _MEMORY)


@compiled
def _rotate(table: Indices, lefts: Array, rights: Array, flat: Array) -> Array:
    """L G R for each matrix G, with L and R laid out as the bases are."""
    rotated = np.zeros(len(flat))
    for rows, columns, start, left, right in table:
        L, R = _matrix(lefts, left, rows, rows), _matrix(rights, right, columns, columns)
        _blend(rotated, start, np.dot(np.dot(L, _matrix(flat, start, rows, columns)), R), 0.0)
    return rotated


@compiled
def _direction(state: _State, gradient: Array, unbiased: float, momentum: float, rotating: bool) -> Array:
    mean, step = state.mean, np.zeros(len(gradient))
    for i in range(len(mean)):
        mean[i] += (1 - momentum) * (gradient[i] - mean[i])
    if rotating:
        gradient = _rotate(state.table, state.inverses, state.bases, gradient)
        mean = _rotate(state.table, state.inverses, state.bases, mean)
    for i in range(len(mean)):
        state.square[i] += (1 - _MEMORY) * (gradient[i] * gradient[i] - state.square[i])
        step[i] = unbiased * mean[i] / (np.sqrt(state.square[i]) + 1e-10)
    return _rotate(state.table, state.bases, state.inverses, step) if rotating else step


class Adaptive:
    def __init__(self, kind: str, shapes: Iterable[tuple[int, ...]]) -> None:
        table, size, squares = [], 0, 0
        for rows, columns in shapes:
            table.append((rows, columns, size, squares, squares + rows**2))
            size, squares = size + rows * columns, squares + rows**2 + columns**2
        bases = np.concatenate([np.eye(n).ravel() for entry in table for n in entry[:2]])
        self._state = _State(
            np.array(table, np.int64), bases, bases.copy(), np.zeros(squares), np.zeros(size), np.zeros(size)
        )
        self._rotating, self._momentum = kind == "soap", 0.0 if kind == "rmsprop" else _MOMENTUM
        self._steps = 0

    def direction(self, gradient: Array) -> Array:
        """The step to take against, for a learning rate of 1."""
        self._steps += 1
        if self._rotating:
            _observe(self._state, gradient)
            if self._steps % _REFRESH == 1:
                self._refresh()
        unbiased = (1 - _MEMORY**self._steps) ** 0.5 / (1 - self._momentum**self._steps)
        return _direction(self._state, gradient, unbiased, self._momentum, self._rotating)

    def _refresh(self) -> None:
        """Renews the eigenbases. The second moments follow, as variances do under a rotation."""
        for rows, columns, start, left, right in self._state.table.tolist():
            square = self._state.square[start : start + rows * columns].reshape(rows, columns)
            square[:] = self._turn(left, rows).T @ square @ self._turn(right, columns)

    def _turn(self, place: int, n: int) -> Array:
        """Renews one eigenbasis, and returns the squared cosines between the old one and the new."""
        state = self._state
        basis, inverse, statistics = (
            flat[place : place + n * n].reshape(n, n)
            for flat in (state.bases, state.inverses, state.statistics)
        )
        basis[:] = np.linalg.eigh(statistics)[1]
        cosines = inverse @ basis
        inverse[:] = basis.T
        return cosines * cosines
