"""Whether a log was taken under feedback, and whether anything but that feedback moved its inputs.

Inputs and outputs are modelled together as one autoregression,

    [u; y][k] = sum_i M_i [u; y][k - i] + innovation[k].

In open loop the outputs' innovations, which are the plant's noise, never reach the inputs. A controller
passes them on: in a later row, or in the same one, where it could be mistaken for feedthrough. It also
opposes them, which tells it from feedthrough and from an input that is merely measured with noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadyplant.analysis.split import measured_rows
from steadyplant.base.arrays import Array, Mask
from steadyplant.base.record import Record
from steadyplant.families.arx import least_squares, regression, side_by_side

LEAST_EXCITATION = 0.15
"""With less, the log shows the controller and not the plant."""

_CONTROLLER_LAGS = 4
_RESPONSE_ROWS = 400
_COMPARED_ROWS = 8000
_RIDGE = 1e-11
_ROUNDING = 1e-8
"""A variance of normalised signals that counts as none."""


@dataclass(frozen=True)
class Loops:
    """Per input."""

    closed: Mask
    """Whether it reacts to the outputs."""
    excitation: Array
    """The share of its own variance, or of an output's if that is more, that its independent moves cause."""
    blind: Mask
    """Whether it reacts with too little excitation for the plant to be told from its controller."""

    @classmethod
    def of(cls, closed: Mask, excitation: Array) -> "Loops":
        return cls(closed, excitation, closed & (excitation < LEAST_EXCITATION))


