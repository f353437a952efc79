"""The circle criterion as a penalty, which holds a Lur'e block to its LMI while it trains."""

import math

import numpy as np

from steadyplant.base.arrays import Array

_LIMIT = 0.95
_WEIGHT = 3.0
_ANGLES = np.r_[0.0, np.geomspace(1e-3, np.pi, 95)]


class CirclePenalty:
    """For M = [[A, B1], [C1, D11]] and K(z) = diag(z I, 2 I) - M, the LMI asks that the neurons' block
    G = 2 [K^-1]_ww - I have no singular value above 1 on the unit circle.

    Each step looks at the two worst frequencies known and at two others, and penalises their excess.
    """

    def __init__(self, states: int, rng: np.random.Generator) -> None:
        self._states, self._rng = states, rng
        self._peaks = np.zeros(len(_ANGLES))

    def gradient(self, entries: Array) -> Array:
        size, n = math.isqrt(len(entries)), self._states
        chosen = np.r_[np.argpartition(self._peaks, -2)[-2:], self._rng.integers(len(_ANGLES), size=2)]
        diagonal = np.where(np.arange(size) < n, np.exp(1j * _ANGLES[chosen, None]), 2.0)
        inverse = np.linalg.inv(diagonal[:, None] * np.eye(size) - entries.reshape(size, size))
        U, s, Vh = np.linalg.svd(2 * inverse[:, n:, n:] - np.eye(size - n))
        self._peaks[chosen] = peaks = np.maximum(s[:, 0], _LIMIT / 2)
        left = np.einsum("fw,fwi->fi", U[:, :, 0].conj(), inverse[:, n:])
        right = np.einsum("fjw,fw->fj", inverse[:, :, n:], Vh[:, 0].conj())
        slope = _WEIGHT * np.maximum(np.log(peaks / _LIMIT), 0.0) / peaks
        return 2 * np.einsum("f,fi,fj->ij", slope, left, right).real.ravel()
