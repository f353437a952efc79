"""The optimal control problem of one step, by single shooting.

    minimise  sum over the horizon and the tail of the bands' costs of y  +  sum of move_weight (du / span)^2

The free inputs move at each of the first `moves` samples, and then stay at the target. The tail is
simulated like the rest, so its cost is exact. Only its Jacobian is that of the target's linearisation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium
from steadyplant.base.arrays import Array, Indices
from steadyplant.control.descent import Band, Region, best_step
from steadyplant.engine import Simulator
from steadyplant.stability.intervals import Box


class Plan(NamedTuple):
    moves: Array
    """(moves, free inputs)."""
    inputs: Array
    """(rows, nu), the tail included."""
    outputs: Array
    """Flat, from the next measurement on, and without the bias."""
    cost: float


@dataclass(frozen=True)
class Shape:
    """What all steps have in common that move the same inputs."""

    moves: int
    head: int
    """Predicted samples until every move has passed its dead time. The tail follows them."""
    skipped: int
    """1 without feedthrough, where the first row's outputs are the measurement that is already in."""
    nu: int
    free: Indices
    span: Array
    move_weight: Array
    """This and `span` are of the free inputs."""

    @cached_property
    def directions(self) -> Array:
        """(rows, nu, moves * free): each variable is one move of one input, in spans."""
        directions = np.zeros((self.skipped + self.head, self.nu, self.moves * len(self.free)))
        variables = np.arange(directions.shape[2])
        move, which = np.divmod(variables, len(self.free))
        directions[move, self.free[which], variables] = self.span[which]
        return directions

    @cached_property
    def differences(self) -> Array:
        """From the variables to the changes of input: from the applied one, and last to the target."""
        steps = np.eye(self.moves + 1, self.moves) - np.eye(self.moves + 1, self.moves, -1)
        return np.kron(steps, np.eye(len(self.free)))

    @cached_property
    def change_weight(self) -> Array:
        return np.tile(self.move_weight, self.moves + 1)

    @cached_property
    def move_hessian(self) -> Array:
        return self.differences.T * self.change_weight @ self.differences


def within_limits(moves: Array, applied: Array, limits: Box, rate: Array) -> Array:
    """The moves (samples, inputs), each clipped in turn. Where the limits disagree, the rate gives way."""
    moves = np.minimum(np.maximum(moves, limits.low), limits.high)
    if (np.abs(moves - np.concatenate([applied[None], moves[:-1]])) > rate).any():
        for move in moves:
            move[:] = applied = np.clip(
                np.clip(move, applied - rate, applied + rate), limits.low, limits.high
            )
    return moves


@dataclass(frozen=True)
class PlanProblem:
    simulator: Simulator
    shape: Shape
    state: Array
    held: Array
    """(rows, nu): the target for the free inputs, and the forecast for the others."""
    applied: Array
    limits: Box
    rate: Array
    """These three are of the free inputs."""
    bands: Sequence[Band]
    near_target: Equilibrium

    def plan(self, moves: Array) -> Plan:
        shape, inputs = self.shape, self.held.copy()
        inputs[: shape.moves, shape.free] = moves = within_limits(moves, self.applied, self.limits, self.rate)
        outputs = self.simulator.run(inputs, self.state).outputs[shape.skipped :].ravel()
        return Plan(moves, inputs, outputs, self._cost(self._changes(moves), outputs))

    def moved(self, plan: Plan, step: Array) -> Plan:
        return self.plan(plan.moves + step.reshape(plan.moves.shape) * self.shape.span)

    def step(self, plan: Plan, deadline: float) -> tuple[Array, float]:
        shape, directions = self.shape, self.shape.directions
        still = np.zeros((len(self.state), directions.shape[2]))
        _, (dy, dx) = self.simulator.tangents(plan.inputs[: len(directions)], self.state, still, directions)
        J, dx = dy[shape.skipped :].reshape(-1, still.shape[1]), dx[self.near_target.system.states]
        head, tail = slice(len(J)), slice(len(J), None)

        curvature, slope = 0.0, 0.0
        for band in (band.part(tail) for band in self.bands):
            excess = band.excess(plan.outputs[tail])
            curvature = curvature + band.weight * ((excess != 0) | (band.low == band.high))
            slope = slope + band.weight * excess
        fading, changes = self._free_response, self._changes(plan.moves)
        H = shape.move_hessian + dx.T @ (fading.T * curvature @ fading) @ dx
        g = (shape.change_weight * changes) @ shape.differences + (slope @ fading) @ dx

        bands = [band.part(head) for band in self.bands]
        step = best_step(H, g, self._region(plan.moves, changes), bands, plan.outputs[head], J, deadline)
        outputs = plan.outputs + np.concatenate([J @ step, fading @ (dx @ step)])
        return step, self._cost(changes + shape.differences @ step, outputs)

    @cached_property
    def _target(self) -> Array:
        return self.held[-1:, self.shape.free]

    def _changes(self, moves: Array) -> Array:
        path = np.concatenate([self.applied[None], moves, self._target])
        return ((path[1:] - path[:-1]) / self.shape.span).ravel()

    def _cost(self, changes: Array, outputs: Array) -> float:
        return float(self.shape.change_weight @ changes**2) + sum(band.cost(outputs) for band in self.bands)

    @cached_property
    def _free_response(self) -> Array:
        """C, C A, C A^2, ... for each sample of the tail, by doubling."""
        A, _, rows, _ = self.near_target.matrices
        needed = (len(self.held) - len(self.shape.directions)) * len(rows)
        while len(rows) < needed:
            rows, A = np.concatenate([rows, rows[: needed - len(rows)] @ A]), A @ A
        return rows

    def _region(self, moves: Array, changes: Array) -> Region:
        """Input limits and rate limits. A change that is over its limit already may not grow.

        That is the first if the applied input was outside the limits, and the last if the target is
        out of the horizon's reach.
        """
        shape = self.shape
        low, high = (((end - moves) / shape.span).ravel() for end in (self.limits.low, self.limits.high))
        if np.isinf(self.rate).all():
            return Region(shape.differences[:0], low, high)
        most = np.maximum(np.tile(self.rate / shape.span, shape.moves + 1), np.abs(changes))
        rows = np.isfinite(most)
        low, high = np.append(low, (-most - changes)[rows]), np.append(high, (most - changes)[rows])
        return Region(shape.differences[rows], low, high)
