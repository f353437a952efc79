"""Tests of what an estimate leaves unexplained: for nonlinear dynamics, for drift and for feedback."""

from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.families.process.response import BENDS, DELAY, GAIN, LEAD, LOG_TIME, PARAMETERS, SHAPE
from steadyplant.identification.process.estimate import Estimate

_FEATURES = 40
_DECISIVE = 8.0
"""A log Bayes factor."""
_HORIZONS = (1, 2, 4, 8, 16, 32, 64)


class Leftover(NamedTuple):
    share: float
    """The deviation of what a richer model would add, over that of the estimate's free run."""
    residual: Array
    """(rows,) what even that would leave."""


def leftover(estimate: Estimate, seed: int) -> Leftover:
    """Regresses the innovations on random nonlinear features of past inputs, with a ridge by evidence."""
    nothing = Leftover(0.0, estimate.residual)
    features, J, e = _features(estimate, np.random.default_rng(seed)), estimate.jacobian, estimate.innovations
    if not features.size:
        return nothing
    X = estimate.effects(features)
    absorbed = np.linalg.solve(estimate.quadratic.hessian, J.T @ X)
    values, vectors = np.linalg.eigh(X.T @ X - X.T @ J @ absorbed)
    values, matches = np.maximum(values, 0.0), vectors.T @ ((X - J @ absorbed).T @ e)
    ridges = np.geomspace(1e-1, 1e9, 21)[:, None]
    odds = (matches**2 / (values + ridges) - np.log1p(values / ridges)).sum(axis=1) / 2
    if not odds.max() > _DECISIVE:
        return nothing
    weights = vectors @ (matches / (values + ridges[odds.argmax()]))
    added, own = features @ weights, np.column_stack([estimate.parts, np.ones(len(e))])
    added -= own @ np.linalg.lstsq(own, added)[0]
    # Whitened errors say little of its slow part, so it is scaled to fit the free run.
    effect, errors = (
        x[estimate.trusted] - x[estimate.trusted].mean() for x in (estimate.summed(added), estimate.residual)
    )
    added *= np.clip(effect @ errors / (effect @ effect + 1e-300), 0.25, 1.0)
    share = added.std() / (added + estimate.parts.sum(axis=1)).std()
    return Leftover(float(share), estimate.residual - estimate.summed(added))


def _features(estimate: Estimate, rng: np.random.Generator) -> Array:
    """Of the sections' states, and of the inputs at other time scales; half pass through the main section."""
    inputs = estimate.inputs if len(estimate.inputs) else np.flatnonzero(estimate.rows.signs != 0)
    if not len(inputs):
        return np.empty(0)
    own = (
        estimate.sections.copy() if len(estimate.inputs) else np.tile(estimate.prior.centre, (len(inputs), 1))
    )
    sizes = np.abs(own[:, GAIN]) + 0.1
    own[:, GAIN], own[:, BENDS] = 1.0, 0.0
    bank = np.repeat(own[None], 4, axis=0)
    bank[1:, :, [SHAPE, LEAD]] = 0.0
    bank[1:, :, LOG_TIME] += np.log([[0.02], [0.3], [3.0]])
    states = np.hstack([estimate.responses(inputs, sections) for sections in bank])
    states = np.column_stack([states, estimate.parts.sum(axis=1)])
    states = (states - states.mean(axis=0)) / (states.std(axis=0) + 1e-12)
    emphasis = np.r_[np.tile(sizes, len(bank)), 2 * np.linalg.norm(sizes)]
    mixed = states @ (
        rng.normal(size=(len(emphasis), _FEATURES)) * emphasis[:, None] / np.linalg.norm(emphasis)
    )
    neurons = np.tanh(0.7 * mixed + rng.normal(size=_FEATURES))
    main = np.tile(own[sizes.argmax()], (_FEATURES, 1))
    main[:, DELAY] = 0.0
    return np.hstack([neurons, estimate.filtered(main, neurons)])


def ramps(estimate: Estimate) -> bool:
    """Whether some path has a clear ramp, which a zero near the origin does not all but cancel."""
    gains, leads = estimate.sections[:, [GAIN, LEAD]].T
    return bool(((gains**2 > 4 * estimate.variances[:, GAIN]) & (np.abs(leads) < 2)).any())


def leaks(estimate: Estimate) -> bool:
    """Whether a supposed level is seen to settle after all. An integrator can stand in for one more lag."""
    rates, times = estimate.parts.sum(axis=1), np.geomspace(2, max(estimate.prior.longest / 3, 2), 8)
    lags = np.zeros((len(times), PARAMETERS))
    lags[:, GAIN], lags[:, LOG_TIME] = -1.0, np.log(times)
    # 1 / (s + 1 / T) is 1 / s times 1 - 1 / (1 + T s).
    X = estimate.effects(estimate.filtered(lags, np.outer(rates, np.ones(len(times)))))
    X -= estimate.jacobian @ np.linalg.solve(estimate.quadratic.hessian, estimate.jacobian.T @ X)
    matches, sizes = estimate.innovations @ X, np.einsum("kt,kt->t", X, X)
    return bool(((matches**2 / sizes > 2 * _DECISIVE) & (matches / sizes > 0.5)).any())


def persistence(residual: Array, memory: float) -> float:
    """The correlation of the residual's means over neighbouring blocks of `memory` rows, or 0 if that could
    be chance or the means are small beside the output's deviation, which is 1. NaN is no measurement."""
    size = max(round(memory), 1)
    blocks = np.ma.masked_invalid(residual[: len(residual) // size * size].reshape(-1, size)).mean(axis=1)
    if blocks.count() < 8 or blocks.std() < 0.1:
        return 0.0
    means = blocks.compressed() - blocks.mean()
    correlation = float(means[1:] @ means[:-1] / (means @ means))
    return correlation if correlation > max(2 / np.sqrt(len(means)), 0.3) else 0.0


def reactions(estimate: Estimate) -> Array:
    """(inputs,) in standard errors, how strongly each input later moves against the innovations.

    This is Sims's test: in open loop, noise says nothing of the inputs to come, however slow or abrupt.
    """
    e, u = estimate.innovations, estimate.rows.table[..., 0]
    gains = np.bincount(estimate.inputs, estimate.sections[:, GAIN], len(u))
    scores = np.zeros(len(u))
    for j in np.flatnonzero(gains):
        padded = np.pad(u[j], _HORIZONS[-1], "edge")
        earlier, later = (
            np.array([np.roll(padded, sign * h)[_HORIZONS[-1] : -_HORIZONS[-1]] for h in _HORIZONS]).T
            for sign in (1, -1)
        )
        known = np.column_stack([earlier, u[j], estimate.parts.sum(axis=1), np.ones(len(e))])
        surprise = later - known @ np.linalg.lstsq(known, later)[0]
        if estimate.noise.integrating and not estimate.rows.feedthrough:
            # Nor can an input move a level in its own row.
            now = u[j] - earlier @ np.linalg.lstsq(earlier, u[j])[0]
            surprise = np.column_stack([surprise, now])
        products = e[:, None] * surprise
        scores[j] = np.max(
            -np.sign(gains[j]) * products.sum(axis=0) / (np.linalg.norm(products, axis=0) + 1e-30)
        )
    return scores
