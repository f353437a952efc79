"""The step graph: one step of a model, (state, input) -> (next state, output), as a list of operations.

Equations are written on `Value`s as they would be on NumPy arrays,

    x = graph.state(units)
    graph.update(x, np.tanh(W @ u + U @ x + b))

and leave their operations in the graph. A value is only an array of register numbers, so slicing,
broadcasting and concatenation cost nothing. Simulation, derivatives and exports all read the graph.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partialmethod
from typing import Any, TypeAlias

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights

Tensor: TypeAlias = Any
"""A `Value` or a NumPy array, in equations that serve for both."""

ONE = 0
"""The register that always holds 1. A bias is the column of an affine map that reads it."""
_SMALL_MATRIX = 1024
"""Entries. Up to this, one product with zeros in it is quicker than a tree of sums."""


class Kind(IntEnum):
    AFFINE = 0
    ADD = 1
    SUBTRACT = 2
    MULTIPLY = 3
    DIVIDE = 4
    MAXIMUM = 5
    SIGMOID = 6
    TANH = 7
    EXP = 8


@dataclass(frozen=True)
class Operation:
    """Writes the registers `out`, which no other operation writes.

    AFFINE:    R[out] = coefficients[matrix] @ R[a]
    any other: R[out] = kind(R[a], R[b]) element by element; `b` repeats `a` where there is one operand
    """

    kind: Kind
    out: Indices
    a: Indices
    b: Indices | None = None
    matrix: Indices | None = None

    @property
    def operands(self) -> list[Indices]:
        return [self.a] if self.b is None or self.kind >= Kind.SIGMOID else [self.a, self.b]


@dataclass(frozen=True)
class PastOutput:
    """A state that holds (y - offset) / scale, where y is one of the graph's outputs of `lag` steps ago."""

    register: int
    output: int
    lag: int
    offset: float = 0.0
    scale: float = 1.0


class Graph:
    """Operations on registers, with the registers that hold inputs, states and outputs.

    Named weights and constants share one vector of coefficients, which `coefficients` lays out.
    """

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self.size = 1
        self.inputs: list[int] = []
        self.outputs: list[int] = []
        self.updates: dict[int, int] = {}
        """Each state's register, in the order of the state vector, and that of its next value."""
        self.weights: dict[str, Indices] = {}
        self.past_outputs: list[PastOutput] = []
        self._coefficients: list[float] = []

    @property
    def states(self) -> list[int]:
        return list(self.updates)

    def input(self, size: int) -> "Value":
        registers = self._allocate(size)
        self.inputs += registers.tolist()
        return Value(self, registers)

    def output(self, value: Tensor) -> None:
        self.outputs += self.lift(value).registers.ravel().tolist()

    def state(self, size: int) -> "Value":
        """New states, which keep their value unless `update` says otherwise."""
        state = Value(self, self._allocate(size))
        self.update(state, state)
        return state

    def update(self, state: "Value", following: Tensor) -> None:
        registers = self.lift(following).registers
        self.updates.update(zip(state.registers.ravel().tolist(), registers.ravel().tolist(), strict=True))

    def weight(self, name: str, *shape: int) -> "Coefficients":
        """The weight of that name, which is declared by its first use."""
        if name not in self.weights:
            self.weights[name] = self.constant(np.zeros(shape)).slots
        return Coefficients(self, self.weights[name])

    def constant(self, numbers: Any) -> "Coefficients":
        numbers = np.asarray(numbers, dtype=float)
        slots = len(self._coefficients) + np.arange(numbers.size).reshape(numbers.shape)
        self._coefficients += numbers.ravel().tolist()
        return Coefficients(self, slots)

    def coefficients(self, weights: Weights) -> Array:
        """The constants and these weights as one vector."""
        vector = np.array(self._coefficients)
        for name, slots in self.weights.items():
            vector[slots] = weights[name]
        return vector

    def lift(self, operand: Tensor) -> "Value":
        return operand if isinstance(operand, Value) else self.constant(operand)

    def elementwise(self, kind: Kind, a: Tensor, b: Tensor = None) -> "Value":
        first = self.lift(a).registers
        first, second = np.broadcast_arrays(first, first if b is None else self.lift(b).registers)
        out = self._allocate(first.size)
        self.operations.append(Operation(kind, out, first.ravel(), second.ravel()))
        return Value(self, out.reshape(first.shape))

    def affine(self, matrix: Indices, sources: Indices) -> Indices:
        out = self._allocate(len(matrix))
        self.operations.append(Operation(Kind.AFFINE, out, sources, matrix=matrix))
        return out

    def _allocate(self, count: int) -> Indices:
        self.size += count
        return np.arange(self.size - count, self.size)


