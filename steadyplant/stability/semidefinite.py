"""A small dense solver of semidefinite programs. Nothing here is trusted.

It is a primal-dual interior-point method, with the HKM direction and Mehrotra's corrector.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from steadyplant.base.arrays import Array

_ROUNDS = 45


def minimise(cost: Array, inequalities: Sequence[tuple[Array, Array]], gap: float = 0.01) -> Array | None:
    """The y that minimises cost @ y with every F0 + sum_k y[k] F[k] positive definite, to a relative gap.

    Each inequality is (F0, F), and all are of one size. None if no such y was found.
    """
    F0, F = np.array([F0 for F0, _ in inequalities]), np.stack([F for _, F in inequalities], axis=1)
    flat, size = F.reshape(len(cost), -1), F0.shape[0] * F0.shape[1]
    y, best = np.zeros(len(cost)), None
    X = Z = 1e4 * np.broadcast_to(np.eye(F0.shape[1]), F0.shape)
    for _ in range(_ROUNDS):
        value, mu = F0 + (y @ flat).reshape(F0.shape), np.vdot(X, Z) / size
        if not np.abs(X).max() < 1e13:
            break
        try:
            if np.linalg.eigvalsh(value).min() > 0:
                best = y if best is None or cost @ y < cost @ best else best
                if max(mu * size, abs(cost @ y + np.vdot(F0, X))) < gap * cost @ y:
                    break
            y, X, Z = _step(cost, F, value - Z, y, X, Z)
        except (np.linalg.LinAlgError, ValueError):
            break
    return best


def _step(cost: Array, F: Array, residual: Array, y: Array, X: Array, Z: Array) -> tuple[Array, Array, Array]:
    flat, root = F.reshape(len(cost), -1), np.linalg.cholesky(X)
    over_X, over_Z = (
        solve_triangular(L, np.eye(len(L.T)), lower=True) for L in (root, np.linalg.cholesky(Z))
    )
    inverse, scaled = over_Z.mT @ over_Z, (over_Z @ F @ root).reshape(flat.shape)
    schur = scaled @ scaled.T
    factor = cho_factor(schur + 1e-13 * np.diag(np.diag(schur)))

    def reach(over: Array, change: Array) -> float:
        return 0.9 / max(-np.linalg.eigvalsh(over @ change @ over.mT).min(), 0.9)

    def towards(aim: Array) -> tuple[Array, Array, Array, float, float]:
        dy = cho_solve(factor, flat @ (aim - X @ residual @ inverse).ravel() - cost)
        dZ = (dy @ flat).reshape(Z.shape) + residual
        dX = aim - X @ dZ @ inverse - X
        dX = (dX + dX.mT) / 2
        return dy, dX, dZ, reach(over_X, dX), reach(over_Z, dZ)

    _, dX, dZ, a, b = towards(np.zeros(X.shape))
    centring = np.clip((np.vdot(X + a * dX, Z + b * dZ) / np.vdot(X, Z)) ** 2, 0.05, 0.8)
    mu = np.vdot(X, Z) / (X.shape[0] * X.shape[1])
    dy, dX, dZ, a, b = towards(centring * mu * inverse - dX @ dZ @ inverse)
    return y + b * dy, X + a * dX, Z + b * dZ
