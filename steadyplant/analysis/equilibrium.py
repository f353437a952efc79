"""Equilibria of a model, and its linearisation at them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.engine import Simulator
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.initial_state import rest
from steadyplant.models.jacobian import linearised, poles, power, resolvent
from steadyplant.stability.intervals import Box

LONGEST_SETTLING = 100_000
_CHORD_STEPS = 12


class _Uncertified(NamedTuple):
    definition: Definition
    weights: Weights


class Undelayed:
    """A model without its dead times and its sums, in the plant's units. A level's output is its rate.

    Dead times change no steady state, but can be most of a model's states.
    """

    def __init__(self, model: ModelCore | _Uncertified) -> None:
        self.definition, self.taps, self._weights = model.definition, model.definition.taps, model.weights
        self.simulator = Simulator.of(model.definition.of_rates().undelayed_graph(), model.weights)
        self.states = slice(self.taps.size, self.taps.size + self.simulator.nx)
        """Its place in the model's state."""
        self.allowed = (
            model.state_set[self.states]
            if isinstance(model, ModelCore)
            else Box.around_zero(self.simulator.nx)
        )

    @classmethod
    def of(cls, definition: Definition, weights: Weights) -> "Undelayed":
        """For weights that have no certificate yet."""
        return cls(_Uncertified(definition, weights))

    @cached_property
    def core(self) -> Simulator:
        """The same, with an input for each tap."""
        return Simulator.of(self.definition.of_rates().core_graph(), self._weights)

    def at(self, u: Array) -> "Equilibrium":
        x = rest(self.simulator, u, self.allowed)
        return Equilibrium(self, u, x, self.simulator.run(u[None], x).outputs[0])


@dataclass(frozen=True)
class Equilibrium:
    """x, y = step(x, u) of the undelayed model."""

    system: Undelayed
    u: Array
    x: Array
    y: Array

    @cached_property
    def matrices(self) -> tuple[Any, Array, Array, Array]:
        """A, B, C, D. A may be sparse."""
        return linearised(self.system.simulator, self.u, self.x)

    @cached_property
    def _resolve(self) -> Callable[[Array], Array]:
        """Multiplies by (I - A)^-1. The margin keeps it finite where a wild input has frozen a gate."""
        return resolvent(self.matrices[0], 1 + 1e-14)

    @cached_property
    def gain(self) -> Array:
        """(ny, nu): C (I - A)^-1 B + D."""
        _, B, C, D = self.matrices
        return C @ self._resolve(B) + D

    @cached_property
    def poles(self) -> Array:
        return poles(self.matrices[0])

    @property
    def spectral_radius(self) -> float:
        return float(np.abs(self.poles).max(initial=0.0))

    @cached_property
    def at_rest(self) -> bool:
        """A model that is not certified may have no equilibrium. x is then where a long run ended."""
        following = self.system.simulator.run(self.u[None], self.x).state
        finite = all(np.isfinite(part).all() for part in (self.y, self.poles, *self.matrices[1:]))
        return finite and np.allclose(following, self.x, rtol=1e-6, atol=1e-9)

    @cached_property
    def settles(self) -> bool:
        """Whether this is an equilibrium, and a stable one."""
        return self.at_rest and self.spectral_radius < 1 - 1e-12

    @cached_property
    def settled_gain(self) -> Array:
        """`gain`, or NaN if the model does not settle here."""
        return self.still_to_come(0) + self.matrices[3]

    def still_to_come(self, rows: int) -> Array:
        """(ny, nu) what is left of an undelayed unit step's response: C A^rows (I - A)^-1 B, or NaN."""
        A, B, C, D = self.matrices
        if not self.settles:
            return np.full(D.shape, np.nan)
        return C @ (power(A, rows) @ self._resolve(B))

    def step_response(self, input: int, size: float, rows: int) -> Array:
        """(rows, ny) the outputs' change from the row of the step, with dead times and ramps."""
        system, taps = self.system, self.system.taps
        stepped = self.u + size * np.eye(len(self.u))[input]
        tapped = taps.read(np.tile(stepped, (rows, 1)), taps.held(self.u))
        response, levels = system.core.run(tapped, self.x).outputs - self.y, system.definition.levels
        response[:, levels] = response[:, levels].cumsum(axis=0)
        return response

    def settling_samples(self, share: float, steps: Array) -> int:
        """Until the responses to small steps (nu,) are within this share of each output's largest.

        Dead times count, and a level has settled when its rate has. At most LONGEST_SETTLING.
        """
        if not self.settles:
            return LONGEST_SETTLING
        A, B, C, _ = self.matrices
        x, left = self._resolve(B) * steps, []
        # Past the slowest mode's own settling, twice over, no response can come back.
        rows = 2 * min(len(x), 100) + 2 * np.log(share) / np.log(max(self.spectral_radius, 0.1))
        stride = int(np.ceil(min(rows, LONGEST_SETTLING) / 500))
        leap = power(A, stride)
        for _ in range(int(min(rows, LONGEST_SETTLING) / stride) + 1):
            left.append(np.abs(C @ x).max(axis=1))
            x = leap @ x
        size = np.maximum(np.max(left, axis=0), np.abs(self.gain * steps).max(axis=1))
        last = np.flatnonzero((np.array(left) > share * size).any(axis=1)).max(initial=0)
        return min(int(last + 1) * stride + self.system.taps.longest, LONGEST_SETTLING)

    @property
    def model_state(self) -> Array:
        """The whole model's, with any levels at their offsets."""
        definition = self.system.definition
        offset, scale = definition.scaling(definition.inputs)
        lines = self.system.taps.held((self.u - offset) / scale)
        return np.concatenate([lines, self.x, np.zeros(len(definition.levels))])

    def moved(self, u: Array) -> "Equilibrium":
        """The equilibrium for another input: by the chord method from this one, or else from afar."""
        if (u == self.u).all():
            return self
        x, before = self.x + self._resolve(self.matrices[1] @ (u - self.u)), np.inf
        for _ in range(_CHORD_STEPS):
            y, following = self.system.simulator.run(u[None], x)
            correction = self._resolve(following - x)
            if (size := float(correction @ correction)) < 1e-18:
                return Equilibrium(self.system, u, x, y[0])
            if not size < before / 4:
                break
            x, before = x + correction, size
        return self.system.at(u)
