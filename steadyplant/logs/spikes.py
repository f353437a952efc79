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
from steadyplant.logs.suspects import stretches

_OUTPUT_LAGS = 4
_INPUT_LAGS = 60
_REGRESSORS = 240
_ROWS = 4000
"""Of a longer log, this many rows at and after the excursions are fitted, and as many from all over it."""
_CHANCE = 1e-4
"""That outputs which ignore a pulse seem to answer it."""
_BEYOND_BELIEF = 30
"""Times the range that a signal covers otherwise. No test is needed."""
_EXPLAINED = 0.75
"""The share of an output's squared excursions that the inputs must account for."""


def find_spikes(signals: Array, inputs: int, time: Array, runs: Indices) -> Mask:
    """Which of the (rows, signals) values are spikes. The `inputs` come first; NaN is a missing value."""
    groups = [_excursion_rows(values, time, runs, column < inputs) for column, values in enumerate(signals.T)]
    spikes = np.zeros(signals.shape, bool)
    trials = []
    for column, own in enumerate(groups):
        for i, rows in enumerate(own):
            spikes[rows, column] = True
            # A plant that answers one pulse answers the lower ones too, and the fit needs them all.
            trials += [(column, rows), (column, np.concatenate(own[: i + 1]))] if i else [(column, rows)]
    if not trials or inputs in (0, signals.shape[1]):
        return spikes

    prediction = _Prediction(signals, inputs, spikes)
    errors = prediction.errors(prediction.bridged(spikes))
    for _ in range(2):  # What is found to be real may explain more.
        before = spikes
        for column, rows in trials:
            if not spikes[rows, column].any():
                continue
            without = spikes.copy()
            without[rows, column] = False
            judge = prediction.answered if column < inputs else prediction.explained
            if (fewer := judge(column, spikes, without, errors)) is not None:
                spikes, errors = fewer, prediction.errors(prediction.bridged(fewer))
        if spikes is before:
            break
    return spikes


def _excursion_rows(values: Array, time: Array, runs: Indices, is_input: bool) -> list[Indices]:
    rows = np.flatnonzero(np.isfinite(values))
    groups = find_excursions(values[rows], time[rows], runs[rows], is_input)
    return [rows[covered(group, len(rows))] for group in groups]


def _dwarfs(excursions: Array, rest: Array, times: float) -> bool:
    """Whether they are so many times the range of a signal that has more to it than noise and tails."""
    bulk = np.ptp(np.quantile(rest, [0.05, 0.95]))
    moves = bulk > max(5 * np.median(np.abs(np.diff(rest))), 0.3 * np.ptp(rest))
    return bool(moves and np.abs(excursions).max() > times * np.ptp(rest))


