"""The search for the witnesses that give one path of a sector system its least gains. Nothing is trusted."""

import numpy as np
from scipy.linalg import solve_discrete_lyapunov

from steadyplant.base.arrays import Array, Weights
from steadyplant.stability.sector import SectorSystem
from steadyplant.stability.semidefinite import minimise

_MARGIN, _PRICE = 1e-6, 1e-7
"""The first leaves room for the checker's rounding. The second, on the trace of P, keeps P bounded."""


def seconds_per_solve(system: SectorSystem) -> float:
    """Roughly, on one core. It counts operations, so that every machine finds the same witnesses."""
    unknowns, size = system.states**2 / 2 + 2 * system.neurons, system.states + system.neurons
    return 0.02 + 1.5e-9 * (unknowns**2 * size**2 + 4 * unknowns * size**3)


def gain_witness(system: SectorSystem, output: int, input: int, rate: float | None) -> Weights:
    """For `peak_gain` at this rate, or for `l2_gain` if there is none. Empty if none was found."""
    n, q, M = system.states, system.neurons, system.path(output, input).value
    try:
        T = _balancing(M, n)
    except (np.linalg.LinAlgError, ValueError):
        return {}
    into = np.linalg.inv(T)
    M[:n] = into @ M[:n]
    M[:, :n] = M[:, :n] @ T
    (x, e, u), (step, v, y) = np.split(np.eye(len(M)), [n, n + q]), np.split(M, [n, n + q])
    scale = 3 * max(float(np.linalg.norm(y)), 1e-6)

    i, j = np.triu_indices(n)
    V, following = (_symmetric(rows[i], rows[j]) for rows in (x, step))
    sector, drive = _symmetric(e, e) - _symmetric(v, v), _symmetric(u, u)
    floor, seen = -_MARGIN * (x.T @ T.T @ T @ x + e.T @ e), y.T @ y / scale**2
    if rate is None:
        inequalities = [(floor - seen, np.concatenate([V - following, sector, drive]))]
    else:
        falls = [rate**2 * V - following, sector, 0 * sector, (1 - rate**2) * drive, 0 * drive]
        holds = [V, 0 * sector, sector, 0 * drive, drive]
        inequalities = [(floor, np.concatenate(falls)), (floor - seen, np.concatenate(holds))]
    forms = len(inequalities)
    found = minimise(np.r_[_PRICE * (into @ into.T)[i, j], np.zeros(forms * q), np.ones(forms)], inequalities)
    if found is None:
        return {}
    entries, Lam, mu = np.split(scale**2 * found, [len(i), len(i) + forms * q])
    P = np.tensordot(entries, _symmetric(into[i], into[j]), 1)
    return {"P": P, "Lam": Lam.reshape(forms, q), "mu": mu} | (
        {} if rate is None else {"rate": np.array(rate)}
    )


def _symmetric(a: Array, b: Array) -> Array:
    """For each k, the matrix of the quadratic form (a[k] s) (b[k] s)."""
    products = a[:, :, None] * b[:, None, :]
    return (products + products.mT) / 2


def _balancing(M: Array, n: int) -> Array:
    """T, with x = T z, that makes each z as easy to reach as to see. The solver fails without it."""
    A, B, C = M[:n, :n], M[:n, n:], M[n:, :n]

    def root(gramian: Array) -> Array:
        values, vectors = np.linalg.eigh(gramian)
        return vectors * np.sqrt(np.maximum(values, 1e-7))

    reach, sight = root(solve_discrete_lyapunov(A, B @ B.T)), root(solve_discrete_lyapunov(A.T, C.T @ C))
    _, hankel, Vh = np.linalg.svd(sight.T @ reach)
    return reach @ Vh.T / np.sqrt(hankel)
