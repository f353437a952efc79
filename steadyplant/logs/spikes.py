"""Spikes: brief excursions of one signal that the plant had no part in.

An excursion of an input is real if the outputs answer it, and one of an output if the inputs explain it.
Both are judged by the errors of a linear prediction of the outputs,

    y[t] = c + A1 y[t-1] + ... + A4 y[t-4] + B0 u[t] + ... + Bd u[t-d] + e[t],

fitted by least squares once with the excursions as logged and once with them bridged.
"""

import numpy as np
from scipy.special import chdtri

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.logs.excursions import covered, find_excursions

_OUTPUT_LAGS = 4
_INPUT_LAGS = 60
_REGRESSORS = 240
_ROWS = 3000
"""Of a longer log, about this many rows after excursions are fitted, and as many from all over it."""
_CHANCE = 1e-4
"""That outputs which ignore a pulse seem to answer it."""
_BEYOND_BELIEF, _LONE = 30, 3
"""So many times the range that a signal covers otherwise, an excursion or a lone one needs no test."""
_EXPLAINED = 0.75
"""The share of an output's squared excursions that the inputs must account for."""


def find_spikes(signals: Array, inputs: int, time: Array, runs: Indices) -> Mask:
    """Which of the (rows, signals) values are spikes. The `inputs` come first; NaN is a missing value."""
    groups = [_excursion_rows(values, time, runs, column < inputs) for column, values in enumerate(signals.T)]
    spikes = np.zeros(signals.shape, bool)
    for column, own in enumerate(groups):
        for rows in own:
            spikes[rows, column] = True
    if not spikes.any() or inputs in (0, signals.shape[1]):
        return spikes

    bridged = np.column_stack(
        [_bridged(*pair, i < inputs) for i, pair in enumerate(zip(signals.T, spikes.T, strict=True))]
    )
    trials = _trials(groups, signals, bridged, inputs)
    prediction = _Prediction(signals, bridged, inputs, [rows for _, rows in trials])
    for _ in range(2):  # What is found to be real may explain more.
        before = spikes
        for column, rows in trials:
            if spikes[rows, column].any():
                without = spikes.copy()
                without[rows, column] = False
                spikes = (prediction.answered if column < inputs else prediction.explained)(
                    column, spikes, without
                )
        if spikes is before:
            break
    return spikes


def _excursion_rows(values: Array, time: Array, runs: Indices, is_input: bool) -> list[Indices]:
    rows = np.flatnonzero(np.isfinite(values))
    groups = find_excursions(values[rows], time[rows], runs[rows], is_input)
    return [rows[covered(group, len(rows))] for group in groups]


def _bridged(values: Array, spikes: Mask, is_input: bool) -> Array:
    """An input is held over its gaps and spikes, and an output joined by lines."""
    good = np.isfinite(values) & ~spikes
    if not good.any():
        return np.zeros(len(values))
    if is_input:
        return values[_latest(good)]
    return np.interp(np.arange(len(values)), np.flatnonzero(good), values[good])


def _latest(good: Mask) -> Indices:
    """For each row the last good one up to it, or else the first."""
    return np.maximum.accumulate(np.where(good, np.arange(len(good)), np.argmax(good)))


def _trials(
    groups: list[list[Indices]], signals: Array, bridged: Array, inputs: int
) -> list[tuple[int, Indices]]:
    """The column and rows of each set of excursions that could be real."""
    trials: list[tuple[int, Indices]] = []
    for column, own in enumerate(groups):
        rest, lower = bridged[:, column], np.zeros(0, int)
        bulk = np.ptp(np.quantile(rest, [0.05, 0.95]))
        # A signal that is only noise, or the tails of pulses, gives no scale.
        moves = bulk > max(5 * np.median(np.abs(np.diff(rest))), 0.3 * np.ptp(rest))
        for rows in own:
            # After a lone step the fit can explain anything once.
            lone = column >= inputs and rows[0] > 0 and np.ptp(rows) < len(rows)
            height = np.abs(signals[rows, column] - rest[rows]).max()
            if moves and height > (_LONE if lone else _BEYOND_BELIEF) * np.ptp(rest):
                continue
            # A plant that answers one pulse answers the lower ones too, and the fit needs them all.
            lower = np.union1d(lower, rows)
            trials += [(column, rows), (column, lower)] if len(lower) > len(rows) else [(column, rows)]
    return trials


