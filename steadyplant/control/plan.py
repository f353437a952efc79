"""The optimal control problem of one step, by single shooting and Gauss-Newton. All costs are in spans.

    minimise  the bands' costs of y  +  sum of move_weight du^2  +  sum of pull (u - target)^2

The sums run over the horizon and the tail. The free inputs move for `moves` samples, and then stay at the
target. Every plan is simulated, so its cost is exact. Only its Jacobian may come from step responses.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium
from steadyplant.base.arrays import Array, Indices
from steadyplant.control.blocking import Blocking
from steadyplant.control.qp import Band, Ending, Region, SolverFailed, best_step, failure
from steadyplant.engine import LANES
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box

_ITERATIONS = 25
_TOLERANCE = 5e-3
"""The share of the cost that is not worth another iteration."""
_NEGLIGIBLE = 1e-15
_SHARES = (1.0, 0.5, 0.2, 0.05, 0.01, 0.001)
_EXACT_WORK = 30_000_000
"""Vector multiplications that an exact Jacobian may take."""
_EXACT_ROWS = 40


class Plan(NamedTuple):
    inputs: Array
    """(rows, nu), the tail included."""
    outputs: Array
    """(rows, ny) the model's, from the next measurement on, without the loads."""
    end: Array
    """The model's state after the last row."""


class Descent(NamedTuple):
    plan: Plan
    ending: Ending
    iterations: int


