"""The noise model under which models are fitted, and the Kalman filter that whitens errors by it.

    colour[k] = a[0] colour[k-1] + a[1] colour[k-2] + drift[k-1] + e[k]
    drift[k]  = LEAK drift[k-1] + w[k]
    error[k]  = colour[k] + transient[k] + v[k],    or for a level the sum of colour up to k in its place

The transient is two decaying modes from an unknown start, since a record need not begin at rest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.base.compiled import compiled
from steadyplant.estimation.disturbance import LEAK, Disturbance, bias_steps

_UNKNOWN_LEVEL = 4.0
"""The variance of a level at the start of a record."""
_ALMOST_ONE = 1 - 1e-6


@dataclass(frozen=True)
class NoiseModel:
    """Of one normalised output."""

    parameters: Array
    """The logarithms of the deviations of v, of what e and w each cause in colour, and of the transient's
    modes; then the inverse tanh of colour's two partial autocorrelations."""
    integrating: bool
    settling: float
    """The time constant of the transient's slower mode, in samples."""

    @cached_property
    def _stationary(self) -> tuple[Array, Array, Array]:
        """a; the variances of e, w and v; and the covariance of (colour[k], colour[k-1], drift[k])."""
        (white, colour, drift), (r1, r2) = np.exp(2 * self.parameters[:3]), np.tanh(self.parameters[4:])
        a = np.array([r1 * (1 - r2), r2])
        # Yule-Walker, for a drift of unit variance: its covariances with colour, and then colour's own.
        cross = LEAK / (1 - a[0] * LEAK - a[1] * LEAK**2)
        first = cross / (1 - r2)
        variance = (cross / LEAK + a[0] * (1 + r2) * first + r2 * LEAK * cross) / ((1 - r1**2) * (1 - r2**2))
        driven = np.array([[variance, r1 * variance + first, cross], [0, variance, LEAK * cross], [0, 0, 1]])
        P = (driven + np.triu(driven, 1).T) * drift / variance
        P[:2, :2] += colour * np.array([[1, r1], [r1, 1]])
        return a, np.array([colour * (1 - r1**2) * (1 - r2**2), P[2, 2] * (1 - LEAK**2), white]), P

    def disturbance(self, rows: int | None = None) -> Disturbance:
        """The same once the transient has died away, as predictors and controllers use it.

        Given the log's `rows`, with at least the drift that a log so short could hide, so that a forecast
        follows a plant that shifts.
        """
        a, (e, w, v), _ = self._stationary
        if rows:
            variance = np.exp(2 * self.parameters[1]) + v * (not self.integrating)
            w = max(w, max(1 / (rows * (1 - LEAK**2)), 1) * bias_steps(a, variance))
        a = -np.convolve(np.r_[1, -a], [1, -_ALMOST_ONE])[1:] if self.integrating else a
        return Disturbance(a, np.array([e, w, v]))

    def whitening(self, starts: Mask, measured: Mask) -> "Whitening":
        """For rows (n,) of which `starts` marks each record's first."""
        a, variances, stationary = self._stationary
        transient = np.exp(2 * self.parameters[3])
        P = np.diag([0, 0, 0, _UNKNOWN_LEVEL * self.integrating, transient, transient])
        P[:3, :3] = stationary
        steps = np.array([*a, self.integrating, np.exp(-1 / self.settling), np.exp(-5 / self.settling)])
        return Whitening(steps, starts, _gains(steps, variances, P, starts, measured))


@dataclass(frozen=True)
class Whitening:
    """The linear map W from errors to innovations of unit variance, which are 0 where nothing is measured."""

    steps: Array
    starts: Mask
    gains: Array
    """(rows, 7) the Kalman gain, and 1 over the innovation's deviation."""

    def __call__(self, columns: Array) -> Array:
        """Of columns (rows, n), or of one (rows,)."""
        table = np.ascontiguousarray(columns.reshape(len(columns), -1))
        return _whiten(self.steps, self.gains, self.starts, table).reshape(columns.shape)

    def transposed(self, innovations: Array) -> Array:
        """W' times (rows,). Of whitened errors, that is each one's surprise given all the other rows."""
        return _transposed(self.steps, self.gains, self.starts, np.ascontiguousarray(innovations))

    @property
    def log_determinant(self) -> float:
        """Half that of the errors' covariance."""
        return float(-np.log(self.gains[self.gains[:, 6] > 0, 6]).sum())


