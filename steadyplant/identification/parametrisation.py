"""From one flat vector of free parameters to an objective's weights and penalties, and gradients back.

The recipe's equations are traced into a graph with no state, so the engine differentiates them too.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.engine import Graph, Simulator
from steadyplant.families.recipe import Recipe
from steadyplant.identification.circle import CirclePenalty
from steadyplant.identification.objective import Objective


class Point(NamedTuple):
    simulator: Simulator
    """The objective's graph with its weights at these parameters."""
    penalty: float
    gradient: Callable[[Array], Array]
    """From the gradient of the loss by the coefficients to that of loss + penalty by the parameters."""


class Parametrisation:
    def __init__(self, recipe: Recipe, objective: Objective, example: Weights) -> None:
        """`example` is any set of the model's weights, and only gives shapes."""
        self._recipe, self._objective = recipe, objective
        own = objective.own_weights()
        self.shapes = {name: matrix.shape for name, matrix in (recipe.parameters(example) | own).items()}
        graph = Graph()
        parameters = {
            name: graph.input(rows * columns).reshape(rows, columns)
            for name, (rows, columns) in self.shapes.items()
        }
        parametrised = recipe.parametrise(parameters)
        target = objective.program.graph
        for name in target.weights:
            graph.output(parameters[name] if name in own else parametrised.weights[name])
        self.slots = np.concatenate([slots.ravel() for slots in target.weights.values()])
        for penalty in parametrised.penalties:
            graph.output(penalty)
        self._penalties = slice(len(self.slots), len(graph.outputs))
        self._loops = []
        for matrix, states in parametrised.loops:
            self._loops.append((slice(len(graph.outputs), len(graph.outputs) + len(matrix) ** 2), states))
            graph.output(matrix)
        self._map = Simulator.of(graph, {})
        self._constants = target.coefficients(
            {name: np.zeros(slots.shape) for name, slots in target.weights.items()}
        )
        self.size = self._map.nu
        self.registers = graph.size
        self.loop_sizes = [len(matrix) for matrix, _ in parametrised.loops]

    def flatten(self, weights: Weights) -> Array:
        """The parameters that give these weights of the model."""
        parameters = self._recipe.parameters(weights) | self._objective.own_weights()
        return np.concatenate([parameters[name].ravel() for name in self.shapes])

    def weights(self, parameters: Array) -> Weights:
        """The model's."""
        coefficients, own = self.at(parameters).simulator.coefficients, self._objective.own_weights()
        return {
            name: coefficients[slots]
            for name, slots in self._objective.program.graph.weights.items()
            if name not in own
        }

    def circles(self, rng: np.random.Generator) -> list[CirclePenalty]:
        return [CirclePenalty(states, rng) for _, states in self._loops]

    def at(self, parameters: Array, circles: list[CirclePenalty] | None = None) -> Point:
        values, pull_back = self._map.evaluate(parameters)
        coefficients = self._constants.copy()
        coefficients[self.slots] = values[: len(self.slots)]
        penalties = values[self._penalties]

        def gradient(by_coefficients: Array) -> Array:
            adjoint = np.zeros(len(values))
            adjoint[: len(self.slots)] = by_coefficients[self.slots]
            adjoint[self._penalties] = 2 * penalties
            for (entries, _), circle in zip(self._loops, circles or (), strict=False):
                adjoint[entries] = circle.gradient(values[entries])
            return pull_back(adjoint)

        return Point(Simulator(self._objective.program, coefficients), float(penalties @ penalties), gradient)

    def jacobians(self, parameters: Array) -> tuple[Array, Array, Array]:
        """The derivatives of the coefficients at `slots`; the penalties; and their derivatives."""
        run, moved = self._map.tangents(
            parameters[None], np.empty(0), np.empty((0, self.size)), np.eye(self.size)[None]
        )
        return (
            moved.outputs[0, : len(self.slots)],
            run.outputs[0, self._penalties],
            moved.outputs[0, self._penalties],
        )
