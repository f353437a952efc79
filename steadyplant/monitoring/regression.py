"""The likelihood of a change of the paths, under a noise model that is fitted along with it.

For each output, with x the directions of `Paths` and d = measured - free run - x @ theta,

    d[k] - d[k-1] = a @ (lowpasses of earlier changes of d, of this output and some others, and 1) + e[k]

where k counts the rows in which the output was measured. Only changes of d enter, so a shifted level costs
nothing. Only the past predicts, so e is independent of what a controller has done, and theta has no bias in
closed loop (Ljung, System Identification, 13.5). For that the other outputs are needed too, since one
disturbance often reaches several. Each row is weighed by the size of e around it, so that a spell of larger
disturbances is not mistaken for evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.base.record import Record
from steadyplant.monitoring.paths import Paths

_POLES = 0.0, -0.4, 0.4, 0.7, 0.85, 0.93, 0.97, 0.99
_PARTNERS = 3
"""The other outputs that predict one: those whose residuals move most like its own."""
_SETTLING_IN = 15
"""Measurements that only fill the filters."""
_MOST_STEPS = 12
_RECENT = 50
"""Rows over which the size of e is averaged."""


class Likelihood(NamedTuple):
    """log p = score @ theta - theta @ information @ theta / 2, with theta (ny, nu, 3) flattened."""

    information: Array
    score: Array


@dataclass(frozen=True)
class _Output:
    """One output's measurements. Along the last axis are the residual and then x."""

    rows: Indices
    """(measurements,) counted through all the records."""
    changes: Array
    """(measurements, signals) since the one before, and 0 for the first of a record."""
    lowpasses: Array
    """(measurements, poles, signals) of the changes up to and with each."""
    ready: Indices
    """The measurements that are late enough in their records to count."""