# The state is (colour[k], colour[k-1], drift, level, slow mode, fast mode), and `steps` is (a[0], a[1],
# 1 for a level or else 0, the two modes' poles).


@compiled
def _gains(steps: Array, variances: Array, first: Array, starts: Mask, measured: Mask) -> Array:
    a0, a1, level, slow, fast = steps[0], steps[1], steps[2], steps[3], steps[4]
    gains, P, M = np.zeros((len(starts), 7)), np.empty((6, 6)), np.empty((6, 6))
    for k in range(len(starts)):
        if starts[k]:
            for i in range(6):
                for j in range(6):
                    P[i, j] = first[i, j]
        if measured[k]:
            for i in range(6):
                M[0, i] = (1 - level) * P[0, i] + level * P[3, i] + P[4, i] + P[5, i]
            weight = 1 / ((1 - level) * M[0, 0] + level * M[0, 3] + M[0, 4] + M[0, 5] + variances[2])
            gains[k, 6] = np.sqrt(weight)
            for i in range(6):
                gains[k, i] = M[0, i] * weight
                for j in range(6):
                    P[i, j] -= M[0, i] * M[0, j] * weight
        for _ in range(2):
            for j in range(6):
                colour = a0 * P[0, j] + a1 * P[1, j] + P[2, j]
                M[j, 0], M[j, 1], M[j, 2], M[j, 3] = colour, P[0, j], LEAK * P[2, j], P[3, j] + level * colour
                # The modes die away, and arithmetic on denormal numbers is slow.
                M[j, 4], M[j, 5] = slow * P[4, j] + 1e-100, fast * P[5, j] + 1e-100
            P, M = M, P
        P[0, 0] += variances[0]
        P[2, 2] += variances[1]
        P[0, 3] += level * variances[0]
        P[3, 0] += level * variances[0]
        P[3, 3] += level * variances[0]
    return gains


@compiled(fastmath=True)
def _whiten(steps: Array, gains: Array, starts: Mask, columns: Array) -> Array:
    a0, a1, level, slow, fast = steps[0], steps[1], steps[2], steps[3], steps[4]
    rows, n = columns.shape
    out = np.empty((rows, n))
    x0, x1, x2, x3, x4, x5 = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n)
    for k in range(rows):
        if starts[k]:
            for j in range(n):
                x0[j] = x1[j] = x2[j] = x3[j] = x4[j] = x5[j] = 0.0
        g0, g1, g2, g3, g4, g5, weight = (
            gains[k, 0], gains[k, 1], gains[k, 2], gains[k, 3], gains[k, 4], gains[k, 5], gains[k, 6]
        )  # fmt: skip
        for j in range(n):
            surprise = columns[k, j] - ((1 - level) * x0[j] + level * x3[j] + x4[j] + x5[j]) + 1e-100
            out[k, j] = weight * surprise
            now, drift = x0[j] + g0 * surprise, x2[j] + g2 * surprise
            colour = a0 * now + a1 * (x1[j] + g1 * surprise) + drift
            x0[j], x1[j], x2[j], x3[j] = colour, now, LEAK * drift, x3[j] + g3 * surprise + level * colour
            x4[j], x5[j] = slow * (x4[j] + g4 * surprise), fast * (x5[j] + g5 * surprise)
    return out


@compiled
def _transposed(steps: Array, gains: Array, starts: Mask, innovations: Array) -> Array:
    a0, a1, level, slow, fast = steps[0], steps[1], steps[2], steps[3], steps[4]
    out = np.empty(len(starts))
    m0 = m1 = m2 = m3 = m4 = m5 = 0.0
    for k in range(len(starts) - 1, -1, -1):
        colour, g = m0 + level * m3, gains[k]
        m0, m1, m2, m4, m5 = a0 * colour + m1, a1 * colour, colour + LEAK * m2, slow * m4, fast * m5
        out[k] = s = (
            g[6] * innovations[k] + g[0] * m0 + g[1] * m1 + g[2] * m2 + g[3] * m3 + g[4] * m4 + g[5] * m5
        )
        m0, m3, m4, m5 = m0 - (1 - level) * s, m3 - level * s, m4 - s, m5 - s
        if starts[k]:
            m0 = m1 = m2 = m3 = m4 = m5 = 0.0
    return out
