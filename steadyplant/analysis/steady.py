"""A model at rest under constant inputs, and how it answers a small step from there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.engine import Simulator
from steadyplant.families.family import as_part, part_of
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.initial_state import rest
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import spectral_radius


@dataclass(frozen=True)
class Equilibrium:
    """In the plant's units. The simulator has no dead times: they only shift its responses."""

    simulator: Simulator
    inputs: Array

    @cached_property
    def state(self) -> Array:
        return rest(self.simulator, self.inputs, Box.around_zero(self.simulator.nx))

    @cached_property
    def outputs(self) -> Array:
        return self.simulator.run(self.inputs[None], self.state).outputs[0]

    @cached_property
    def _linearised(self) -> tuple[Array, Array, Array, Array] | None:
        """A, C, D and the settled state (I - A)^-1 B, or None if the model does not come to rest here."""
        A, B, C, D = matrices = self.simulator.linearize(self.inputs, self.state)
        following = self.simulator.run(self.inputs[None], self.state).state
        at_rest = np.allclose(following, self.state, rtol=1e-6, atol=1e-9)
        if not (at_rest and all(np.isfinite(m).all() for m in matrices) and spectral_radius(A) < 1 - 1e-12):
            return None
        return A, C, D, np.linalg.solve(np.eye(len(A)) - A, B)

    @property
    def settles(self) -> bool:
        return self._linearised is not None

    def still_to_come(self, rows: int) -> Array:
        """(ny, nu) what is left of a unit step's response after so many rows: C A^rows (I - A)^-1 B."""
        if self._linearised is None:
            return np.full((self.simulator.ny, self.simulator.nu), np.nan)
        A, C, _, settled = self._linearised
        return C @ np.linalg.matrix_power(A, rows) @ settled

    @cached_property
    def gain(self) -> Array:
        """(ny, nu) the slope of the steady-state map, C (I - A)^-1 B + D, or NaN."""
        return self.still_to_come(0) + (self._linearised[2] if self._linearised else 0.0)

    def step_response(self, input: int, size: float, rows: int) -> Array:
        """(rows, ny) the change of the outputs, from the row in which the input steps."""
        stepped = self.inputs + size * np.eye(len(self.inputs))[input]
        return self.simulator.run(np.tile(stepped, (rows, 1)), self.state).outputs - self.outputs


def without_dead_times(definition: Definition, weights: Weights) -> Simulator:
    return Simulator.of(definition.model_copy(update={"delay": {}}).graph(), weights)


def usual_inputs(model: ModelCore) -> Array:
    """The means of the training rows, or without any the middle of the certified range."""
    definition = model.definition
    if model.report.data_range:
        return definition.scaling(definition.inputs)[0]
    return np.array([np.mean(definition.input_range[name]) for name in definition.inputs])


def normalised(definition: Definition, gain: Array) -> Array:
    """Gains (..., ny, nu) in standard deviations of the output per standard deviation of the input."""
    return (
        gain * definition.scaling(definition.inputs)[1] / definition.scaling(definition.outputs)[1][:, None]
    )


def peers_as_extras(weights: list[Weights]) -> Weights:
    return {name: w for index, own in enumerate(weights) for name, w in as_part(own, f"peer.{index}").items()}


def peers_of(model: ModelCore) -> list[Simulator]:
    """The other fits of the model's log, without dead times."""
    simulators = []
    for index, architecture in enumerate(model.report.peers.architectures if model.report.peers else ()):
        definition = model.definition.model_copy(update={"architecture": architecture})
        weights = part_of(model.extras, f"peer.{index}")
        definition.check_weights(weights)
        simulators.append(without_dead_times(definition, weights))
    return simulators