@dataclass(frozen=True)
class Shape:
    """What all steps have in common that move the same inputs."""

    model: ModelCore
    blocking: Blocking
    free: Indices

    @cached_property
    def skipped(self) -> int:
        """1 without feedthrough, where the first row's outputs are the measurement that is already in."""
        return int(not self.model.definition.feedthrough)

    @cached_property
    def span(self) -> Array:
        return self.blocking.behaviour.input_span[self.free]

    @cached_property
    def jacobian(self) -> Array:
        """(rows, ny, knots, free): of the outputs in their own units, at the middle of the range."""
        blocking = self.blocking
        columns = np.searchsorted(blocking.manipulated, self.free)
        return (
            blocking.jacobian[:, :, :-1].take(columns, axis=3) * blocking.behaviour.output_span[:, None, None]
        )

    @cached_property
    def directions(self) -> Array | None:
        """(rows, taps, variables) for the first rows of an exact Jacobian, if needed and affordable."""
        blocking, taps, core = self.blocking, self.model.taps, self.model.rates.core
        rows = self.skipped + min(max(blocking.moves, _EXACT_ROWS) + taps.longest, blocking.length)
        passes = -(-len(blocking.knots) * len(self.free) // LANES)
        work = rows * passes * (core.coefficients.size + LANES * core.nu)
        if blocking.behaviour.linear or work > _EXACT_WORK:
            return None
        times = np.arange(rows)[:, None] - taps.lags
        shares = np.pad(blocking.basis, ((0, 1), (0, 0)))[np.clip(times, -1, blocking.moves)]
        sizes = (taps.sources[:, None] == self.free) * self.span
        return (shares[..., None] * sizes[:, None]).reshape(rows, core.nu, -1)

    @cached_property
    def line_scaling(self) -> list[Array]:
        """The offsets and scales of the delay lines in the model's state."""
        return [
            self.model.taps.held(part) for part in self.model.definition.scaling(self.model.definition.inputs)
        ]

    @cached_property
    def segments(self) -> Array:
        """From the variables to the change of each free input in a sample of each straight piece."""
        return np.kron(self.blocking.changes[self.blocking.segments], np.eye(len(self.free)))


def within_limits(moves: Array, applied: Array, limits: Box, rate: Array) -> Array:
    """The moves (samples, inputs), each clipped in turn. Where the limits disagree, the rate gives way."""
    moves = np.minimum(np.maximum(moves, limits.low), limits.high)
    over = (np.abs(moves - np.concatenate([applied[None], moves[:-1]])) > rate).any(axis=1)
    if over.any():
        for k in range(over.argmax(), len(moves)):
            before = moves[k - 1] if k else applied
            near = np.minimum(np.maximum(moves[k], before - rate), before + rate)
            moves[k] = np.minimum(np.maximum(near, limits.low), limits.high)
    return moves


@dataclass(frozen=True)
class PlanProblem:
    shape: Shape
    state: Array
    levels: Array
    """(ny,) where the model's levels stand."""
    held: Array
    """(rows, nu): the target for the free inputs, and the forecast for the others."""
    bands: Sequence[Band]
    near_target: Equilibrium
    applied: Array
    limits: Box
    rate: Array
    move_weight: Array
    pull: Array
    leeway: Array
    """How far the first move may be from the last plan's, and then twice that with each sample. These six
     are of the free inputs."""

    def plan(self, moves: Array) -> Plan:
        inputs = self.held.copy()
        inputs[: len(moves), self.shape.free] = within_limits(moves, self.applied, self.limits, self.rate)
        return self.simulated(inputs)

    def simulated(self, inputs: Array) -> Plan:
        model, level = self.shape.model, self.shape.blocking.behaviour.level
        outputs, end = model.rates.run(inputs, self.state)
        outputs = outputs[self.shape.skipped :]
        if model.definition.integrating:
            outputs[:, level] = outputs[:, level].cumsum(axis=0) + self.levels[level]
        return Plan(inputs, outputs, end)

    def cost(self, plan: Plan) -> float:
        return self._input_cost(self._moves(plan)) + sum(band.cost(plan.outputs) for band in self.bands)

    def descend(self, shifted: Plan, deadline: float) -> Descent:
        """From the plan that meets `shifted` at the knots, to one that never costs more, however it ends.

        It stops once a full step costs what it promised, to within a small share: the linearisation was
        then good, and another would find nothing.
        """
        blocking, span = self.shape.blocking, self.shape.span
        if time.perf_counter() >= deadline:
            return Descent(shifted, "time_limit", 0)
        first = self._moves(shifted)[blocking.knots]
        plan = self.plan(blocking.basis @ first)
        cost = self._judged(self._moves(plan), plan.outputs[blocking.rows].ravel())
        for iteration in range(1, _ITERATIONS + 1):
            moves, y, J = self._moves(plan), plan.outputs[blocking.rows].ravel(), self._jacobian(plan)
            region, gradient = self._region(moves, first), self._gradient(moves)
            try:
                step = best_step(self._hessian, gradient, cost, region, self._judged_bands, y, J, deadline)
            except SolverFailed:
                return Descent(plan, failure(deadline), iteration - 1)
            change = blocking.basis @ step.reshape(-1, len(span)) * span
            promised = self._judged(moves + change, y + J @ step)
            hoped, small = cost - promised, _TOLERANCE * promised
            if not hoped > _NEGLIGIBLE:
                break
            for share in _SHARES if hoped > small else _SHARES[:1]:
                trial = self.plan(moves + share * change)
                reached = self._judged(self._moves(trial), trial.outputs[blocking.rows].ravel())
                if reached < cost - 0.1 * share * hoped:
                    break
                if time.perf_counter() >= deadline:
                    return Descent(plan, "time_limit", iteration - 1)
            else:
                break
            plan, cost = trial, reached
            if blocking.behaviour.linear or (share == 1 and abs(cost - promised) <= small):
                break
        return Descent(plan, "ok", iteration)

    def _moves(self, plan: Plan) -> Array:
        return plan.inputs[: self.shape.blocking.moves, self.shape.free]

    @cached_property
    def _target(self) -> Array:
        return self.held[-1:, self.shape.free]

    def _changes(self, moves: Array) -> Array:
        path = np.concatenate([self.applied[None], moves, self._target])
        return (path[1:] - path[:-1]) / self.shape.span

    def _input_cost(self, moves: Array) -> float:
        changes, distances = self._changes(moves), (moves - self._target) / self.shape.span
        return float(np.vdot(changes * self.move_weight, changes) + np.vdot(distances * self.pull, distances))

    @cached_property
    def _judged_bands(self) -> list[Band]:
        return [band.thinned(self.shape.blocking.rows, self.shape.blocking.widths) for band in self.bands]

    def _judged(self, moves: Array, y: Array) -> float:
        """The cost as the judged rows have it."""
        return self._input_cost(moves) + sum(band.cost(y) for band in self._judged_bands)

    @cached_property
    def _hessian(self) -> Array:
        return self.shape.blocking.input_hessian(self.move_weight, self.pull)

    def _gradient(self, moves: Array) -> Array:
        blocking, distances = self.shape.blocking, (moves - self._target) / self.shape.span
        by_moves = blocking.changes.T @ self._changes(moves) * self.move_weight
        return (by_moves + blocking.basis.T @ distances * self.pull).ravel()

    @cached_property
    def _at_target(self) -> Array:
        """The Jacobian from the step responses, with each path's gain as it is at the target."""
        shape, behaviour = self.shape, self.shape.blocking.behaviour
        if behaviour.linear:
            return shape.jacobian
        usual = behaviour.gain[:, shape.free]
        here = self.near_target.gain[:, shape.free] * shape.span / behaviour.steady_span[:, None]
        lasting = np.abs(usual) > 0.1 * behaviour.effect[:, shape.free]
        return shape.jacobian * np.where(lasting, here / usual, 1.0)[:, None]

    def _jacobian(self, plan: Plan) -> Array:
        """(judged rows * ny, variables)."""
        shape, rows, directions = self.shape, self.shape.blocking.rows, self.shape.directions
        size = len(shape.blocking.knots) * len(shape.free)
        if directions is None:
            return self._at_target.reshape(-1, size)
        rates, level, (offset, scale) = shape.model.rates, shape.blocking.behaviour.level, shape.line_scaling
        lines, x = self.state[: len(scale)] * scale + offset, self.state[len(scale) :]
        tapped = rates.taps.read(plan.inputs[: len(directions)], lines)
        exact = rates.core.tangents(tapped, x, np.zeros((len(x), size)), directions)[1].outputs[
            shape.skipped :
        ]
        if shape.model.definition.integrating:
            exact[:, level] = exact[:, level].cumsum(axis=0)
        J = exact[rows[rows < len(exact)]]
        if len(J) < len(rows):
            J = np.concatenate([J, self._at_target[len(J) :].reshape(-1, *J.shape[1:])])
        return J.reshape(-1, size)

    def _region(self, moves: Array, first: Array) -> Region:
        """Input limits and rate limits. A change that is over its limit already may not grow.

        That is the first if the applied input was outside the limits, and the last if the target is
        out of the horizon's reach.
        """
        shape, knots = self.shape, moves[self.shape.blocking.knots]
        leeway = np.outer(2.0 ** np.minimum(shape.blocking.knots, 10), self.leeway)
        low = np.maximum(self.limits.low, np.minimum(first - leeway, knots)) - knots
        high = np.minimum(self.limits.high, np.maximum(first + leeway, knots)) - knots
        low, high = (low / shape.span).ravel(), (high / shape.span).ravel()
        if np.isinf(self.rate).all():
            return Region(shape.segments[:0], low, high)
        changes = self._changes(moves)[shape.blocking.segments]
        most = np.maximum(self.rate / shape.span, np.abs(changes)).ravel()
        rows, changes = np.isfinite(most), changes.ravel()
        low, high = np.append(low, (-most - changes)[rows]), np.append(high, (most - changes)[rows])
        return Region(shape.segments[rows], low, high)
