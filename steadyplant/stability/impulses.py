"""Impulse responses of stable linear systems, with a bound on all that rounding and truncation lose.

It needs no witness. The powers are computed in any way, and what counts is their residual.
Every function takes a stack of systems as readily as one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.stability.rounding import EPS, FLOOR, SLACK, Unproved, up

_MOST_ENTRIES = 2**23
"""Of one table of powers. Past it the response is cut short, and its error grows."""
_MOST_STEPS = 2**17


@dataclass(frozen=True)
class Inexact:
    """An array whose true entries are within `error` of `value`."""

    value: Array
    error: Array

    @classmethod
    def exact(cls, value: Array) -> "Inexact":
        return cls(value, np.zeros(value.shape))

    def __getitem__(self, key: Any) -> "Inexact":
        return Inexact(self.value[key], self.error[key])

    def __add__(self, other: "Inexact") -> "Inexact":
        return Inexact(self.value + other.value, self.error + other.error + SLACK * (self.size + other.size))

    def __mul__(self, other: "Inexact") -> "Inexact":
        """Entry by entry."""
        error = self.error * other.size + self.size * other.error + SLACK * self.size * other.size
        return Inexact(self.value * other.value, error + FLOOR)

    @property
    def size(self) -> Array:
        return up(np.abs(self.value) + self.error)

    @property
    def slack(self) -> Array:
        """|x @ true - fl(x @ value)| <= |x| @ slack."""
        return self.error + (self.value.shape[-2] + 2) * EPS * np.abs(self.value)


@dataclass(frozen=True)
class Impulses:
    """An impulse response `steps` (K, ...), whose distance from the true one, summed over all time, is at
    most `error`. The true one does not end at K."""

    steps: Array
    error: Array

    def __getitem__(self, key: Any) -> "Impulses":
        return Impulses(self.steps[:, *key], self.error[key])

    @property
    def _rounding(self) -> Array:
        """Of a sum over time, or of a Fourier transform."""
        return (SLACK + len(self.steps) * EPS) * np.abs(self.steps).sum(axis=0)

    @property
    def peak_gain(self) -> Array:
        return up(np.abs(self.steps).sum(axis=0) + self._rounding + self.error)

    @property
    def tails(self) -> Array:
        """(K + 1, ...): bounds on the sum of the absolute response from each step on."""
        later = np.cumsum(np.abs(self.steps[::-1]), axis=0)[::-1]
        return up(1.000000001 * np.concatenate([later, np.zeros_like(later[:1])]) + self.error)

    @property
    def steady_gain(self) -> Inexact:
        return Inexact(self.steps.sum(axis=0), up(self._rounding + self.error))

    @property
    def l2_gain(self) -> Array:
        """The peak of the frequency response. A polynomial of degree K on the unit circle exceeds its
        largest value at N evenly spaced points by at most the factor 1 / cos(pi K / 2 N)."""
        points = 8 * len(self.steps)
        paths = self.steps.reshape(len(self.steps), -1).T
        # A response of one sign peaks at rest.
        peaks = np.array(
            [
                np.abs(np.fft.rfft(h, points)).max() if h.min() < 0 < h.max() else np.inf
                for h in np.ascontiguousarray(paths)
            ]
        ).reshape(self.error.shape)
        return np.minimum(up((peaks + self._rounding) / np.cos(np.pi / 16) + self.error), self.peak_gain)


def impulses(A: Inexact, B: Inexact, C: Inexact, D: Inexact) -> Impulses:
    """D, C B, C A B, ... Raises Unproved unless A is shown to be stable."""
    Z, residual = _powers(C.value, A, until=1e-7)
    missed = (residual + C.error) @ sum_of_powers(A)
    error = missed @ B.size + np.abs(Z).sum(axis=0) @ B.slack + D.error
    steps = np.concatenate([D.value[None], Z @ B.value])
    # Rounding differs between machines. This is far larger, so that their figures agree.
    sums = np.abs(steps).sum(axis=0)
    common = 1e-5 * np.sqrt(sums.max(axis=-1, keepdims=True) * sums.max(axis=-2, keepdims=True))
    return Impulses(steps, 1.001 * error + common + FLOOR)


def sum_of_powers(A: Inexact) -> Array:
    """S >= |I| + |A| + |A^2| + ... Any part of that sum obeys S <= T + R S, where T is the sum of the
    computed powers and R their residual. So the sum is finite if every row of R adds up to less than 1."""
    Z, R = _powers(np.broadcast_to(np.eye(A.value.shape[-1]), A.value.shape), A, until=0.05)
    T, rows = 1.001 * np.abs(Z).sum(axis=0), R.sum(axis=-1, keepdims=True)
    largest = rows.max(axis=-2, keepdims=True, initial=0.0)
    if not (largest < 0.99).all():
        raise Unproved
    return 1.001 * (T + rows * T.max(axis=-2, keepdims=True, initial=0.0) / (1 - largest))


def _powers(first: Array, A: Inexact, until: float) -> tuple[Array, Array]:
    """Z[k], about first @ A^k, until A^k is that small; and R >= sum_k |Z[k] A - Z[k+1]|, with Z[K] = 0.

    Then sum_k |first @ A^k - Z[k]| <= R (|I| + |A| + |A^2| + ...), over all k.
    """
    Z, power = first[None], A.value
    while np.abs(power).sum(axis=-1).max(initial=0.0) > until:
        if 2 * Z.size > _MOST_ENTRIES or len(Z) >= _MOST_STEPS:
            break
        Z, power = np.concatenate([Z, Z @ power]), power @ power
    residual = Z @ A.value
    residual[:-1] -= Z[1:]
    return Z, 1.001 * (np.abs(residual).sum(axis=0) + np.abs(Z).sum(axis=0) @ A.slack) + FLOOR