class _Prediction:
    """`spikes` marks what is bridged so far and gives `errors`; `without` lacks the excursions on trial."""

    def __init__(self, signals: Array, inputs: int, suspects: Mask) -> None:
        self.signals, self.inputs = signals, inputs
        self.lags = max(2, min(_INPUT_LAGS, min(_REGRESSORS, len(signals) // 4) // inputs))
        near = np.flatnonzero(self._after(suspects.sum(axis=1) > 0))
        self.rows = np.union1d(near[:_ROWS], np.arange(0, len(signals), 1 + len(signals) // _ROWS))
        self.suspects = suspects
        self.without_suspects = np.column_stack([self._column(i, suspects) for i in range(signals.shape[1])])

    def errors(self, x: Array) -> Array:
        """(outputs,) sums of squared prediction errors, for signals without gaps."""
        u, y = x[:, : self.inputs], x[:, self.inputs :]
        past = (self.rows[:, None] - np.arange(max(self.lags, _OUTPUT_LAGS + 1))).clip(min=0)
        parts = u[past[:, : self.lags]], y[past[:, 1 : _OUTPUT_LAGS + 1]]
        regressors = np.hstack([part.reshape(len(past), -1) for part in parts])
        regressors -= regressors.mean(axis=0)
        regressors /= np.linalg.norm(regressors, axis=0).clip(min=1e-100)
        target = y[self.rows] - y[self.rows].mean(axis=0)
        gram = regressors.T @ regressors + 1e-10 * np.eye(regressors.shape[1])
        residuals = target - regressors @ np.linalg.solve(gram, regressors.T @ target)
        # Without noise, the ratio of two sums of rounding errors would decide.
        return np.sum(residuals**2, axis=0) + 1e-8 * np.sum(target**2, axis=0) + 1e-100

    def answered(self, column: int, spikes: Mask, without: Mask, errors: Array) -> Mask | None:
        """The spikes that remain if the outputs answer these pulses of an input, by a likelihood ratio."""
        bridged, logged = self.bridged(spikes), self.bridged(without)
        pulses = logged - bridged
        if _dwarfs(pulses[:, column], bridged[:, column], _BEYOND_BELIEF):
            return None
        # The more of the input's movement the pulses are, the more freely its coefficients can fit noise.
        share = np.linalg.norm(np.diff(pulses[:, column])) / np.linalg.norm(np.diff(logged[:, column]))
        by_chance = min(share, 1.0) * chdtri(self.lags * len(errors), _CHANCE)
        # A plant that saturates answers only part of a pulse.
        if any(self._log_ratio(errors, bridged + part * pulses) > by_chance for part in (1, 1 / 3)):
            return without
        # A fast plant answers with excursions of its own, which then must fit as well as the other rows do.
        echoed = without.copy()
        echoed[self._after(pulses[:, column] != 0), self.inputs :] = False
        if np.array_equal(echoed, without):
            return None
        for fewer in echoed, np.zeros_like(spikes):
            allowed = by_chance + chdtri(3 * np.sum((without & ~fewer)[:, self.inputs :]), _CHANCE)
            if self._log_ratio(errors, self.bridged(fewer)) > -allowed:
                return fewer
        return None

    def explained(self, column: int, spikes: Mask, without: Mask, errors: Array) -> Mask | None:
        """The spikes that remain if the inputs account for these excursions of an output."""
        logged, rest = self.bridged(without), self.bridged(spikes)[:, column]
        excursions = logged[:, column] - rest
        # After a lone step the fit can explain anything once, so the output's other answer sets the scale.
        lone = len(stretches(excursions != 0)[0]) == 1 and not excursions[0]
        if _dwarfs(excursions, rest, 3 if lone else _BEYOND_BELIEF):
            return None
        added = (self.errors(logged) - errors)[column - self.inputs]
        # A long excursion is predicted by its own past but for its edges, so those are its size.
        size = np.sum(np.diff(excursions[self.rows], prepend=0, append=0) ** 2) / 2
        return without if added < (1 - _EXPLAINED) * size else None

    def _log_ratio(self, errors: Array, x: Array) -> float:
        """Twice the log-likelihood that these signals gain over a fit with those errors."""
        return float(len(self.rows) * np.sum(np.log(errors / self.errors(x))))

    def bridged(self, spikes: Mask) -> Array:
        x = self.without_suspects.copy()
        for column in np.flatnonzero((spikes != self.suspects).any(axis=0)).tolist():
            x[:, column] = self._column(column, spikes)
        return x

    def _column(self, column: int, spikes: Mask) -> Array:
        """An input is held over its gaps, and an output joined by lines."""
        values, every = self.signals[:, column], np.arange(len(spikes))
        good = np.flatnonzero(np.isfinite(values) & ~spikes[:, column])
        if not len(good):
            return np.zeros(len(values))
        if column < self.inputs:
            return values[good[(np.searchsorted(good, every, "right") - 1).clip(min=0)]]
        return np.interp(every, good, values[good])

    def _after(self, rows: Mask) -> Mask:
        """Those rows, and the ones that the prediction lets them act on."""
        return np.convolve(rows, np.ones(self.lags + _OUTPUT_LAGS))[: len(rows)] > 0
