"""The likelihood of a change of the paths, under a noise model that is fitted along with it.

For each output, with x the directions of `Paths` and d = measured - free run - x @ theta,

    d[k] - d[k-1] = a @ (lowpasses of earlier changes of d, of this output and the others, and 1) + e[k]

where k counts the rows in which the output was measured. Only changes of d enter, so a shifted level costs
nothing. Only the past predicts, so e is independent of what a controller has done, and theta has no bias in
closed loop (Ljung, System Identification, 13.5). Each row is weighed by the size of e around it, so a spell
of larger disturbances is not mistaken for evidence.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.compiled import compiled
from steadyplant.monitoring.paths import Paths

_POLES = np.array([0.0, 0.7, 0.93, -0.4, 0.4, 0.85, 0.97, 0.99])
_SHARED_POLES = 3
"""The first few also serve to predict the other outputs, since one disturbance often reaches several."""
_LAST, _COUNT, _VARIANCE = range(3)
_SETTLING_IN = 15
"""Measurements that only fill the filters."""
_ROWS_AT_ONCE = 1000


class Filters(NamedTuple):
    """What carries over from one row to the next. Signal 0 is the residual, and the others are x."""

    model: Array
    """The state of `Paths.simulator`."""
    age: Array
    """(1,) rows since the start."""
    scalars: Array
    """(ny, 3) the last measurement, how many there have been, and the recent variance of e."""
    pending: Array
    """(ny, signals) changes since the last measurement."""
    lowpasses: Array
    """(ny, signals, poles)."""


class Likelihood(NamedTuple):
    """log p = score @ theta - theta @ information @ theta / 2, for each output, whatever its noise."""

    information: Array
    """(ny, 3 nu, 3 nu)."""
    score: Array


@dataclass(frozen=True)
class Regression:
    """An estimate (ny, columns) is theta and then a. A Gram matrix has two more: the target, and a count."""

    paths: Paths

    @property
    def _sizes(self) -> tuple[int, int, int]:
        ny, nu = self.paths.lags.shape
        return ny, 3 * nu, 3 * nu + len(_POLES) + _SHARED_POLES * (ny - 1) + 1

    def blank(self) -> tuple[Array, Array]:
        """An estimate and the Gram matrices of no rows."""
        ny, _, columns = self._sizes
        return np.zeros((ny, columns)), np.zeros((ny, columns + 2, columns + 2))

    def start(self, state: Array) -> Filters:
        ny, directions, _ = self._sizes
        signals = ny, 1 + directions
        return Filters(
            state, np.zeros(1), np.zeros((ny, 3)), np.zeros(signals), np.zeros((*signals, len(_POLES)))
        )

    def gram(self, inputs: Array, outputs: Array, estimate: Array, filters: Filters) -> Array:
        """Of these rows, linearised at the estimate. The filters are moved on in place."""
        gram, simulator = self.blank()[1], self.paths.simulator
        # Until then the outputs answer to inputs from before the start.
        unknown = self.paths.dead_times.max(axis=1).astype(float)
        least = (1e-4 * (self.paths.strongest * self.paths.reach)[:, 0]) ** 2 + 1e-100
        for first in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            changes, filters.model[:] = simulator.run(inputs[rows], filters.model)
            table = np.zeros((len(gram), len(changes), gram.shape[1]))
            changes, measured = (
                changes.reshape(-1, *filters.pending.shape),
                np.array(outputs[rows], order="C"),
            )
            _fill(table, changes, measured, estimate, unknown, least, *filters[1:])
            gram += table.transpose(0, 2, 1) @ table
        return gram

    def solve(self, gram: Array, spread: float) -> tuple[Array, Likelihood]:
        """The likeliest estimate if theta has this deviation beforehand, and the likelihood of theta."""
        _, n, columns = self._sizes
        noise, rest = slice(n, columns), np.r_[:n, columns]
        G = gram[:, noise, noise]
        G = G + np.eye(G.shape[1]) * (1e-7 * G + 1e-100)
        explained = np.linalg.solve(G, gram[:, noise][:, :, rest])
        left = gram[:, rest][:, :, rest] - gram[:, rest, noise] @ explained
        J, b = left[:, :n, :n], left[:, :n, n]
        theta = np.linalg.solve(J + np.eye(n) / spread**2, b[..., None])
        a = explained[..., n] - (explained[..., :n] @ theta)[..., 0]
        squares = left[:, n, n] + (theta * (J @ theta - 2 * b[..., None])).sum(axis=(1, 2))
        spare = np.maximum(gram[:, -1, -1] - columns, 0.0)
        # The weights already make e about 1. Less than that means rows with no noise to speak of.
        precision = spare / np.maximum(squares, np.maximum(gram[:, -1, -1], 1.0))
        return np.hstack([theta[..., 0], a]), Likelihood(J * precision[:, None, None], b * precision[:, None])


@compiled
def _fill(
    table: Array,
    changes: Array,
    measured: Array,
    estimate: Array,
    unknown: Array,
    least: Array,
    age: Array,
    scalars: Array,
    pending: Array,
    lowpasses: Array,
) -> None:
    """Writes the weighed rows (ny, rows, columns + 2) of the Gauss-Newton regression."""
    ny, signals, poles = lowpasses.shape
    n, columns = signals - 1, estimate.shape[1]
    disturbance = np.empty((ny, poles))
    for k in range(len(changes)):
        for i in range(ny):
            pending[i, 0] -= changes[k, i, 0]
            for s in range(n):
                pending[i, 1 + s] += changes[k, i, 1 + s]
            for p in range(poles):
                disturbance[i, p] = lowpasses[i, 0, p]
                for s in range(n):
                    disturbance[i, p] -= estimate[i, s] * lowpasses[i, 1 + s, p]
        for i in range(ny):
            if np.isnan(measured[k, i]):
                continue
            pending[i, 0] += measured[k, i] - scalars[i, _LAST]
            row, count = table[i, k], scalars[i, _COUNT]
            if count > 0:
                row[columns] = pending[i, 0]
                for s in range(n):
                    predicted = 0.0
                    for p in range(poles):
                        predicted += estimate[i, n + p] * lowpasses[i, 1 + s, p]
                    row[s] = pending[i, 1 + s] - predicted
                    row[columns] -= estimate[i, s] * predicted
                for p in range(poles):
                    row[n + p] = disturbance[i, p]
                for other in range(ny - 1):
                    for p in range(_SHARED_POLES):
                        row[n + poles + _SHARED_POLES * other + p] = disturbance[other + (other >= i), p]
                row[columns - 1] = 1.0
                error = row[columns]
                for c in range(columns):
                    error -= estimate[i, c] * row[c]
                # A Student's t with four degrees of freedom, whose scale follows the last fifty rows.
                variance = 0.8 * scalars[i, _VARIANCE] + 0.2 * error**2 + least[i]
                scalars[i, _VARIANCE] += (error**2 - scalars[i, _VARIANCE]) / min(count, 50.0)
                ready = count > _SETTLING_IN and age[0] > unknown[i]
                for c in range(columns + 1):
                    row[c] *= ready / np.sqrt(variance)
                row[columns + 1] = ready
            for s in range(signals):
                for p in range(poles):
                    lowpasses[i, s, p] = _POLES[p] * lowpasses[i, s, p] + (count > 0) * pending[i, s]
                pending[i, s] = 0.0
            scalars[i, _LAST], scalars[i, _COUNT] = measured[k, i], count + 1
        age[0] += 1
