"""Least squares on lagged signals, with a prior that the log itself sizes.

Where inputs are smooth or move together, plain least squares gives them huge coefficients that cancel in
the log and in nothing else. Here each coefficient has a normal prior whose deviation is

    noise * exp(level - decay * lag)

The level and the decay are those of the signal's kind, plus a share of the signal's own. They maximise the
marginal likelihood. So an input that explains nothing drops out, and lags that are not needed do no harm.
"""

import numpy as np

from steadyplant.base.arrays import Array, Indices

_ROUNDS = 8
_LEVELS, _DECAYS = (3.0, 0.0, 0.0), (0.33, 0.33)
"""Where they start: of the output's own past, the other outputs and the inputs; of outputs and inputs."""
_SPREADS = {"level": 7.0, "decay": 0.75, "own level": 2.0, "own decay": 0.1}
"""How far each is expected to move."""
_WIDEST = 12.0
"""The log of the largest deviation. It keeps a log with no noise well conditioned."""


def shrunk_least_squares(X: Array, y: Array, signal: Indices, lag: Indices) -> Array:
    """w (columns, ny) with X w close to y (rows, ny).

    The last column of X is the constant. Each other is `signal` at `lag`, counted from that signal's first
    lag. The first ny signals are the outputs.
    """
    gram, ny = X.T @ X, y.shape[1]
    is_input, own = signal >= ny, np.eye(signal.max() + 1)[signal]
    ageing = -lag[:, None] * np.eye(2)[is_input.astype(int)]
    w = np.empty((X.shape[1], ny))
    for i, moments in enumerate(y.T @ X):
        kind = np.eye(3)[np.where(is_input, 2, signal != i)]
        blocks = kind, ageing, own, -lag[:, None] * own
        effects = np.hstack([spread * block for spread, block in zip(_SPREADS.values(), blocks, strict=True)])
        w[:, i] = _fit(gram, moments, y[:, i], kind @ _LEVELS + ageing @ _DECAYS, effects)
    return w


def _fit(gram: Array, moments: Array, y: Array, start: Array, effects: Array) -> Array:
    """With log deviations of start + effects @ p, where p ~ N(0, I).

    As in MacKay's rule, the evidence is greatest where the share of each coefficient that the data determine
    matches its squared size in deviations. Each round is a damped Newton step towards that.
    """
    p = np.zeros(effects.shape[1])
    for _ in range(_ROUNDS):
        deviations = np.exp(np.r_[np.minimum(start + effects @ p, _WIDEST), 5.0])
        scaled = deviations[:, None] * gram * deviations
        posterior = np.linalg.inv(scaled + np.diag(1 + 1e-11 * scaled.diagonal()))
        z = posterior @ (deviations * moments)
        variance = max((y @ y - z @ (deviations * moments)) / max(len(y), 1), 1e-12)
        determined, size = 1 - posterior.diagonal()[:-1], z[:-1] ** 2 / variance
        curvature = effects.T @ ((determined + size)[:, None] * effects) + np.eye(len(p))
        p -= np.linalg.solve(curvature, effects.T @ (determined - size) + p)
    return deviations * z
