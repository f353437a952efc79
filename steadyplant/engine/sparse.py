"""The Jacobian of one step as a sparse matrix, for graphs with too many states for a dense one."""

import numpy as np
from scipy import sparse

from steadyplant.base.arrays import Array
from steadyplant.engine.graph import Graph, Kind

_SLOPES = {
    Kind.ADD: lambda a, b, y: (1.0, 1.0),
    Kind.SUBTRACT: lambda a, b, y: (1.0, -1.0),
    Kind.MULTIPLY: lambda a, b, y: (b, a),
    Kind.DIVIDE: lambda a, b, y: (1 / b, -y / b),
    Kind.MAXIMUM: lambda a, b, y: (~(a < b), a < b),
    Kind.SIGMOID: lambda a, b, y: (y - y * y,),
    Kind.TANH: lambda a, b, y: (1 - y * y,),
    Kind.EXP: lambda a, b, y: (y,),
}


def jacobian(graph: Graph, coefficients: Array, values: Array) -> sparse.csr_array:
    """d[next state, outputs] / d[state, inputs], where the registers hold `values`.

    With L the slope of each register in those that it reads, that is I + L + L^2 + ..., which ends.
    """
    entries = [(np.empty(0), np.empty(0, int), np.empty(0, int))]
    for op in graph.operations:
        if op.matrix is not None:
            i, j = np.nonzero(matrix := coefficients[op.matrix])
            entries.append((matrix[i, j], op.out[i], op.a[j]))
            continue
        slopes = _SLOPES[op.kind](values[op.a], values[op.b], values[op.out])
        entries += [(s * np.ones(len(a)), op.out, a) for s, a in zip(slopes, op.operands, strict=True)]
    numbers, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    L = sparse.csr_array((numbers, (rows, columns)), shape=(graph.size, graph.size))
    results = np.array([*graph.updates.values(), *graph.outputs], int)
    term = sparse.eye_array(graph.size, format="csr")[:, graph.states + graph.inputs]
    total = term[results]
    while (term := L @ term).nnz:
        total += term[results]
    return total