class Value:
    """An array whose entries are registers of a graph."""

    def __init__(self, graph: Graph, registers: Indices) -> None:
        self.graph = graph
        self.registers = np.asarray(registers)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.registers.shape

    @property
    def T(self) -> "Value":
        return Value(self.graph, self.registers.T)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["Value"]:
        return (Value(self.graph, row) for row in self.registers)

    def __getitem__(self, key: Any) -> "Value":
        return Value(self.graph, self.registers[key])

    def reshape(self, *shape: int) -> "Value":
        return Value(self.graph, self.registers.reshape(shape))

    def sum(self, axis: int = 0) -> "Value":
        return self._reduce(Kind.ADD, axis)

    def sum_by(self, groups: Sequence[int], count: int) -> "Value":
        """(count,): entry i of this vector adds to sum number groups[i]."""
        if count * len(self) <= _SMALL_MATRIX:
            return self.graph.constant(np.eye(count)[:, groups]) @ self
        order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups, minlength=count)
        terms = np.full((count, sizes.max()), len(self))
        terms[np.arange(sizes.max()) < sizes[:, None]] = order
        return concatenate([self, np.zeros(1)])[terms].sum(1)

    def max(self, axis: int = 0) -> "Value":
        return self._reduce(Kind.MAXIMUM, axis)

    def _reduce(self, kind: Kind, axis: int) -> "Value":
        rest = Value(self.graph, np.moveaxis(self.registers, axis, 0))
        while half := len(rest) // 2:
            pairs = self.graph.elementwise(kind, rest[:half], rest[half : 2 * half])
            rest = concatenate([pairs, rest[2 * half :]])
        return rest[0]

    def _binary(self, kind: Kind, other: Tensor) -> "Value":
        return self.graph.elementwise(kind, self, other)

    def _reflected(self, kind: Kind, other: Tensor) -> "Value":
        return self.graph.elementwise(kind, other, self)

    __sub__ = partialmethod(_binary, Kind.SUBTRACT)
    __rsub__ = partialmethod(_reflected, Kind.SUBTRACT)
    __mul__ = __rmul__ = partialmethod(_binary, Kind.MULTIPLY)
    __truediv__ = partialmethod(_binary, Kind.DIVIDE)
    __rtruediv__ = partialmethod(_reflected, Kind.DIVIDE)

    def __add__(self, other: Tensor) -> "Value":
        other = self.graph.lift(other)
        left, right = self._terms(), other._terms()
        if left and right and len(left[0]) == len(right[0]):
            return Affine(self.graph, np.hstack([left[0], right[0]]), np.concatenate([left[1], right[1]]))
        return self._binary(Kind.ADD, other)

    __radd__ = __add__

    def __neg__(self) -> "Value":
        return self._reflected(Kind.SUBTRACT, 0.0)

    def __abs__(self) -> "Value":
        return self._binary(Kind.MAXIMUM, -self)

    def __matmul__(self, other: Tensor) -> "Value":
        other = self.graph.lift(other)
        if len(other.shape) == 1:
            return (self * other).sum(-1)
        return (self[..., None] * other).sum(-2)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Tensor) -> "Value":
        return _UFUNCS[ufunc.__name__](*map(self.graph.lift, operands))

    def _terms(self) -> tuple[Indices, Indices] | None:
        """(matrix, sources) if this is an affine map that a sum can still extend."""
        return None


class Affine(Value):
    """A sum of matrix-vector products and biases. It becomes one operation when it is first used."""

    def __init__(self, graph: Graph, matrix: Indices, sources: Indices) -> None:
        self.graph = graph
        self._matrix = matrix
        self._sources = sources

    @cached_property
    def registers(self) -> Indices:  # type: ignore[override]
        return self.graph.affine(self._matrix, self._sources)

    def _terms(self) -> tuple[Indices, Indices] | None:
        return None if "registers" in vars(self) else (self._matrix, self._sources)


class Coefficients(Value):
    """Weights or constants. They are copied into registers only if used element by element."""

    def __init__(self, graph: Graph, slots: Indices) -> None:
        self.graph = graph
        self.slots = slots

    @cached_property
    def registers(self) -> Indices:  # type: ignore[override]
        return self.graph.affine(self.slots.reshape(-1, 1), np.array([ONE])).reshape(self.slots.shape)

    def __getitem__(self, key: Any) -> Value:
        return Coefficients(self.graph, np.asarray(self.slots[key]))

    def __matmul__(self, other: Tensor) -> Value:
        other = self.graph.lift(other)
        if self.slots.ndim == 2 and other.shape == self.slots.shape[1:]:
            return Affine(self.graph, self.slots, other.registers)
        return super().__matmul__(other)

    def _terms(self) -> tuple[Indices, Indices] | None:
        return (self.slots[:, None], np.array([ONE])) if self.slots.ndim == 1 else None


_UFUNCS: dict[str, Callable[..., Value]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "matmul": lambda a, b: a @ b,
    "maximum": lambda a, b: a.graph.elementwise(Kind.MAXIMUM, a, b),
    "minimum": lambda a, b: -np.maximum(-a, -b),
    "tanh": lambda a: a.graph.elementwise(Kind.TANH, a),
    "exp": lambda a: a.graph.elementwise(Kind.EXP, a),
}


def sigmoid(x: Tensor) -> Tensor:
    """The logistic function, 1 / (1 + exp(-x))."""
    if isinstance(x, Value):
        return x.graph.elementwise(Kind.SIGMOID, x)
    return np.exp(-np.logaddexp(0.0, -x))


def relu(x: Tensor) -> Tensor:
    return np.maximum(x, 0.0)


def concatenate(parts: Iterable[Tensor], axis: int = 0) -> Tensor:
    parts = list(parts)
    graph = next((part.graph for part in parts if isinstance(part, Value)), None)
    if graph is None:
        return np.concatenate(parts, axis)
    maps = [terms for part in parts if isinstance(part, Affine) and (terms := part._terms())]
    if len(maps) == len(parts) and all(np.array_equal(sources, maps[0][1]) for _, sources in maps):
        # One tall map is quicker than several low ones.
        return Affine(graph, np.vstack([matrix for matrix, _ in maps]), maps[0][1])
    return Value(graph, np.concatenate([graph.lift(part).registers for part in parts], axis))
