"""The steady state to steer to, by the ranks of what is asked of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium
from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.control.behaviour import Behaviour
from steadyplant.control.qp import Band, Ending, Region, SolverFailed, failure
from steadyplant.control.ranked import Goal, Price, ranked_step
from steadyplant.control.settings import Settings
from steadyplant.control.spec import Objective
from steadyplant.stability.intervals import Box

_ITERATIONS = 20
_SHARES = (1.0, 0.5, 0.2, 0.05, 0.01, 0.001)
_STILL = 1e-7
"""Of a span: a target is left exactly where it is rather than moved by less."""
_NEAR = 1e-4
"""Of a span. The next step starts from here, and so gets nearer."""


class Found(NamedTuple):
    point: Equilibrium
    """A level's output is its rate."""
    near: Equilibrium
    """One close by that has been linearised already."""
    prices: list[Price]
    """Of the model's inputs and then its outputs, for each of their own units."""
    ending: Ending


class Uncertain(NamedTuple):
    """Moves of the free inputs whose effect on some outputs has no settled sign."""

    outputs: Mask
    directions: Array
    """(directions, free), orthonormal, in spans."""

    @classmethod
    def of(cls, gain: Array, errors: Array, outputs: Mask) -> "Uncertain":
        """Those singular directions of the gain (ny, free) that are under two standard errors from zero."""
        left, sizes, right = np.linalg.svd(gain[outputs], full_matrices=False)
        along = np.einsum("ik,dij,kj->dk", left, errors[:, outputs], right)
        deviation = np.sqrt((along**2).sum(axis=0) / max(len(errors), 1))
        return cls(outputs, right[(sizes < 2 * deviation) & (sizes > 1e-9)])

    def trusted(self, gain: Array) -> Array:
        """The gain, with no effect in those directions."""
        return gain - self.outputs[:, None] * (gain @ self.directions.T @ self.directions)


