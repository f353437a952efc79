"""What a model's free run leaves of one output, as a process that can itself be predicted.

    y[k] = free run + r[k] + v[k]
    r[k] = sum_i a[i] r[k-1-i] + sum_i c[i] @ (s[k-i] - s[k-i-1]) + c[-1] @ s[k] + b[k-1] + e[k]

s holds the inputs and the free run. Their changes mend the model's transients, and leave its steady-state
gains as they are. With their levels too, the sum can be any ARX predictor. b is a slow bias, which lets a
forecast follow a plant that has shifted since training. All signals are normalised.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from steadyplant.base.arrays import Array, Indices
from steadyplant.estimation import kalman

MAX_LAGS = 12

LEAK = 0.9995
_BIAS_SHARE = 0.5
"""The variance that the bias adds in the long run, as a share of the residual's own."""
_SLOWEST_POLE = 0.999
_DRIVE_SIZE = 0.3
"""The deviation that a coefficient in c is expected to have."""
_LEAST_VARIANCE = 1e-12


class Order(NamedTuple):
    lags: int
    driven: bool = False
    """By the changes of s."""
    levels: bool = False
    """And by its levels."""


@dataclass(frozen=True)
class Trace:
    """An unbroken stretch of one output."""

    residual: Array
    """(rows,) measured less simulated, NaN where not measured."""
    signals: Array
    """s (rows, nu + 1), or (rows, 0) if they are not known."""

    @classmethod
    def of(cls, residual: Array) -> "Trace":
        return cls(residual, np.empty((len(residual), 0)))


class Belief(NamedTuple):
    """Of the last few r, newest first, and then b."""

    mean: Array
    covariance: Array


class Forecast(NamedTuple):
    """Of measurements of the residual."""

    mean: Array
    variance: Array


@dataclass(frozen=True)
class Disturbance:
    a: Array
    variances: Array
    """Of e, of the steps of b, and of v."""
    c: Array = field(default_factory=lambda: np.empty((0, 0)))
    """(lags + 1, nu + 1), or empty."""

    @classmethod
    def unknown(cls) -> "Disturbance":
        """For a model with no data: a random walk, which takes up about a third of each new error."""
        return cls(np.array([0.99999]), np.array([0.15, 0.0, 1.0]))

    @classmethod
    def fit(cls, traces: Sequence[Trace], order: Order) -> "Disturbance":
        """By least squares. An output that is seldom measured in adjacent rows gets a first-order model."""
        residuals = np.concatenate([trace.residual for trace in traces])
        residuals = residuals[np.isfinite(residuals)]
        variance = max(float(np.mean(residuals**2)), _LEAST_VARIANCE) if len(residuals) else 1.0
        table = np.concatenate([_regression(trace, order) for trace in traces])
        r, X = table[:, 0], table[:, 1:]
        if len(r) < max(4 * X.shape[1], len(residuals) / 4):
            return _first_order(traces, variance)
        gram, moments = X.T @ X, X.T @ r
        ridge = np.full(len(gram), 1e-10 * len(r) * variance)
        noise = variance
        # The first pass gives the size of the noise, against which the second weighs the prior on c.
        for _ in range(2 if order.driven else 1):
            ridge[order.lags :] = noise / _DRIVE_SIZE**2 + 1e-6 * len(r)
            w = np.linalg.solve(gram + np.diag(ridge), moments)
            noise = float(np.mean((r - X @ w) ** 2))
        a, c = _stable(w[: order.lags]), w[order.lags :].reshape(order.lags + 1, -1)
        noise = max(noise, 1e-8 * variance)
        return cls(a, np.array([noise, bias_steps(a, variance), 1e-6 * noise]), c)

    @cached_property
    def _transition(self) -> Array:
        A = np.eye(len(self.a) + 1, k=-1)
        A[0], A[-1] = np.r_[self.a, 1.0], np.r_[np.zeros(len(self.a)), LEAK]
        return A

    def state_space(self) -> tuple[Array, Array, Array, float]:
        """A (n, n), C (n,), Q (n, n) and R of x+ = A x + w, residual = C x + v, without the terms in c."""
        Q = np.diag(np.r_[self.variances[0], np.zeros(len(self.a) - 1), self.variances[1]])
        return self._transition, np.eye(len(Q))[0], Q, float(self.variances[2])

    @cached_property
    def prior(self) -> Belief:
        """Before any measurement: the stationary distribution."""
        A, _, P, _ = self.state_space()
        for _ in range(17):
            P, A = P + A @ P @ A.T, A @ A
        return Belief(np.zeros(len(A)), (P + P.T) / 2)

    @cached_property
    def white(self) -> float:
        """The variance of the part that is sensor noise, taken as the floor of the spectrum."""
        response = np.fft.rfft(np.r_[1.0, -self.a], 128)
        return float(self.variances[2] + self.variances[0] / np.abs(response).max() ** 2)

    def drive(self, signals: Array) -> Array:
        """(rows,) the terms in c, with no change before the first row."""
        if not self.c.size:
            return np.zeros(len(signals))
        total, moves = signals @ self.c[-1], signals[1:] - signals[:-1]
        for lag, coefficients in enumerate(self.c[:-1][: len(moves)]):
            total[lag + 1 :] += moves[: len(moves) - lag] @ coefficients
        return total

    def follow(
        self, residual: Array, drive: Array | None = None, start: Belief | None = None
    ) -> tuple[Forecast, Belief]:
        """Each row as predicted from the rows before it, and the belief after the last."""
        (mean, variance), belief = self._filter(residual, drive, start, np.eye(1, len(self.a) + 1))
        return Forecast(mean[:, 0], variance[:, 0]), belief

    def ahead(self, trace: Trace, horizons: Sequence[int]) -> Forecast:
        """(rows, horizons): row k as predicted from measurements up to row k - h, and all the inputs."""
        rows, (e, w, _) = len(trace.residual), self.variances
        # The response to the drive is known in advance, and what is left evolves on its own.
        forced = self.blind(trace).mean if self.c.size else np.zeros(rows)
        powers = [np.eye(len(self.a) + 1)[0]]
        for _ in range(max(horizons) - 1):
            powers.append(powers[-1] @ self._transition)
        probes, steps = np.array(powers), np.array(horizons) - 1
        to_come = np.r_[0.0, np.cumsum(e * probes[:, 0] ** 2 + w * probes[:, -1] ** 2)][steps]
        (mean, variance), _ = self._filter(trace.residual - forced, None, None, probes[steps])
        origins, columns = np.maximum(np.arange(rows)[:, None] - steps, 0), np.arange(len(steps))
        return Forecast(mean[origins, columns] + forced[:, None], variance[origins, columns] + to_come)

    def blind(self, trace: Trace) -> Forecast:
        """Each row as predicted with no measurement at all."""
        return self.follow(np.full(len(trace.residual), np.nan), self.drive(trace.signals))[0]

    def _filter(
        self, residual: Array, drive: Array | None, start: Belief | None, probes: Array
    ) -> tuple[Forecast, Belief]:
        x, P = (np.array(part, dtype=float) for part in start or self.prior)
        residual = np.array(residual, dtype=float)
        drive = np.zeros(len(residual)) if drive is None else np.array(drive, dtype=float)
        if (len(drive), len(x), *P.shape) != (len(residual), *[len(self.a) + 1] * 3):
            raise ValueError("the drive or the belief does not fit this disturbance")
        row, variances = self._transition[0], np.array(self.variances, dtype=float)
        mean, variance = kalman.run(row, LEAK, variances, residual, drive, x, P, probes)
        return Forecast(mean, np.maximum(variance, 0.0) + variances[2]), Belief(x, P)


