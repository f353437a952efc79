"""How far a model's responses may be from the plant's, as draws of plant less model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steadyplant.analysis.steady import Equilibrium, peers_of, usual_inputs, without_dead_times
from steadyplant.base.arrays import Array
from steadyplant.models.core import ModelCore


@dataclass(frozen=True)
class Uncertainty:
    """For small steps of unit size, in the plant's units, at one operating point."""

    points: list[Equilibrium]
    model: ModelCore

    @classmethod
    def of(cls, model: ModelCore, inputs: Array | None = None) -> Self | None:
        """At rest under these inputs (nu,), or the usual ones. None for weights trained elsewhere."""
        if not (peers := peers_of(model)):
            return None
        u = usual_inputs(model) if inputs is None else inputs
        own = without_dead_times(model.definition, model.weights)
        return cls([Equilibrium(simulator, u) for simulator in (own, *peers)], model)

    def gain_errors(self) -> Array:
        """(draws, ny, nu). For an integrating output, of its change per sample."""
        return np.array([point.gain - self.points[0].gain for point in self.points[1:]])

    def step_errors(self, rows: int) -> Array:
        """(draws, rows, ny, nu), from the row in which the input steps."""
        definition = self.model.definition
        sizes = 1e-3 * definition.scaling(definition.inputs)[1]
        responses = np.zeros((len(self.points), rows, len(definition.outputs), len(sizes)))
        for j, delay in enumerate(np.minimum(definition.delays, rows - 1)):
            responses[:, delay:, :, j] = [p.step_response(j, sizes[j], rows - delay) for p in self.points]
        return (responses[1:] - responses[0]) / sizes

    def frequency_errors(self, omega: Array) -> Array:
        """(draws, frequencies, ny, nu), complex, at angles in radians per sample."""
        impulses = np.diff(self.step_errors(1000), axis=1, prepend=0.0)
        return np.einsum("fk,dkij->dfij", np.exp(-1j * np.outer(omega, np.arange(1000))), impulses)
