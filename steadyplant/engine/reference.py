"""A step graph in plain NumPy: what the compiled kernels must agree with."""

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.engine.graph import ONE, Graph, Kind, sigmoid

_FUNCTIONS = {
    Kind.ADD: np.add,
    Kind.SUBTRACT: np.subtract,
    Kind.MULTIPLY: np.multiply,
    Kind.DIVIDE: np.divide,
    Kind.MAXIMUM: np.maximum,
    Kind.SIGMOID: lambda a, _: sigmoid(a),
    Kind.TANH: lambda a, _: np.tanh(a),
    Kind.EXP: lambda a, _: np.exp(a),
}


def simulate(graph: Graph, weights: Weights, inputs: Array, state: Array) -> tuple[Array, Array]:
    """Outputs (steps, ny) and final state (nx,), in float64, for inputs (steps, nu)."""
    coefficients = graph.coefficients(weights)
    registers = np.zeros(graph.size)
    registers[ONE] = 1.0
    outputs = np.empty((len(inputs), len(graph.outputs)))
    for k, row in enumerate(inputs):
        registers[graph.inputs] = row
        registers[graph.states] = state
        for op in graph.operations:
            if op.kind is Kind.AFFINE:
                registers[op.out] = coefficients[op.matrix] @ registers[op.a]
            else:
                registers[op.out] = _FUNCTIONS[op.kind](registers[op.a], registers[op.b])  # type: ignore[operator]
        outputs[k] = registers[graph.outputs]
        state = registers[list(graph.updates.values())]
    return outputs, state
