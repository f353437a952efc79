"""Quadratic programs, by DAQP, and costs that are squared distances from bands."""

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

import daqp
import numpy as np
from scipy.optimize import brentq

from steadyplant.base.arrays import Array, Indices

Ending = Literal["ok", "time_limit", "solver_failed"]

_ROUNDS = 40
_TOLERANCE = 1e-3
"""The share of the cost that is not worth another round."""


class SolverFailed(Exception):
    """The QP solver found no step, or none in time."""


def failure(deadline: float) -> Ending:
    return "time_limit" if time.perf_counter() >= deadline else "solver_failed"


class Band(NamedTuple):
    """The cost sum(weight * distance(y, [low, high])^2), in y's shape. A set point has low = high."""

    low: Array
    high: Array
    weight: Array

    def excess(self, y: Array) -> Array:
        return y - np.minimum(np.maximum(y, self.low), self.high)

    def cost(self, y: Array) -> float:
        return float(np.vdot(self.weight, self.excess(y) ** 2))

    def thinned(self, rows: Indices, widths: Array) -> "Band":
        """Flat, of some rows that each stand for several."""
        return Band(self.low[rows].ravel(), self.high[rows].ravel(), (self.weight[rows].T * widths).T.ravel())


class Region(NamedTuple):
    """low <= (s, A s) <= high, for a step s."""

    A: Array
    low: Array
    high: Array


def solve(
    H: Array, g: Array, region: Region, deadline: float, warm: Array | None = None
) -> tuple[Array, Array]:
    """The s in the region that minimises s'Hs / 2 + g's, and the multipliers: positive at a high end."""
    if (left := deadline - time.perf_counter()) <= 0:
        raise SolverFailed
    step, _, flag, found = daqp.solve(
        H, g, region.A, region.high, region.low, dual_start=warm, primal_tol=1e-9, time_limit=left
    )
    if flag < 1 or not np.isfinite(step).all():
        raise SolverFailed
    return step, found["lam"]


def best_step(
    H: Array,
    g: Array,
    cost: float,
    region: Region,
    bands: Sequence[Band],
    y: Array,
    J: Array,
    deadline: float,
) -> Array:
    """The s in the region that minimises s'Hs + 2 g's + the bands' costs of y + J s. `cost` is that of s = 0.

    This is Newton's method on a piecewise quadratic. Each round is a QP in s alone, in which the entries
    that are outside their bands count as squares, so zones and limits add no variables. Each lowers the
    cost, so a failure after the first only ends the search.
    """
    step, hessian, counted, multipliers = np.zeros(len(g)), H, np.zeros(len(y)), None
    curvature, slope = _derivatives(bands, y)
    for done in range(_ROUNDS):
        changed = np.flatnonzero(curvature != counted)
        rows = J if len(changed) == len(J) else J[changed]
        hessian, counted = hessian + rows.T * (curvature - counted)[changed] @ rows, curvature
        taken, gradient = np.concatenate([step, region.A @ step]), g + slope @ J
        rest = Region(region.A, region.low - taken, region.high - taken)
        try:
            move, multipliers = solve(hessian, gradient, rest, deadline, multipliers)
        except SolverFailed:
            if done:
                break
            raise
        dy = J @ move
        curvature, slope = _derivatives(bands, y + dy)
        if (curvature == counted).all():
            return step + move
        share = _line_minimum(float(g @ move), float(move @ H @ move), bands, y, dy)
        step, g, y = step + share * move, g + share * (H @ move), y + share * dy
        if not share or -gradient @ move < _TOLERANCE * cost:
            break
        cost += share * (gradient @ move)
        curvature, slope = _derivatives(bands, y)
    return step


def _derivatives(bands: Sequence[Band], y: Array) -> tuple[Array, Array]:
    """Half the second and half the first of the bands' costs, by each entry of y."""
    curvature, slope = np.zeros(len(y)), np.zeros(len(y))
    for band in bands:
        excess = band.excess(y)
        curvature += band.weight * ((excess != 0) | (band.low == band.high))
        slope += band.weight * excess
    return curvature, slope


def _line_minimum(slope: float, curvature: float, bands: Sequence[Band], y: Array, dy: Array) -> float:
    """The t in [0, 1] that minimises 2 slope t + curvature t^2 + the bands' costs of y + t dy."""
    pulls = [band.weight * dy for band in bands]

    def derivative(t: float) -> float:
        at = y + t * dy
        return slope + t * curvature + sum(p @ band.excess(at) for p, band in zip(pulls, bands, strict=True))

    if not derivative(0.0) < 0:
        return 0.0
    return brentq(derivative, 0.0, 1.0, rtol=1e-3, disp=False) if derivative(1.0) > 0 else 1.0
