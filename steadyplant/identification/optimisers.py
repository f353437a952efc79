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
    statistics: Array
    """The running means of G G' and G' G, laid out as the bases are."""
    mean: Array
    square: Array


@compiled
def _matrix(flat: Array, start: int, rows: int, columns: int) -> Array:
    return flat[start : start + rows * columns].reshape(rows, columns)


@compiled
def _rotate(state: _State, flat: Array, back: bool) -> Array:
    """Ql' G Qr for each matrix G, or Ql G Qr' to go back."""
    rotated = np.empty_like(flat)
    for rows, columns, start, left, right in state.table:
        G, out = _matrix(flat, start, rows, columns), _matrix(rotated, start, rows, columns)
        Ql, Qr = _matrix(state.bases, left, rows, rows), _matrix(state.bases, right, columns, columns)
        if back:
            np.dot(np.dot(Ql, G), Qr.T, out)
        else:
            np.dot(np.dot(Ql.T, G), Qr, out)
    return rotated


@compiled
def _blend(running: Array, new: Array, memory: float) -> None:
    for i in range(len(new)):
        running[i] += (1 - memory) * (new[i] - running[i])


@compiled
def _turn(state: _State, place: int, n: int) -> Array:
    """Renews one eigenbasis, and returns the squared cosines between the old one and the new."""
    old, new = _matrix(state.bases, place, n, n), np.linalg.eigh(_matrix(state.statistics, place, n, n))[1]
    cosines = np.dot(old.T, new)
    _blend(state.bases[place:], new.ravel(), 0.0)
    return cosines * cosines


@compiled
def _observe(state: _State, gradient: Array, refresh: bool) -> None:
    for rows, columns, start, left, right in state.table:
        G = _matrix(gradient, start, rows, columns)
        _blend(state.statistics[left:], np.dot(G, G.T).ravel(), _MEMORY)
        _blend(state.statistics[right:], np.dot(G.T, G).ravel(), _MEMORY)
        if refresh:
            # The second moments follow, as variances do under a rotation.
            square = _matrix(state.square, start, rows, columns)
            np.dot(np.dot(_turn(state, left, rows).T, square), _turn(state, right, columns), square)


@compiled
def _direction(state: _State, gradient: Array, steps: int, momentum: float, rotating: bool) -> Array:
    _blend(state.mean, gradient, momentum)
    mean = state.mean
    if rotating:
        _observe(state, gradient, steps % _REFRESH == 1)
        gradient, mean = _rotate(state, gradient, np.bool_(False)), _rotate(state, mean, np.bool_(False))
    _blend(state.square, gradient * gradient, _MEMORY)
    step = np.sqrt(1 - _MEMORY**steps) / (1 - momentum**steps) * mean / (np.sqrt(state.square) + 1e-10)
    return _rotate(state, step, np.bool_(True)) if rotating else step


class Adaptive:
    def __init__(self, kind: str, shapes: Iterable[tuple[int, ...]]) -> None:
        table, size, squares = [], 0, 0
        for rows, columns in shapes:
            table.append((rows, columns, size, squares, squares + rows**2))
            size, squares = size + rows * columns, squares + rows**2 + columns**2
        bases = np.concatenate([np.eye(n).ravel() for entry in table for n in entry[:2]])
        self._state = _State(
            np.array(table, np.int64), bases, np.zeros(squares), np.zeros(size), np.zeros(size)
        )
        self._rotating, self._momentum = kind == "soap", 0.0 if kind == "rmsprop" else _MOMENTUM
        self._steps = 0

    def direction(self, gradient: Array) -> Array:
        """The step to take against, for a learning rate of 1."""
        self._steps += 1
        return _direction(self._state, gradient, self._steps, self._momentum, self._rotating)