@dataclass(frozen=True)
class TargetProblem:
    """Its signals are the free inputs, the outputs and the uncertain directions, all in spans."""

    behaviour: Behaviour
    settings: Settings
    free: Indices
    allowed: Box
    """(nu,), with low = high for an input that is not free."""
    load: Array
    """(ny,) what the loads will add to each output in the end, or to a level at each sample."""
    balanced: Mask
    """The levels that must come to rest."""
    limits: Box
    reference: Box
    """These two are on the model's outputs, with the load taken off."""
    uncertain: Uncertain

    def solve(self, last: Equilibrium, deadline: float) -> Found:
        """From the last target. If that falls short, it may be a local minimum: try the survey's best too."""
        start = self._at(self.behaviour.survey[0] if self.behaviour.linear else last, last.u)
        if not len(self.free):
            return Found(start, start, [], "ok")
        found = self._from(start, deadline)
        if self.behaviour.linear or found.ending != "ok":
            return found
        misses = self._misses(found.point)
        if not (misses[:-1] > 10 * _NEAR).any() and not self._costs.any():
            return found
        if _ahead(self._misses(start), misses, _NEAR):
            found, misses = found._replace(point=start), self._misses(start)
        if (misses[:-1] > 10 * _NEAR).any() and not len(self.uncertain.directions):
            best = min(self.behaviour.survey, key=lambda point: self._misses(point).tolist())
            other = self._from(self._at(best, best.u), deadline)
            # It must be clearly better, or noise would throw the target back and forth.
            if _ahead(self._misses(other.point), misses, 0.1 * np.abs(misses) + _NEAR):
                return other
        return found

    def _from(self, point: Equilibrium, deadline: float) -> Found:
        """Each step is the best for the linearisation, and is cut until the model bears that out."""
        behaviour, free, span = self.behaviour, self.free, self.behaviour.input_span[self.free]
        for _ in range(_ITERATIONS):
            near = behaviour.survey[0] if behaviour.linear else point
            gain = near.gain[:, free] * span / behaviour.steady_span[:, None]
            J = np.concatenate([np.eye(len(free)), self.uncertain.trusted(gain), self.uncertain.directions])
            region = Region(
                J[:0], *((end - point.u)[free] / span for end in (self.allowed.low, self.allowed.high))
            )
            try:
                step, prices = ranked_step(
                    self._goals, self._costs, self._signals(point), J, region, deadline
                )
            except SolverFailed:
                return Found(point, near, [], failure(deadline))
            if np.abs(step).max() < _STILL:
                break
            for share in _SHARES:
                u, promised = point.u.copy(), share * gain @ step
                u[free] += share * step * span
                trial = self._at(near, u)
                error = np.linalg.norm((trial.y - point.y) / behaviour.steady_span - promised)
                if error <= 0.5 * np.linalg.norm(promised) + _NEAR:
                    break
            else:
                break
            point = trial
            if error <= _NEAR:
                break
        return Found(point, near, self._in_plant_units(prices), "ok")

    def _at(self, near: Equilibrium, u: Array) -> Equilibrium:
        u = np.minimum(np.maximum(u, self.allowed.low), self.allowed.high)
        if self.behaviour.linear:
            return Equilibrium(near.system, u, near.x[:0], near.y + near.gain @ (u - near.u))
        return near.moved(u)

    @cached_property
    def _spans(self) -> Array:
        spare = np.ones(len(self.uncertain.directions))
        return np.concatenate([self.behaviour.input_span[self.free], self.behaviour.steady_span, spare])

    def _signals(self, point: Equilibrium) -> Array:
        spare = np.zeros(len(self.uncertain.directions))
        return np.concatenate([point.u[self.free], point.y, spare]) / self._spans

    @cached_property
    def _costs(self) -> Array:
        costs, nu = self.settings.costs, len(self.allowed.low)
        spare = np.zeros(len(self.uncertain.directions))
        return np.concatenate([costs[self.free], costs[nu:], spare]) * self._spans

    @cached_property
    def _goals(self) -> list[Goal]:
        settings, n, settles = self.settings, len(self.free), ~self.behaviour.level
        goals: list[Goal] = []

        def add(objective: Objective, first: int, low: Array, high: Array, weight: Array) -> None:
            if weight.any():
                band = np.zeros((3, len(self._spans)))
                band[:, first : first + len(weight)] = low, high, weight
                goals.append(Goal(objective, Band(band[0] / self._spans, band[1] / self._spans, band[2])))

        add("balance", n, -self.load, -self.load, self.balanced)
        limited = settles & settings.limited
        for rank in sorted(set(settings.ranks[limited].tolist())):
            add("output_limits", n, self.limits.low, self.limits.high, limited & (settings.ranks == rank))
        referenced = settles & (np.isfinite(self.reference.low) | np.isfinite(self.reference.high))
        add("reference", n, self.reference.low, self.reference.high, referenced * settings.output_weights)
        if settings.optimises:
            still, wanted = np.zeros(len(self.uncertain.directions)), settings.input_targets[self.free]
            add("reference", n + len(settles), still, still, still + 1)
            add("input_targets", 0, np.nan_to_num(wanted), np.nan_to_num(wanted), np.isfinite(wanted))
        return goals

    def _misses(self, point: Equilibrium) -> Array:
        """Each goal's, and last the cost, as a share of what a span can change it by."""
        signals = self._signals(point)
        cost = self._costs @ signals / (np.abs(self._costs).max() or 1.0)
        return np.array([*(goal.miss(signals) for goal in self._goals), cost])

    def _in_plant_units(self, prices: Sequence[Price]) -> list[Price]:
        nu, ny = len(self.allowed.low), len(self.load)
        places = [*self.free.tolist(), *range(nu, nu + ny)]
        return [
            price._replace(signal=places[price.signal], slope=price.slope / self._spans[price.signal])
            for price in prices
            if price.signal < len(places)
        ]


def _ahead(misses: Array, others: Array, tolerance: Array | float) -> bool:
    """Whether these are the smaller, at the first rank where the two differ."""
    differing = np.flatnonzero(np.abs(misses - others) > tolerance)
    return len(differing) > 0 and bool(misses[differing[0]] < others[differing[0]])
