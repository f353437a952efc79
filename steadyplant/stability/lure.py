"""A step graph of affine maps and neurons, read as one Lur'e system.

Every register is then an affine function of s = (x, w, u, 1), where w are the neurons' outputs.
This is how a loop of several models comes under one matrix inequality, which keeps their signs.
"""

from decimal import MAX_PREC, Decimal, localcontext

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.engine import Graph, Tensor, concatenate
from steadyplant.engine.graph import ONE, Kind, Operation
from steadyplant.stability.quadratic import LureBlock

MOST_VARIABLES = 160
"""States and neurons together. The search for a witness grows as the cube of this."""
NEURONS = (Kind.TANH, Kind.MAXIMUM)
"""Their slopes lie in [0, 1], as long as a maximum is with a constant."""


def neurons(graph: Graph) -> Indices:
    """The registers of w."""
    return np.array([r for op in graph.operations if op.kind in NEURONS for r in op.out], dtype=int)


def is_lure(graph: Graph) -> bool:
    """Whether the graph has that form, and is small enough for the inequality."""
    return has_lure_form(graph) and len(graph.states) + len(neurons(graph)) <= MOST_VARIABLES


def has_lure_form(graph: Graph) -> bool:
    varies = np.zeros(graph.size, bool)
    varies[graph.states + graph.inputs] = True
    for op in graph.operations:
        a, b = varies[op.a].any(), op.b is not None and varies[op.b].any()
        by_a_constant = (op.kind is Kind.MULTIPLY and not (a and b)) or (op.kind is Kind.MAXIMUM and not b)
        if not (op.kind in (Kind.AFFINE, Kind.ADD, Kind.SUBTRACT, Kind.TANH) or by_a_constant):
            return False
        varies[op.out] = a or b or op.kind in NEURONS
    return True


class _Forms:
    """Each register's row of coefficients on s, in whichever numbers the graph's coefficients come."""

    def __init__(self, graph: Graph, coefficients: Tensor, zero_and_one: Tensor) -> None:
        self._coefficients, self._zero = coefficients, zero_and_one[:1]
        variables = [*graph.states, *neurons(graph).tolist(), *graph.inputs, ONE]
        identity = np.eye(len(variables), dtype=int)
        self._rows = {register: zero_and_one[identity[[i]]] for i, register in enumerate(variables)}
        self._depends = np.zeros((graph.size, len(variables)), bool)
        self._depends[variables] = identity
        self.arguments: list[Tensor] = []
        """The neurons'."""
        for op in graph.operations:
            if op.kind in NEURONS:
                self.arguments.append(self.of(op.a))
            else:
                self._follow(op)

    def of(self, registers: Indices | list[int]) -> Tensor:
        return concatenate(self._rows[register] for register in registers)

    def _follow(self, op: Operation) -> None:
        """Works only on the columns that can be other than zero."""
        live = self._depends[op.a if op.b is None else np.r_[op.a, op.b]].any(axis=0)
        a = self.of(op.a)[:, live]
        if op.b is None:
            rows = self._coefficients[op.matrix] @ a
        elif op.kind is Kind.MULTIPLY:
            signal, constant = (op.a, op.b) if self._depends[op.a, :-1].any() else (op.b, op.a)
            rows = self.of(signal)[:, live] * self.of(constant)[:, -1:]
        else:
            rows = a + self.of(op.b)[:, live] if op.kind is Kind.ADD else a - self.of(op.b)[:, live]
        places = np.where(live, np.cumsum(live), 0)
        self._depends[op.out] = live
        for i, register in enumerate(op.out):
            self._rows[register] = concatenate([self._zero, rows[i]])[places][None]


def loop_matrix(graph: Graph, weights: dict[str, Tensor]) -> Tensor:
    """[[A, B1], [C1, D11]], of weights that may be values of another graph, for training."""
    constants = graph.coefficients({name: np.zeros(slots.shape) for name, slots in graph.weights.items()})
    numbers = concatenate([np.arange(2.0), constants, *(weights[name].reshape(-1) for name in graph.weights)])
    places = 2 + np.arange(len(constants))
    slots = np.concatenate([slots.ravel() for slots in graph.weights.values()])
    places[slots] = 2 + len(constants) + np.arange(len(slots))
    forms = _Forms(graph, numbers[places], numbers[:2])
    matrix = concatenate([forms.of(list(graph.updates.values())), *forms.arguments])
    return matrix[:, : len(matrix)]


def lure_block(graph: Graph, weights: Weights, exact: bool) -> LureBlock:
    """The graph, with its outputs as further states that nothing reads, so that y = C x+.

    If `exact`, each entry is rounded only once, from its exact value. The allowance that the check
    makes for its own rounding covers that too, which it would not after a product that cancels.
    """
    coefficients, zero_and_one = graph.coefficients(weights), np.arange(2)
    if exact:
        coefficients = np.array([Decimal(c) for c in coefficients.tolist()])
    with localcontext(prec=MAX_PREC):
        forms = _Forms(graph, coefficients, zero_and_one.astype(coefficients.dtype))
    following = forms.of([*graph.updates.values(), *graph.outputs]).astype(float)
    n, q, ny = len(graph.states), len(neurons(graph)), len(graph.outputs)

    def by_variable(rows: Array) -> tuple[Array, Array, Array]:
        """A last neuron that is connected to nothing lets a graph with none be treated alike."""
        x, w, u = np.hsplit(rows[:, :-1], [n, n + q])
        return np.pad(x, ((0, 0), (0, ny))), np.pad(w, ((0, 0), (0, 1))), u

    arguments = np.vstack([*forms.arguments, np.zeros(following.shape[1])]).astype(float)
    return LureBlock(*by_variable(following), *by_variable(arguments), C=np.eye(n + ny)[n:])
