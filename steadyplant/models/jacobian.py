"""The Jacobian A of a model's step, which stays sparse if the model is many small parts side by side."""

from collections.abc import Callable
from typing import Any

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.engine import Simulator

_LARGEST_DENSE = 200


def linearised(simulator: Simulator, u: Array, x: Array) -> tuple[Any, Array, Array, Array]:
    """A, B, C, D. A is an array, or one of SciPy's sparse ones."""
    if simulator.nx <= _LARGEST_DENSE:
        return simulator.linearize(u, x)
    A, B, C, D = simulator.linearize_sparse(u, x)
    apart = np.isfinite(A.data).all() and max(map(len, _parts(A))) <= _LARGEST_DENSE
    return A if apart else A.toarray(), B.toarray(), C.toarray(), D.toarray()


def _parts(A: Any) -> list[Array]:
    """The groups of states that act on each other."""
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(A, directed=False)[1]
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def poles(A: Any) -> Array:
    """The eigenvalues, which are infinite if A is not finite."""
    if not isinstance(A, np.ndarray):
        return np.concatenate([poles(A[part][:, part].toarray()) for part in _parts(A)])
    return np.linalg.eigvals(A) if np.isfinite(A).all() else np.full(len(A), np.inf)


def power(A: Any, exponent: int) -> Any:
    if isinstance(A, np.ndarray):
        return np.linalg.matrix_power(A, exponent)
    from scipy.sparse.linalg import matrix_power

    return matrix_power(A, int(exponent))


def resolvent(A: Any, z: float = 1.0) -> Callable[[Array], Array]:
    """Multiplies by (z I - A)^-1. Raises LinAlgError if there is none."""
    if isinstance(A, np.ndarray):
        return np.linalg.inv(z * np.eye(len(A)) - A).__matmul__
    from scipy.sparse import eye_array, linalg

    try:
        return linalg.splu((z * eye_array(A.shape[0]) - A).tocsc()).solve
    except RuntimeError as error:
        raise np.linalg.LinAlgError from error
