"""Comparison systems: bounds on a difference of states by a linear system with no negative entry."""

from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.stability.proof import Condition, Response
from steadyplant.stability.rounding import TINY, Unproved, resolvent, up


@dataclass(frozen=True)
class Comparison:
    """A vector e >= 0 that measures the difference between two runs, and obeys

        e+ <= (1 - a) e + a (K e + B |du|)      for some a, which may vary, with opening <= a <= 1.

    For a gated cell, e is |dx| and a is one minus its update gate. If K v < v for some v > 0, then
    e fades, however small the opening is.
    """

    K: Array
    B: Array
    opening: Array
    readout: Array
    """|dy| <= readout @ e."""
    start: Array | float = 1.0
    """e[0] <= start max |dx[0]|."""
    spread: Array | float = 1.0
    """max |dx| <= max(spread * e)."""

    def condition(self, name: str, v: Array) -> Condition:
        quantity = np.max((up(self.K @ v) + TINY) / v) if (v > 0).all() else np.inf
        return Condition.below_one(name, "delta_iss", quantity)

    def response(self, rate: float) -> Response:
        """If (K + diag((1 - r) / opening)) g + B U <= g, then e <= r^k g implies e+ <= r^(k+1) g."""
        if not (self.opening > 0).all():
            raise Unproved
        M = self.K + np.diag((1 - rate) / self.opening)
        start = np.broadcast_to(self.start, len(M))
        solution = resolvent(M, np.column_stack([start, self.B]))
        free, forced = solution[:, 0] * np.max(start / solution[:, 0]), solution[:, 1:]
        spread = np.broadcast_to(self.spread, len(M))
        state_gain = (spread[:, None] * forced).max(axis=0, initial=0.0)
        return Response(self.readout @ free, self.readout @ forced, float(np.max(spread * free)), state_gain)
