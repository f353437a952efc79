"""The search for witnesses. Nothing here is trusted: the checker verifies whatever it finds."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.stability.quadratic import LinearBlock, LureBlock

_SHARES = (0.99, 0.9, 0.7, 0.4, 0.1, 0.01)
"""Of the gap between the best rate and 1, the shares to try claiming. Asking less gives a tamer P."""
_LURE_SHARES = (0.8, 0.4, 0.1, 0.01)
"""The gain of a Lur'e block comes from P alone, and grows without bound towards the best rate."""


def bisect(holds: Callable[[float], bool], good: float, bad: float, steps: int) -> float:
    """The point nearest `bad` that was seen to hold, or `good`."""
    for _ in range(steps):
        middle = (good + bad) / 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good


def spectral_radius(matrix: Array) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max(initial=0.0))


def positive_vector(K: Array) -> Array:
    """v > 0 that brings max(K v / v) close to its least value, rho(K)."""
    if not np.isfinite(K).all() or K.max() > 1e30:
        return np.ones(len(K))
    radius = spectral_radius(K)
    v = np.linalg.solve(
        (radius + 1e-3 * max(abs(1 - radius), 1e-6 * radius)) * np.eye(len(K)) - K, np.ones(len(K))
    )
    return v / v.max()


def balance(matrices: Array) -> Array:
    """d > 0 that makes the largest of the norms ||diag(d) M diag(d)^-1||_2 small, over a stack of M."""
    from scipy.optimize import minimize  # slow to import, and checking needs none of it

    def softened_peak(log_d: Array) -> tuple[float, Array]:
        U, s, Vh = np.linalg.svd(matrices * np.exp(log_d[:, None] - log_d))
        power = (s / s.max()) ** 200
        share = power / power.sum()
        gradient = np.einsum("mik,mk->i", np.abs(U) ** 2, share) - np.einsum(
            "mki,mk->i", np.abs(Vh) ** 2, share
        )
        return np.log(s.max()) + np.log(power.sum()) / 200, gradient

    size = matrices.shape[-1]
    if not matrices.any():
        return np.ones(size)
    options = {"maxiter": 40, "ftol": 1e-5}
    return np.exp(
        minimize(softened_peak, np.zeros(size), jac=True, bounds=[(-5, 5)] * size, options=options).x
    )


def _first_that_checks(
    block: LinearBlock | LureBlock, best: float, shares: Sequence[float], solve: Callable[[float], Weights]
) -> Weights:
    for share in shares if best < 1 else ():
        rate = 1 - share * (1 - best)
        try:
            with warnings.catch_warnings(action="ignore"):
                witness = {**solve(rate), "rate": np.array(rate)}
        except (np.linalg.LinAlgError, ValueError):
            continue
        if block.check(witness).response:
            return witness
    return {}


def lyapunov(block: LinearBlock) -> Weights:
    """The witness of a linear block."""
    from scipy.linalg import solve_discrete_lyapunov

    def solve(rate: float) -> Weights:
        return {"P": solve_discrete_lyapunov(block.A.T / rate, np.eye(len(block.A)))}

    return _first_that_checks(block, max(spectral_radius(block.A), 0.05), _SHARES, solve)


def _scaling(responses: Array) -> Array:
    """It is sought on a few frequencies, which is most of the work, and tested on all."""
    worst = np.argsort(np.linalg.norm(responses, 2, axis=(1, 2)))[-3:]
    d = balance(responses[np.union1d(worst, np.r_[: len(responses) : 4])])
    return d if np.linalg.norm(d[:, None] * responses / d, 2, axis=(1, 2)).max() < 1 else balance(responses)


def lmi(block: LureBlock, scaling: Array | None = None) -> Weights:
    """The witness of a Lur'e block, by the circle criterion, which is equivalent to its LMI.

    Write each neuron as w = v/2 + e, so that |de| <= |dv|/2. The LMI has a solution exactly if the
    linear system from e to v/2 is stable with a peak gain below 1, after some diagonal scaling. The
    scaling gives Lam, and the bounded-real Riccati equation then gives P. That takes milliseconds
    at sizes where a semidefinite solver takes minutes. `scaling` is sought unless it is given.
    """
    from scipy.linalg import solve_discrete_are

    n, q = block.B1.shape
    solved = np.linalg.inv(np.eye(q) - block.D11 / 2)
    C, D = solved @ block.C1 / 2, solved - np.eye(q)
    A, B = block.A + block.B1 @ C, block.B1 @ solved
    poles = np.linalg.eigvals(A)
    if not np.abs(poles).max() < 1:
        return {}
    circle = np.exp(1j * np.r_[0.0, np.geomspace(1e-3, np.pi, 48), np.angle(poles[poles.imag > 0])])

    def response(rate: float) -> Array:
        return C @ np.linalg.solve(rate * circle[:, None, None] * np.eye(n) - A, B[None]) + D

    def peak(rate: float) -> float:
        return np.linalg.norm(response(rate), 2, axis=(1, 2)).max()

    d = _scaling(response(1.0)) if scaling is None else scaling
    B, C, D = B / d, d[:, None] * C, d[:, None] * D / d
    if not peak(1.0) < 1:
        return {}

    radius = np.abs(poles).max()
    best = min(bisect(lambda rate: peak(rate) < 1, 1.0, max(radius, 0.05), steps=8), 1 - 1e-3 * (1 - radius))

    def solve(rate: float) -> Weights:
        # The tighter bound and the small extra output are what make the inequality strict. The true peak
        # may lie between the frequencies tried, so a modest claim also takes less of the room below 1.
        bound = 1 - (1 - rate) / (1 - best) * (1 - peak(rate) ** 2) / 2
        to_state = np.linalg.solve(rate * circle[:, None, None] * np.eye(n) - A, B[None])
        extra = (1 - bound) / 2 / max(np.linalg.norm(to_state, 2, axis=(1, 2)).max() ** 2, 1e-6)
        Q, R = C.T @ C + extra * np.eye(n), D.T @ D - bound * np.eye(q)
        P = solve_discrete_are(A / rate, B / rate, Q, R, s=C.T @ D)
        return {"P": P / rate**2, "Lam": d**2 / 2}

    return _first_that_checks(block, best, _LURE_SHARES, solve)
