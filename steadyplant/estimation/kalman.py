"""The Kalman filter of an autoregression with a slow bias, compiled.

The state is x[k] = (r[k], r[k-1], ..., r[k-p+1], b[k]), so a step shifts it and costs p^2, not p^3.
"""

import numpy as np
from numba import njit

from steadyplant.base.arrays import Array
from steadyplant.base.compiled import compiled


@compiled
def run(
    row: Array,
    leak: float,
    variances: Array,
    measured: Array,
    drive: Array,
    x: Array,
    P: Array,
    probes: Array,
) -> tuple[Array, Array]:
    """For r[k] = row @ x[k-1] + drive[k] + e, b[k] = leak b[k-1] + w and measured[k] = r[k] + v or NaN.

    `variances` are those of e, w and v. The mean x and covariance P are moved on in place. Returns the
    mean and variance (rows, probes) of probes @ x[k], given the measurements before row k.
    """
    n = len(x)
    means, spreads = np.empty((len(measured), len(probes))), np.empty((len(measured), len(probes)))
    column = np.empty(n)
    for k in range(len(measured)):
        _advance(row, leak, variances, x, P, column)
        x[0] += drive[k]
        for j in range(len(probes)):
            means[k, j] = _dot(probes[j], x)
            spreads[k, j] = 0.0
            for i in range(n):
                if probes[j, i] != 0.0:
                    spreads[k, j] += probes[j, i] * _dot(P[i], probes[j])
        if not np.isnan(measured[k]):
            surprise, weight = measured[k] - x[0], 1.0 / (P[0, 0] + variances[2])
            for i in range(n):
                column[i] = P[0, i]
            for i in range(n):
                x[i] += column[i] * weight * surprise
                for j in range(n):
                    P[i, j] -= column[i] * column[j] * weight
    return means, spreads


@njit(inline="always")
def _advance(row: Array, leak: float, variances: Array, x: Array, P: Array, column: Array) -> None:
    b = len(x) - 1
    for i in range(b + 1):
        column[i] = _dot(P[i], row)
    newest = _dot(row, x)
    for i in range(b - 1, 0, -1):
        x[i] = x[i - 1]
        P[i, b] = P[b, i] = leak * P[i - 1, b]
        for j in range(b - 1, 0, -1):
            P[i, j] = P[i - 1, j - 1]
    for i in range(1, b):
        P[0, i] = P[i, 0] = column[i - 1]
    x[0], x[b] = newest, leak * x[b]
    P[0, 0] = _dot(row, column) + variances[0]
    P[0, b] = P[b, 0] = leak * column[b]
    P[b, b] = leak * leak * P[b, b] + variances[1]


@njit(inline="always")
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
