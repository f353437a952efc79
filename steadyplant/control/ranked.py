"""Goals in order of rank, on signals that are linear in a step. Each is met as far as those before allow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.control.qp import Band, Region, solve
from steadyplant.control.spec import Objective

_DAMPING = 1e-8
"""Makes a step the shortest of those that are equally good, so that spare inputs stay where they are."""
_COST_DAMPING = 1e-3
"""Makes the linear program a QP. It shortens a step, and does not move the point where the steps end."""
_MET = 1e-10
_BINDS = 1e-5
"""A smaller miss, or a smaller price, may be the damping's."""
_INDEPENDENT = 1e-9


class Goal(NamedTuple):
    objective: Objective
    band: Band
    """On the signals. Those with no weight are no part of it."""

    def miss(self, signals: Array) -> float:
        return self.band.cost(signals) ** 0.5


class Price(NamedTuple):
    """How fast an objective would fall if a signal's limit gave way."""

    signal: int
    high: bool
    objective: Objective
    slope: float


def ranked_step(
    goals: Sequence[Goal], costs: Array, signals: Array, J: Array, limits: Region, deadline: float
) -> tuple[Array, list[Price]]:
    """The step s that meets the goals on signals + J s in turn, and then minimises costs @ J s.

    The first signals are the inputs, which `limits` bounds.
    """
    search = _Search(J, limits, deadline)
    for goal in goals:
        search.meet(goal, signals)
    search.minimise(costs @ J)
    return search.step, search.prices


class _Search:
    """Each goal is a least-squares problem, with a slack variable for each of its signals.

    What all of its solutions have in common is then fixed: set points, misses, and the limits that bind.
    Later goals move only in the null space of those, so their constraints always leave them some room.
    """

    def __init__(self, J: Array, limits: Region, deadline: float) -> None:
        self._J, self._deadline, n = J, deadline, J.shape[1]
        self.step, self._directions = np.zeros(n), np.eye(n)
        self.prices: list[Price] = []
        self._low, self._high = np.full(len(J), -np.inf), np.full(len(J), np.inf)
        self._low[:n], self._high[:n] = limits.low, limits.high
        self._fixed = np.zeros(len(J), bool)

    def meet(self, goal: Goal, signals: Array) -> None:
        rows = np.flatnonzero(goal.band.weight)
        below, above = goal.band.low[rows] - signals[rows], goal.band.high[rows] - signals[rows]
        if goal.miss(signals + self._J @ self.step) > _MET:
            unit = np.sqrt(goal.band.weight.max())
            root = np.sqrt(goal.band.weight[rows]) / unit
            slack = Region(root[:, None] * self._J[rows], root * below, root * above)
            self._improve(goal.objective, _DAMPING, 0 * self.step, slack, unit)
        got = self._J[rows] @ self.step
        self._fixed[rows] |= (below == above) | (np.maximum(below - got, got - above) > _BINDS)
        self._low[rows] = np.minimum(np.maximum(self._low[rows], below), got)
        self._high[rows] = np.maximum(np.minimum(self._high[rows], above), got)

    def minimise(self, gradient: Array) -> None:
        if unit := np.abs(gradient).max():
            none = Region(self._J[:0], gradient[:0], gradient[:0])
            self._improve("costs", _COST_DAMPING, gradient / unit, none, unit)

    def _improve(
        self, objective: Objective, damping: float, gradient: Array, slack: Region, unit: float
    ) -> None:
        if self._fixed.any():
            _, sizes, axes = np.linalg.svd(self._J[self._fixed] @ self._directions)
            self._directions = self._directions @ axes[(sizes > _INDEPENDENT).sum() :].T
            self._fixed[:] = False
        Z, m = self._directions, len(slack.A)
        if not (n := Z.shape[1]):
            return
        J, at, reached = self._J @ Z, self._J @ self.step, slack.A @ self.step
        kept = np.flatnonzero(np.isfinite(self._low) | np.isfinite(self._high))
        kept = kept[np.abs(J[kept]).max(axis=1) > _INDEPENDENT]
        A = np.zeros((len(kept) + m, n + m))
        A[: len(kept), :n], A[len(kept) :, :n], A[len(kept) :, n:] = J[kept], slack.A @ Z, -np.eye(m)
        low = np.concatenate([(self._low - at)[kept], slack.low - reached])
        high = np.concatenate([(self._high - at)[kept], slack.high - reached])
        H = np.diag(np.concatenate([np.full(n, damping), np.ones(m)]))
        g = np.concatenate([(gradient + damping * self.step) @ Z, np.zeros(m)])
        found, multipliers = solve(H, g, Region(A, low, high), self._deadline)
        self.step = self.step + Z @ found[:n]
        if (miss := np.linalg.norm(found[n:]) if m else 1.0) > _BINDS:
            for signal, slope in zip(kept.tolist(), (multipliers / miss).tolist(), strict=False):
                if abs(slope) > max(_BINDS, 10 * _DAMPING / miss):
                    self._fixed[signal] = True
                    self.prices.append(Price(signal, slope > 0, objective, abs(slope) * unit))
