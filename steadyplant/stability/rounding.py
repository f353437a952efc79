"""Floating-point results made into bounds that hold in real arithmetic.

A sum of n products, a singular value of an n x n matrix and an elementary function are each off by at
most a small multiple of n 2^-53 of the size of their terms. SLACK is far above that at any size
that a model may have.

That fails where a result overflows or underflows. Overflow leaves an infinity or a NaN, which no
inequality here accepts. Underflow is silent, so FLOOR is added to every bound that it could have lowered,
before that bound is multiplied again. What the checker divides by is held to SMALLEST and LARGEST.
"""

from typing import Any

import numpy as np

from steadyplant.base.arrays import Array

SLACK = 1e-11
TINY = 1e-300
"""Covers what underflow loses in one operation."""
FLOOR = 1e-100
"""Covers what it loses in a few, or under a square root."""
SMALLEST, LARGEST = 1e-30, 1e30
EPS = float(np.finfo(float).eps)


class Unproved(Exception):
    """An inequality did not verify. This says nothing about whether it is true."""


def up(value: Any) -> Any:
    """Above the exact result of a short calculation with no cancellation."""
    return value + SLACK * np.abs(value)


def down(value: Any) -> Any:
    return value - SLACK * np.abs(value)


def norm2(matrix: Array) -> float:
    """An upper bound on the largest singular value."""
    return float(up(np.linalg.norm(matrix, 2))) if np.isfinite(matrix).all() else np.inf


def lengths(matrix: Array, axis: int) -> Array:
    """The 2-norms along an axis, which the squares' underflow has not lowered."""
    return np.linalg.norm(matrix, axis=axis) + FLOOR


def resolvent(M: Array, B: Array) -> Array:
    """G >= 0 with M G + B <= G, for M, B >= 0 and rho(M) < 1. Such a G bounds (I - M)^-1 B from above.

    The solver only proposes G. What counts is the inequality, which is verified.
    """
    if not (np.isfinite(M).all() and np.isfinite(B).all()):
        raise Unproved
    B = B + FLOOR
    floor = 1e-9 * B.max(axis=-2, keepdims=True, initial=0.0)
    try:
        G = np.linalg.solve((1 - 10 * SLACK) * np.eye(M.shape[-1]) - M, B + floor)
    except np.linalg.LinAlgError:
        raise Unproved from None
    if not ((G < 1 / FLOOR).all() and (G >= 0).all() and (up(M @ G + B) <= G).all()):
        raise Unproved
    return G
