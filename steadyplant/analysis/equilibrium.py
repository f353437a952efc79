"""Equilibria of a model, and its linearisation at them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.engine import Simulator
from steadyplant.models.core import ModelCore
from steadyplant.models.initial_state import rest

_CHORD_STEPS = 12


class Undelayed:
    """A model without its dead times, which change no steady state but can be most of its states."""

    def __init__(self, model: ModelCore) -> None:
        self.model = model
        definition = model.definition
        self.states = slice(int(definition.delays.sum()), None)
        """Its place in the model's state, which starts with each input's past."""
        self.allowed = model.state_set[self.states]
        self.simulator = Simulator.of(definition.model_copy(update={"delay": {}}).graph(), model.weights)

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
    def matrices(self) -> tuple[Array, Array, Array, Array]:
        """A, B, C, D."""
        return self.system.simulator.linearize(self.u, self.x)

    @cached_property
    def _resolvent(self) -> Array:
        """(I - A)^-1. The margin keeps it finite where a wild input has frozen a gate."""
        return np.linalg.inv((1 + 1e-14) * np.eye(len(self.x)) - self.matrices[0])

    @cached_property
    def gain(self) -> Array:
        """(ny, nu): C (I - A)^-1 B + D."""
        _, B, C, D = self.matrices
        return C @ self._resolvent @ B + D

    @property
    def model_state(self) -> Array:
        definition = self.system.model.definition
        offset, scale = definition.scaling(definition.inputs)
        return np.concatenate([np.repeat((self.u - offset) / scale, definition.delays), self.x])

    def moved(self, u: Array) -> "Equilibrium":
        """The equilibrium for another input: by the chord method from this one, or else from afar."""
        if (u == self.u).all():
            return self
        x, before = self.x + self._resolvent @ (self.matrices[1] @ (u - self.u)), np.inf
        for _ in range(_CHORD_STEPS):
            y, following = self.system.simulator.run(u[None], x)
            correction = self._resolvent @ (following - x)
            if (size := correction @ correction) < 1e-18:
                return Equilibrium(self.system, u, x, y[0])
            if not size < before / 4:
                break
            x, before = x + correction, size
        return self.system.at(u)
