"""Step graphs, and the compiled engine that simulates and differentiates them."""

import numpy as np

from steadyplant.engine.blocks import CHUNK, Windows
from steadyplant.engine.graph import Graph, Tensor, Value, concatenate, relu, sigmoid
from steadyplant.engine.lanes import LANES
from steadyplant.engine.program import Program
from steadyplant.engine.simulator import Run, Simulator

__all__ = [
    "CHUNK",
    "LANES",
    "Graph",
    "Program",
    "Run",
    "Simulator",
    "Tensor",
    "Value",
    "Windows",
    "concatenate",
    "relu",
    "sigmoid",
    "warm_up",
]


def warm_up() -> None:
    """Compiles every kernel, or loads it from numba's cache, so that no later call waits for that."""
    graph = Graph()
    graph.output(graph.input(1))
    simulator = Simulator.of(graph, {})
    one = np.ones(1)
    simulator.linearize(one, np.empty(0))
    simulator.evaluate(one)[1](one)
    simulator.gradient(np.ones((1, 1, 1)), np.empty((1, 0)), np.ones((1, 1, 1)))