class Regression:
    def __init__(self, paths: Paths, records: Sequence[Record]) -> None:
        self._paths, (ny, nu) = paths, paths.lags.shape
        self.signals = [_signals(paths, record) for record in records]
        """For each record (rows, ny, 1 + 3 nu): the residual, less some constant, and x."""
        self._outputs = [self._output(i) for i in range(ny)]
        moves = np.zeros((sum(map(len, records)), ny))
        for i, output in enumerate(self._outputs):
            moves[output.rows, i] = output.changes[:, 0] / (np.linalg.norm(output.changes[:, 0]) or 1.0)
        alike = np.abs(moves.T @ moves) + 2 * np.eye(ny)
        self._groups = np.argsort(-alike, axis=1, kind="stable")[:, : 1 + _PARTNERS]
        self.theta = np.zeros((ny, 3 * nu))
        self._weights = [np.ones(len(output.ready)) for output in self._outputs]

    def _output(self, i: int) -> _Output:
        parts, first, count = [], 0, 0
        for signals in self.signals:
            rows = np.flatnonzero(np.isfinite(signals[:, i]).all(axis=1))
            changes = np.diff(signals[rows, i], axis=0, prepend=signals[rows[:1], i])
            lowpasses = np.stack([_lowpass(changes, pole) for pole in _POLES], axis=1)
            # Until its dead times are over, an output answers to inputs from before the record.
            ready = np.flatnonzero(rows > self._paths.dead_times[i].max())
            parts.append((first + rows, changes, lowpasses, count + ready[ready > _SETTLING_IN]))
            first, count = first + len(signals), count + len(rows)
        return _Output(*map(np.concatenate, zip(*parts, strict=True)))

    def _predictors(self, i: int, other: int) -> Array:
        """(ready, predictors, signals) that one output, itself or another, gives output i."""
        own, source = self._outputs[i], self._outputs[other]
        rows = own.rows[own.ready]
        if not len(source.rows):
            return np.zeros((len(rows), 0, own.changes.shape[1]))
        latest = np.searchsorted(source.rows, rows)
        earlier = source.lowpasses[np.maximum(latest - 1, 0)] * (latest > 0)[:, None, None]
        if other >= i:
            return earlier
        # The outputs before it in the same row, too: then the e of all outputs are independent.
        latest = np.minimum(latest, len(source.rows) - 1)
        same = source.changes[latest] * (source.rows[latest] == rows)[:, None]
        return np.concatenate([earlier, same[:, None]], axis=1)

    def fit(self, covariance: Array) -> Likelihood:
        """Moves theta to its likeliest value under a prior with this covariance, and linearises there."""
        for done in range(_MOST_STEPS):
            before, likelihood = self.theta, self._step(covariance)
            if done > 1 and np.abs(self.theta - before).max() < 0.01:
                break
        return likelihood

    def _step(self, covariance: Array) -> Likelihood:
        """By Gauss-Newton, with the best a for each theta."""
        ny, n = self.theta.shape
        J, b = np.zeros((ny * n, ny * n)), np.zeros(ny * n)
        for i, group in enumerate(self._groups):
            places = (n * group[:, None] + np.arange(n)).ravel()
            if (linearised := self._linearised(i, group)) is not None:
                slopes, errors = linearised
                J[np.ix_(places, places)] += slopes.T @ slopes
                b[places] += slopes.T @ (errors + slopes @ self.theta.ravel()[places])
        self.theta = np.linalg.solve(covariance @ J + np.eye(len(J)), covariance @ b).reshape(ny, n)
        return Likelihood(J, b)

    def _linearised(self, i: int, group: Indices) -> tuple[Array, Array] | None:
        """The slopes of -e by the group's theta that no a can match, and e, both in deviations of e."""
        output, mixes = self._outputs[i], np.c_[np.ones(len(group)), -self.theta[group]]
        sources, changes = [self._predictors(i, other) for other in group], output.changes[output.ready]
        disturbances = [source @ mix for source, mix in zip(sources, mixes, strict=True)]
        X = np.column_stack([*disturbances, np.ones(len(changes))])
        if len(X) < 2 * X.shape[1]:
            return None
        target, least = changes @ mixes[0], 1e-4 * self._paths.strongest[i, 0] * self._paths.reach[0]
        errors = target - X @ _fitted(X, target[:, None], self._weights[i])[:, 0]
        self._weights[i] = weights = 1 / np.sqrt(_local_variances(errors) + least**2 + 1e-200)
        a = _fitted(X, target[:, None], weights)[:, 0]
        ends = np.cumsum([source.shape[1] for source in sources])
        slopes = [-part @ source[..., 1:] for source, part in zip(sources, np.split(a, ends), strict=False)]
        slopes[0] += changes[:, 1:]
        table = np.column_stack([*slopes, target])
        table = weights[:, None] * (table - X @ _fitted(X, table, weights))
        # The weights already make e about 1. Less than that is a log with no noise to speak of.
        table *= np.sqrt((len(X) - X.shape[1]) / max(table[:, -1] @ table[:, -1], len(X)))
        return table[:, :-1], table[:, -1]


def _signals(paths: Paths, record: Record) -> Array:
    changes = paths.simulator.run(record.inputs, paths.rest(record.inputs[0])).outputs
    signals = changes.reshape(len(record), record.outputs.shape[1], -1).cumsum(axis=0)
    signals[..., 0] = record.outputs - signals[..., 0]
    # Where the model diverges, it has nothing to say.
    return np.where(np.abs(signals) < 1e100, signals, np.nan)


def _lowpass(x: Array, pole: float) -> Array:
    """y[k] = pole y[k-1] + x[k] along the first axis, by doubling."""
    y, reach = x.copy(), 1
    while reach < len(y) and abs(pole) > 1e-9:
        y[reach:] += pole * y[:-reach]
        reach, pole = 2 * reach, pole**2
    return y


def _local_variances(errors: Array) -> Array:
    """As for a Student's t with four degrees of freedom, whose scale follows the rows before."""
    squares, pole = errors**2, 1 - 1 / _RECENT
    recent = _lowpass(np.r_[squares[:_RECENT].mean(), (1 - pole) * squares[:-1]], pole)
    return 0.8 * recent + 0.2 * squares


def _fitted(X: Array, targets: Array, weights: Array) -> Array:
    weighted = X * (weights / weights.max())[:, None] ** 2
    gram = weighted.T @ X
    return np.linalg.solve(gram + np.diag(1e-9 * np.diag(gram) + 1e-200), weighted.T @ targets)
