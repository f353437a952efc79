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
_ROOM = 1e-8
"""What later goals may take from one that is missed, so that rounding leaves them a solution."""
_BINDS = 1e-4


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

    The first signals are the inputs, which `limits` bounds. Each goal is a least-squares problem with a
    slack variable for each of its signals, and what it achieves is a constraint on those that follow.
    """
    n, prices = J.shape[1], []
    step, low, high = np.zeros(n), np.full(len(J), -np.inf), np.full(len(J), np.inf)
    low[:n], high[:n] = limits.low, limits.high

    def stage(objective: Objective, damping: float, g: Array, slack: Region, unit: float) -> Array:
        kept = n + np.flatnonzero(np.isfinite(low[n:]) | np.isfinite(high[n:]))
        free = np.full(len(slack.A), np.inf)
        A = np.zeros((len(kept) + len(free), n + len(free)))
        A[: len(kept), :n], A[len(kept) :, :n], A[len(kept) :, n:] = J[kept], slack.A, -np.eye(len(free))
        region = Region(
            A,
            np.concatenate([low[:n], -free, low[kept], slack.low]),
            np.concatenate([high[:n], free, high[kept], slack.high]),
        )
        H = np.diag(np.concatenate([np.full(n, damping), np.ones(len(free))]))
        found, multipliers = solve(H, np.concatenate([g, np.zeros(len(free))]), region, deadline)
        miss = np.linalg.norm(found[n:]) if len(free) else 1.0
        if miss > _BINDS:
            slopes = np.concatenate([multipliers[:n], multipliers[n + len(free) :][: len(kept)]]) / miss
            for signal, slope in zip([*range(n), *kept.tolist()], slopes.tolist(), strict=True):
                if abs(slope) > _BINDS:
                    prices.append(Price(signal, slope > 0, objective, abs(slope) * unit))
        return found[:n]

    for goal in goals:
        rows = np.flatnonzero(goal.band.weight)
        below, above = goal.band.low[rows] - signals[rows], goal.band.high[rows] - signals[rows]
        if goal.miss(signals + J @ step) > _MET:
            unit = np.sqrt(goal.band.weight.max())
            root = np.sqrt(goal.band.weight[rows]) / unit
            slack = Region(root[:, None] * J[rows], root * below, root * above)
            step = stage(goal.objective, _DAMPING, np.zeros(n), slack, unit)
        got = J[rows] @ step
        low[rows] = np.minimum(np.maximum(low[rows], np.where(got < below, got - _ROOM, below)), got)
        high[rows] = np.maximum(np.minimum(high[rows], np.where(got > above, got + _ROOM, above)), got)
    if unit := np.abs(g := costs @ J).max():
        step = stage("costs", _COST_DAMPING, g / unit, Region(J[:0], g[:0], g[:0]), unit)
    return step, prices
