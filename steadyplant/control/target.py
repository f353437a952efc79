"""The steady state to steer to: the one nearest the reference that the limits allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium
from steadyplant.base.arrays import Array, Indices
from steadyplant.control.descent import Band, Descent, Region, best_step, descend
from steadyplant.stability.intervals import Box

_DAMPING = 1e-8
"""Makes a step the shortest of those that are equally good, so that spare inputs stay where they are."""
_NEAR = 1e-8
"""The cost of missing by 0.01 % of a span. The next step starts from here, and so gets nearer."""


class Candidate(NamedTuple):
    equilibrium: Equilibrium
    near: Equilibrium
    """One close by that has been linearised already."""
    cost: float


@dataclass(frozen=True)
class TargetProblem:
    """Over the inputs of the indices `free`, within `limits`. The others have low = high there."""

    limits: Box
    free: Indices
    span: Array
    """Of the free inputs."""
    bands: Sequence[Band]
    """On the model's outputs, with the bias taken off."""

    def solve(self, last: Equilibrium, survey: Sequence[Equilibrium], deadline: float) -> Descent[Candidate]:
        """From the last target. If that falls short, it may be a local minimum: try the survey's best too."""
        found = self._from(last, deadline)
        if found.ending == "ok" and found.point.cost > 100 * _NEAR and len(self.free):
            outputs = np.array([point.y for point in survey])
            costs = sum(band.excess(outputs) ** 2 @ band.weight for band in self.bands)
            other = self._from(survey[int(np.argmin(costs))], deadline)
            # It must be clearly better, or noise would throw the target back and forth.
            if other.point.cost < 0.8 * found.point.cost:
                return other
        return found

    def _from(self, start: Equilibrium, deadline: float) -> Descent[Candidate]:
        point = self._candidate(start, start.u)
        return descend(self, point, deadline, _NEAR) if len(self.free) else Descent(point, "ok", 0)

    def _candidate(self, near: Equilibrium, u: Array) -> Candidate:
        point = near.moved(np.minimum(np.maximum(u, self.limits.low), self.limits.high))
        return Candidate(point, near, self._cost(point.y))

    def _cost(self, y: Array) -> float:
        return sum(band.cost(y) for band in self.bands)

    def step(self, point: Candidate, deadline: float) -> tuple[Array, float]:
        at, free, n = point.equilibrium, self.free, len(self.free)
        J = at.gain[:, free] * self.span
        low, high = ((end - at.u)[free] / self.span for end in (self.limits.low, self.limits.high))
        region = Region(np.empty((0, n)), low, high)
        step = best_step(_DAMPING * np.eye(n), np.zeros(n), region, self.bands, at.y, J, deadline)
        return step, self._cost(at.y + J @ step)

    def moved(self, point: Candidate, step: Array) -> Candidate:
        u = point.equilibrium.u.copy()
        u[self.free] += step * self.span
        return self._candidate(point.equilibrium, u)