def driving_signals(inputs: Array, simulated: Array, feedthrough: bool) -> Array:
    """s (rows, nu + 1), from inputs (rows, nu) and one output's free run (rows,)."""
    return np.column_stack([inputs if feedthrough else np.concatenate([inputs[:1], inputs[:-1]]), simulated])


def last_measured(residual: Array) -> Indices:
    """For each row the latest, up to itself, that has a measurement, or -1."""
    return np.maximum.accumulate(np.where(np.isfinite(residual), np.arange(len(residual)), -1))


def _regression(trace: Trace, order: Order) -> Array:
    """The complete rows of r[k], r[k-1..] and, if driven, the changes and the level of s."""
    lags, signals = order.lags, trace.signals if order.driven else trace.signals[:, :0]
    if len(signals) <= lags:
        return np.empty((0, (1 + lags) * (1 + signals.shape[1])))
    r = sliding_window_view(trace.residual, lags + 1)[:, ::-1]
    moves = np.diff(signals, axis=0)
    lagged = [moves[lags - 1 - lag : len(moves) - lag] for lag in range(lags)]
    return np.hstack([r, *lagged, signals[lags:] * order.levels])[np.isfinite(r).all(axis=1)]


def _stable(a: Array) -> Array:
    """With every pole drawn in by one factor, if any is too slow."""
    radius = np.abs(np.roots(np.r_[1.0, -a])).max(initial=_SLOWEST_POLE)
    return a * (_SLOWEST_POLE / radius) ** np.arange(1, len(a) + 1)


def bias_steps(a: Array, variance: float) -> float:
    return _BIAS_SHARE * variance * (1 - LEAK**2) * (1 - a.sum()) ** 2


def _first_order(traces: Sequence[Trace], variance: float) -> Disturbance:
    """One slow mode and white noise: the likeliest of a grid of time constants and shares."""
    gap = sum(len(t.residual) for t in traces) / max(sum(np.isfinite(t.residual).sum() for t in traces), 1)

    def candidate(gaps: float, white: float) -> Disturbance:
        a = np.exp([-1 / (gaps * gap)])
        noise = (1 - white) * variance * (1 - a[0] ** 2)
        return Disturbance(a, np.array([noise, bias_steps(a, variance), white * variance]))

    def unlikelihood(disturbance: Disturbance) -> float:
        forecasts = [(trace.residual, *disturbance.follow(trace.residual)[0]) for trace in traces]
        return sum(np.nansum((r - mean) ** 2 / spread + np.log(spread)) for r, mean, spread in forecasts)

    grid = product((1, 3, 10, 30), (0.95, 0.6, 0.25, 0.05, 0.005))
    return min((candidate(*point) for point in grid), key=unlikelihood)
