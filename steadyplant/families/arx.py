"""Least-squares ARX models: the first look at a log, and where several families start from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.families.shrinkage import shrunk_least_squares
from steadyplant.stability.search import spectral_radius

_MOST_ENTRIES = 4_000_000
"""Of a matrix of regressors. A longer log is thinned."""


def bridged(outputs: Array) -> Array:
    """Outputs joined by straight lines across their usual gaps, but not across a long one."""
    filled = outputs.copy()
    for column in filled.T:
        rows = np.flatnonzero(np.isfinite(column))
        if 1 < len(rows) < len(column):
            between = np.arange(rows[0], rows[-1])
            gaps = np.diff(rows)
            short = between[np.repeat(gaps <= 2 * np.median(gaps) + 2, gaps)]
            column[short] = np.interp(short, rows, column[rows])
    return filled


def regression(records: Sequence[Record], output_lags: int, input_lags: int) -> tuple[Array, Array, Array]:
    """The complete rows k: y[k] (n, ny), y[k-1..] (n, output_lags, ny) and u[k..] (n, input_lags + 1, nu)."""
    nu, ny = records[0].inputs.shape[1], records[0].outputs.shape[1]
    width = output_lags * ny + (input_lags + 1) * nu
    stride = 1 + sum(map(len, records)) * width // max(_MOST_ENTRIES, 20 * width**2)
    ys, us = [np.empty((0, output_lags + 1, ny))], [np.empty((0, input_lags + 1, nu))]
    for record in records:
        if len(record) > output_lags:
            # Inputs are taken to have rested before the record, so that long lags cost no rows.
            inputs = np.pad(record.inputs, ((input_lags, 0), (0, 0)), mode="edge")
            y = sliding_window_view(bridged(record.outputs), output_lags + 1, axis=0)[::stride]
            u = sliding_window_view(inputs, input_lags + 1, axis=0)[output_lags::stride]
            complete = np.isfinite(y).all(axis=(1, 2))
            ys.append(y[complete].transpose(0, 2, 1)[:, ::-1])
            us.append(u[complete].transpose(0, 2, 1)[:, ::-1])
    y = np.concatenate(ys)
    return y[:, 0], y[:, 1:], np.concatenate(us)


def side_by_side(*blocks: Array) -> Array:
    """Blocks of shape (n, ...) as one matrix, with a last column of ones."""
    return np.column_stack(
        [*(block.reshape(len(block), np.prod(block.shape[1:])) for block in blocks), np.ones(len(blocks[0]))]
    )


def least_squares(X: Array, y: Array, ridge: float = 1e-9) -> Array:
    """Minimises mean |X w - y|^2 + ridge |w|^2."""
    return np.linalg.solve(X.T @ X + ridge * max(len(X), 1) * np.eye(X.shape[1]), X.T @ y)


@dataclass(frozen=True)
class Arx:
    """y[k] = sum_i a[i] y[k-1-i] + sum_i b[i] u[k-i] + c, with a (lags, ny, ny) and b (lags + 1, ny, nu)."""

    a: Array
    b: Array
    c: Array

    @classmethod
    def fit(cls, records: Sequence[Record], lags: int, feedthrough: bool) -> "Arx":
        y, past, u = regression(records, lags, lags)
        ny, nu = y.shape[1], u.shape[2]
        X = side_by_side(past, u if feedthrough else u * (np.arange(lags + 1) > 0)[:, None])
        (y_lag, y_signal), (u_lag, u_signal) = (
            np.divmod(np.arange(lags * ny), ny),
            np.divmod(np.arange((lags + 1) * nu), nu),
        )
        w = shrunk_least_squares(X, y, np.r_[y_signal, ny + u_signal], np.r_[y_lag, u_lag])
        a, b = w[: lags * ny].reshape(lags, ny, ny), w[lags * ny : -1].reshape(lags + 1, nu, ny)
        return cls(a.transpose(0, 2, 1), b.transpose(0, 2, 1), w[-1])

    def state_space(self) -> tuple[Array, Array, Array, Array]:
        """A, B, C, D in observer form, without the constant."""
        lags, ny, _ = self.a.shape
        A = np.eye(lags * ny, k=ny)
        A[:, :ny] = np.vstack(list(self.a))
        return A, np.vstack(list(self.b[1:] + self.a @ self.b[0])), np.eye(ny, lags * ny), self.b[0]

    def stable(self, radius: float) -> "Arx":
        """With every pole drawn in by one factor, if any lies beyond the radius."""
        factor = radius / max(spectral_radius(self.state_space()[0]), radius)
        return Arx(self.a * factor ** np.arange(1, len(self.a) + 1)[:, None, None], self.b, self.c)
