"""Gauss-Newton SQP, for costs that are squared distances of outputs from bands."""

import time
from collections.abc import Sequence
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

import daqp
import numpy as np

from steadyplant.base.arrays import Array, Mask

MOST_ITERATIONS = 25
_TOLERANCE = 2e-3
"""The share of the cost that is not worth another iteration."""
_NEGLIGIBLE = 1e-15
_SHARES = (1.0, 0.5, 0.2, 0.05, 0.01, 0.001)
_SLACK_ROUNDS = 4

Ending = Literal["ok", "time_limit", "solver_failed"]


class SolverFailed(Exception):
    """The QP solver found no step, or none in time."""


class Band(NamedTuple):
    """The cost sum(weight * distance(y, [low, high])^2), of flat arrays. A set point has low = high."""

    low: Array
    high: Array
    weight: Array

    def excess(self, y: Array) -> Array:
        return y - np.minimum(np.maximum(y, self.low), self.high)

    def cost(self, y: Array) -> float:
        return float(self.weight @ self.excess(y) ** 2)

    def part(self, rows: slice | Mask) -> "Band":
        return Band(self.low[rows], self.high[rows], self.weight[rows])


class Region(NamedTuple):
    """low <= (s, A s) <= high, for a step s."""

    A: Array
    low: Array
    high: Array


def best_step(
    H: Array, g: Array, region: Region, bands: Sequence[Band], y: Array, J: Array, deadline: float
) -> Array:
    """The s in the region that minimises s'Hs + 2 g's + the bands' costs of y + J s.

    A set point is a plain square. A zone or a limit needs a slack variable for each entry, but most
    are far from their ends, so an entry only gets one once a step has been seen to take it outside.
    """
    wide = []
    for band in bands:
        pull = np.where(band.low == band.high, band.weight, 0.0)
        if pull.any():
            weighted = J.T * pull
            H, g = H + weighted @ J, g + weighted @ band.excess(y)
        if (pull != band.weight).any():
            wide.append(Band(band.low, band.high, band.weight - pull))
    if not wide:
        return _solve(H, g, region, deadline)
    ends = Band(*map(np.concatenate, zip(*wide, strict=True)))
    y, J = np.tile(y, len(wide)), np.tile(J, (len(wide), 1))
    counted = (ends.weight > 0) & J.any(axis=1)  # No step changes an entry inside the dead time.
    watched = counted & (ends.excess(y) != 0)
    for _ in range(_SLACK_ROUNDS):
        step = _solve_with_slack(H, g, region, ends.part(watched), y[watched], J[watched], deadline)
        outside = counted & (ends.excess(y + J @ step) != 0)
        if not (outside & ~watched).any():
            return step
        watched |= outside
    return _solve_with_slack(H, g, region, ends.part(counted), y[counted], J[counted], deadline)


def _solve_with_slack(
    H: Array, g: Array, region: Region, band: Band, y: Array, J: Array, deadline: float
) -> Array:
    """With a variable t for each entry, which costs t^2: low <= y + J s - t / root(weight) <= high."""
    n, m, root = len(g), len(y), np.sqrt(band.weight)
    wider, A = np.eye(n + m), np.zeros((len(region.A) + m, n + m))
    wider[:n, :n], A[: len(region.A), :n] = H, region.A
    A[len(region.A) :] = np.hstack([root[:, None] * J, -np.eye(m)])
    free = np.full(m, np.inf)
    low = np.concatenate([region.low[:n], -free, region.low[n:], root * (band.low - y)])
    high = np.concatenate([region.high[:n], free, region.high[n:], root * (band.high - y)])
    return _solve(wider, np.concatenate([g, np.zeros(m)]), Region(A, low, high), deadline)[:n]


def _solve(H: Array, g: Array, region: Region, deadline: float) -> Array:
    if (left := deadline - time.perf_counter()) <= 0:
        raise SolverFailed
    step, _, flag, _ = daqp.solve(H, g, region.A, region.high, region.low, primal_tol=1e-9, time_limit=left)
    if flag < 1 or not np.isfinite(step).all():
        raise SolverFailed
    return step


class Costed(Protocol):
    @property
    def cost(self) -> float: ...


Point = TypeVar("Point", bound=Costed)


class Problem(Protocol[Point]):
    def step(self, point: Point, deadline: float) -> tuple[Array, float]:
        """The best step by the linearisation at this point, and the cost that it promises."""

    def moved(self, point: Point, step: Array) -> Point: ...


class Descent(NamedTuple, Generic[Point]):
    point: Point
    ending: Ending
    iterations: int


def descend(problem: Problem[Point], point: Point, deadline: float, enough: float = 0.0) -> Descent[Point]:
    """From a feasible point to one that never costs more, however it ends.

    It stops once a full step costs what it promised, to within `enough` or a small share of the cost:
    the linearisation was then good, and another would find nothing.
    """
    for iteration in range(1, MOST_ITERATIONS + 1):
        try:
            step, promised = problem.step(point, deadline)
        except SolverFailed:
            return Descent(
                point, "time_limit" if time.perf_counter() >= deadline else "solver_failed", iteration - 1
            )
        hoped = point.cost - promised
        if not hoped > _NEGLIGIBLE:
            break
        small = _TOLERANCE * promised + enough
        for share in _SHARES if hoped > small else _SHARES[:1]:
            if (trial := problem.moved(point, share * step)).cost < point.cost - 0.1 * share * hoped:
                break
        else:
            break
        point = trial
        if share == 1 and abs(point.cost - promised) <= small:
            break
    return Descent(point, "ok", iteration)
