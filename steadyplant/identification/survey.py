"""A first look at the log by least squares: dead times, feedthrough and time scales."""

from collections.abc import Sequence

import numpy as np

from steadyplant.analysis.split import Fold, measured_rows
from steadyplant.base.arrays import Array, Indices
from steadyplant.base.record import Record
from steadyplant.families.arx import least_squares, regression, side_by_side
from steadyplant.families.recipe import Survey

_LONGEST_DEAD_TIME = 200
_FORGOTTEN = 0.02
"""The share of an impulse response that lies beyond the plant's memory."""


def _output_lags(records: Sequence[Record]) -> int:
    nu, ny = records[0].inputs.shape[1], records[0].outputs.shape[1]
    return int(np.clip(min(measured_rows(records) // (20 * (nu + ny)), max(map(len, records)) // 4), 1, 10))


def dead_times(records: Sequence[Record]) -> Indices:
    """Per input, the first lag at which it has any effect, or 0 if that is unclear.

    In a long ARX model, z_i^2 is what the residual would grow by, in variances, if lag i were dropped
    after the lags before it. Lags are dropped for as long as that is no more than chance.
    """
    nu, ny, lags = records[0].inputs.shape[1], records[0].outputs.shape[1], _output_lags(records)
    longest = min(
        _LONGEST_DEAD_TIME, measured_rows(records) // (8 * nu), max(map(len, records)) // 4, 600 // nu
    )
    y, past, u = regression(records, lags, longest)
    X = side_by_side(u, past)
    found = np.zeros(nu, int)
    if len(X) < 2 * X.shape[1]:
        return found
    covariance = np.linalg.inv(X.T @ X + 1e-9 * len(X) * np.eye(X.shape[1]))
    w = covariance @ (X.T @ y)
    variance = ((y - X @ w) ** 2).sum(axis=0) / (len(X) - X.shape[1]) + 1e-12
    for j in range(nu):
        own = j + nu * np.arange(longest + 1)
        values, vectors = np.linalg.eigh(covariance[np.ix_(own, own)])
        root = np.linalg.qr((vectors * np.sqrt(np.maximum(values, 1e-12 * values[-1]))).T).R.T
        z2 = (np.linalg.solve(root, w[own]) ** 2 / variance).sum(axis=1)
        saved = np.r_[0.0, np.cumsum(ny + 2.5 * np.sqrt(2 * ny) - z2)]
        # It climbs again over the empty lags after the response, so look no further than its first fall.
        fallen = np.flatnonzero(saved < np.maximum.accumulate(saved) - 25 - 5 * ny)
        found[j] = np.argmax(saved[: fallen[0] if len(fallen) else None])
    # An input that has no effect at all has no dead time either.
    return np.where(found < 0.9 * longest, found, 0)


def has_feedthrough(folds: Sequence[Fold]) -> bool:
    """Whether a row's own inputs help to predict it, on validation data, by more than chance."""
    gains = []
    for fold in folds:
        lags = _output_lags(fold.training)
        y, past, u = regression(fold.training, lags, lags)
        held_y, held_past, held_u = regression([stretch.scored for stretch in fold.validation], lags, lags)
        squares = [
            (
                side_by_side(held_past, held_u[:, first:])
                @ least_squares(side_by_side(past, u[:, first:]), y)
                - held_y
            )
            ** 2
            for first in (1, 0)
        ]
        gains.append(
            ((squares[0] - squares[1]) / (squares[0].sum(axis=0) + 1e-12 * len(held_y)) * len(held_y)).sum(
                axis=1
            )
        )
    gain = np.concatenate(gains)
    return len(gain) > 10 and bool(gain.mean() > max(2 * gain.std() / np.sqrt(len(gain)), 1e-3))


def survey(records: Sequence[Record], A: Array, B: Array, C: Array) -> Survey:
    """What a stable, balanced linear model x+ = A x + B u, y = C x says of the plant's time scales."""
    steps = min(max(map(len, records)), 5000)
    response, X = np.empty((steps, len(C))), B
    for k in range(steps):
        response[k], X = np.abs(C @ X).sum(axis=1), A @ X
    tails = np.cumsum(response[::-1], axis=0)[::-1]
    memory = int((tails > _FORGOTTEN * tails[0]).any(axis=1).sum())
    # The first states of a balanced model are those that matter. The others' poles mostly fit noise.
    poles = np.linalg.eigvals(A[: 2 + len(C), : 2 + len(C)]).astype(complex)
    poles = poles[(poles.imag >= 0) & (poles.real > -0.5)]
    extent = max(float(np.nan_to_num(np.abs(record.outputs)).max()) for record in records)
    return Survey(measured_rows(records), max(memory, 8), poles[np.argsort(-np.abs(poles))], extent)