class _Prediction:
    """`spikes` marks what is bridged so far, and `without` is the same but for the excursions on trial."""

    def __init__(self, signals: Array, bridged: Array, inputs: int, suspects: list[Indices]) -> None:
        count = len(signals)
        self.inputs = inputs
        self.lags = max(2, min(_INPUT_LAGS, min(_REGRESSORS, count // 4) // inputs))
        self.reach = np.arange(self.lags + _OUTPUT_LAGS)
        each = max(2, _ROWS // (len(self.reach) * max(1, len(suspects))))
        near = [(rows[:: 1 + len(rows) // each, None] + self.reach).ravel() for rows in suspects]
        fitted = np.unique(
            np.concatenate([np.arange(0, count, 1 + count // _ROWS), *near]).clip(max=count - 1)
        )
        self.rows, past = np.unique((fitted[:, None] - self.reach).clip(min=0), return_inverse=True)
        """Of the log, those that the fit reads. Its arrays hold only these."""
        self.past = past.reshape(len(fitted), -1)
        """(fitted rows, lags) places in `rows`."""
        held = [_latest(np.isfinite(u))[self.rows] for u in signals.T[:inputs]]
        self.sources = np.column_stack(held + [self.rows] * (signals.shape[1] - inputs))
        self.logged, self.bridged = np.take_along_axis(signals, self.sources, axis=0), bridged[self.rows]
        self.measured = np.isfinite(self.logged[self.past[:, 0], inputs:]).sum(axis=0)
        """(outputs,) fitted rows that are observations, unlike those between two lab values."""
        self.known: tuple[Mask, Array] | None = None

    def answered(self, column: int, spikes: Mask, without: Mask) -> Mask:
        """The spikes that remain after asking whether the outputs answer these pulses of an input."""
        bridged, logged = self._signals(spikes), self._signals(without)
        pulses = logged - bridged
        # The more of the input's movement the pulses are, the more freely its coefficients can fit noise.
        moves, own = (np.linalg.norm(np.diff(x[:, column])) for x in (logged, pulses))
        by_chance = (own / moves if own < moves else 1) * chdtri(self.lags * len(self.measured), _CHANCE)
        # A plant that saturates answers only part of a pulse.
        if any(self._log_ratio(spikes, bridged + part * pulses) > by_chance for part in (1, 1 / 3)):
            return without
        # A fast plant answers with excursions of its own, which then must fit as well as the other rows do.
        after = np.flatnonzero((spikes & ~without)[:, column])[:, None] + self.reach
        echoed = without.copy()
        echoed[after.clip(max=len(spikes) - 1).ravel(), self.inputs :] = False
        if np.array_equal(echoed[self.rows], without[self.rows]):
            return spikes
        for fewer in echoed, np.zeros_like(spikes):
            echoes = np.sum((without & ~fewer)[self.rows[self.past[:, 0]], self.inputs :])
            if self._log_ratio(spikes, self._signals(fewer)) > -by_chance - chdtri(3 * echoes, _CHANCE):
                return fewer
        return spikes

    def explained(self, column: int, spikes: Mask, without: Mask) -> Mask:
        """The spikes that remain after asking whether the inputs account for these of an output."""
        logged = self._signals(without)
        added = (self._errors(logged) - self._errors_with(spikes))[column - self.inputs]
        excursions = (logged - self._signals(spikes))[self.past[:, 0], column]
        # A long excursion is predicted by its own past but for its edges, so those are its size.
        size = np.sum(np.diff(excursions, prepend=0, append=0) ** 2) / 2
        return without if added < (1 - _EXPLAINED) * size else spikes

    def _signals(self, spikes: Mask) -> Array:
        out = np.take_along_axis(spikes, self.sources, axis=0) | np.isnan(self.logged)
        return np.where(out, self.bridged, self.logged)

    def _log_ratio(self, spikes: Mask, x: Array) -> float:
        """Twice the log-likelihood that these signals gain over those with the spikes bridged."""
        return float(self.measured @ np.log(self._errors_with(spikes) / self._errors(x)))

    def _errors_with(self, spikes: Mask) -> Array:
        if self.known is None or self.known[0] is not spikes:
            self.known = spikes, self._errors(self._signals(spikes))
        return self.known[1]

    def _errors(self, x: Array) -> Array:
        """(outputs,) sums of squared prediction errors."""
        u, y = x[:, : self.inputs], x[:, self.inputs :]
        parts = u[self.past[:, : self.lags]], y[self.past[:, 1 : _OUTPUT_LAGS + 1]]
        regressors = np.hstack([part.reshape(len(self.past), -1) for part in parts])
        regressors -= regressors.mean(axis=0)
        regressors /= np.linalg.norm(regressors, axis=0).clip(min=1e-100)
        target = y[self.past[:, 0]] - y[self.past[:, 0]].mean(axis=0)
        gram = regressors.T @ regressors + 1e-10 * np.eye(regressors.shape[1])
        residuals = target - regressors @ np.linalg.solve(gram, regressors.T @ target)
        # Without noise, the ratio of two sums of rounding errors would decide.
        return np.sum(residuals**2, axis=0) + 1e-8 * np.sum(target**2, axis=0) + 1e-100