@np.errstate(all="ignore")
def find_loops(records: Sequence[Record]) -> Loops:
    """The records are normalised. Only outputs that are measured in most rows are looked at."""
    nu = records[0].inputs.shape[1]
    dense = np.concatenate([np.isfinite(record.outputs) for record in records]).mean(axis=0) >= 0.5
    unknown = Loops.of(np.zeros(nu, bool), np.ones(nu))
    if not dense.any():
        return unknown
    records = [replace(record, outputs=record.outputs[:, dense]) for record in records]
    signals = nu + int(dense.sum())
    affordable = min(measured_rows(records) // (15 * signals), 80 // signals, max(map(len, records)) // 4)
    lags = int(np.clip(affordable, 2, 20))
    y, past_y, u = regression(records, lags, lags)
    if len(y) < 3 * lags * signals + 10:
        return unknown
    joint = _JointProcess(np.hstack([u[:, 0], y]), np.concatenate([u[:, 1:], past_y], axis=2), nu)
    repeats = _repeats(max(records, key=len).inputs[:_COMPARED_ROWS])
    return Loops.of(_reacts_later(joint, repeats) | _reacts_at_once(joint), joint.excitation())


class _JointProcess:
    """Fitted to signals `now` (rows, n) and their `past` (rows, lags, n). The first nu are the inputs."""

    def __init__(self, now: Array, past: Array, nu: int) -> None:
        self.now, self.past, self.u, self.y = now, past, slice(nu), slice(nu, None)
        regressors = side_by_side(past)
        coefficients = least_squares(regressors, now, _RIDGE)
        self.innovations = now - regressors @ coefficients
        self.covariance = np.cov(self.innovations.T) + 1e-14 * np.eye(now.shape[1])
        self.lagged = coefficients[:-1].reshape(*past.shape[1:], -1)
        """(lags, from, to)."""
        self.length = min(len(now) // 4, _RESPONSE_ROWS)
        self.response = _impulse_response(self.lagged, self.length)
        self.variance = self._variance(self.response, self.covariance)

    @staticmethod
    def _variance(response: Array, covariance: Array) -> Array:
        return ((covariance @ response) * response).sum(axis=(0, 1))

    def excitation(self) -> Array:
        """An input's independent moves are the part of its innovation that no other signal's explains."""
        independent = 1 / np.diag(np.linalg.inv(self.covariance))
        shares = independent[:, None] * (self.response**2).sum(axis=0) / self.variance
        return np.nan_to_num(np.maximum(shares.diagonal()[self.u], shares[self.u, self.y].max(axis=1)))

    def noise_share(self) -> Array:
        """Of each input's variance, what the outputs' noise causes in later rows."""
        unexplained = np.linalg.inv(np.linalg.inv(self.covariance)[self.y, self.y])
        return (self._variance(self.response[:, self.y], unexplained) / self.variance)[self.u]

    def plant_steps(self, direct: Array) -> Array:
        """(nu, ny) where a step in each input takes each output, with the loop cut and this feedthrough."""
        plant = self.lagged[:, :, self.y] - self.lagged[:, :, self.u] @ direct
        through_outputs = _impulse_response(plant[:, self.y], self.length).sum(axis=0)
        return (direct + plant[:, self.u].sum(axis=0)) @ through_outputs


def _impulse_response(lagged: Array, rows: int) -> Array:
    """(rows, from, to) of z[k] = sum_i z[k - 1 - i] @ lagged[i]."""
    lags, n, _ = lagged.shape
    oldest_first = lagged[::-1].reshape(lags * n, n)
    history = np.zeros((n, lags - 1 + rows, n))
    history[:, lags - 1] = np.eye(n)
    for k in range(rows - 1):
        history[:, k + lags] = history[:, k : k + lags].reshape(n, -1) @ oldest_first
    return history[:, lags - 1 :].transpose(1, 0, 2)


def _repeats(inputs: Array) -> Mask:
    """Which come round again, as a square wave does. Outputs then help to predict them, as a clock would."""
    rows = len(inputs)
    power = np.abs(np.fft.rfft(inputs - inputs.mean(axis=0), 2 * rows, axis=0)) ** 2
    covariance = np.fft.irfft(power, axis=0)[: rows // 3] / (rows - np.arange(rows // 3))[:, None]
    has_turned = np.logical_or.accumulate(covariance < 0)
    return np.where(has_turned, covariance, 0.0).max(axis=0, initial=0.0) > 0.95 * inputs.var(axis=0)


def _reacts_later(joint: _JointProcess, repeats: Mask) -> Mask:
    """Granger's test: past outputs help to predict the input, beyond what the inputs' own past does."""
    u, y = joint.u, joint.y
    own, share = joint.past[:, :, u], joint.noise_share()
    plant = joint.plant_steps(np.zeros_like(joint.covariance[u, y]))

    def unexplained(X: Array) -> Array:
        residuals = joint.now[:, u] - X @ least_squares(X, joint.now[:, u], _RIDGE)
        return (residuals**2).sum(axis=0) / (len(X) - X.shape[1]) + _ROUNDING

    alone, found = unexplained(side_by_side(own)), np.zeros(len(share), bool)
    # A few lags make the keener test, and more find a controller that acts late.
    for lags in {_CONTROLLER_LAGS, own.shape[1] // 2}:
        outputs = joint.past[:, :lags, y]
        gained = alone / unexplained(side_by_side(own, outputs)) - 1
        deviations = gained * len(own) / np.sqrt(2 * outputs[0].size)
        reaction = joint.response[1 : 1 + lags, y, u].sum(axis=0)
        opposes = (reaction.T * plant).sum(axis=1) < 0
        # Where the outputs decide most of an input, the plant's sign cannot be known, and need not be.
        decided = (gained > 1) & (share > 0.5)
        found |= (deviations > 8) & ((opposes & ~repeats & (gained > 0.03) & (share > 0.1)) | decided)
    return found


def _reacts_at_once(joint: _JointProcess) -> Mask:
    """An input and an output surprise together, in a way that feedthrough does not explain."""
    u, y, innovations = joint.u, joint.y, joint.innovations
    # Signs, because the few rows in which a set point moves would swamp a plain correlation.
    signs = np.corrcoef(np.sign(innovations - np.median(innovations, axis=0)).T)[u, y]
    pair = np.arange(len(signs)), np.abs(np.nan_to_num(signs)).argmax(axis=1)
    together = signs[pair]
    correlation = np.corrcoef(innovations.T)[u, y][pair]
    level, before = joint.now[:, u], joint.past[:, 0, u]
    # A controller moves its input in most rows, and with the noise in the quiet rows as much as in any.
    candidates = (
        (np.abs(together) > max(0.25, 5 / np.sqrt(len(level))))
        & (np.abs(together) > 0.7 * 2 / np.pi * np.abs(np.arcsin(correlation)))
        & ((level != before).mean(axis=0) > 0.5)
        & (joint.covariance.diagonal()[u] > _ROUNDING)
    )
    smooth = (level - before).var(axis=0) < 1.4 * level.var(axis=0)
    direct = np.linalg.solve(joint.covariance[u, u], joint.covariance[u, y])
    settled = joint.plant_steps(direct)[pair] / direct[pair]
    opposes = together * joint.plant_steps(np.zeros_like(direct))[pair] < 0
    # Read as a plant with feedthrough, a PI law has no steady-state gain, and a P law has no dynamics.
    integral = np.abs(settled) < 0.15
    proportional = (np.abs(settled - 1) < 0.01) & (correlation**2 > 1 - 1e-4) & smooth
    excited = joint.excitation() >= LEAST_EXCITATION
    return candidates & (integral | proportional | (opposes & excited & smooth))
