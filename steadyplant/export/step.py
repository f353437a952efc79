"""A model's step as assignments to named vectors, which ONNX and C then only have to spell.

The graph addresses single registers. Here neighbouring registers become slices, weights become numbers,
and whatever is constant in an affine map moves into its bias.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.engine import Simulator
from steadyplant.engine.graph import ONE, Kind, Operation

INPUT, STATE, OUTPUT, NEXT_STATE = "input", "state", "output", "next_state"
UNARY = (Kind.SIGMOID, Kind.TANH, Kind.EXP)


class Slice(NamedTuple):
    vector: str
    start: int
    size: int


@dataclass(frozen=True)
class Assignment:
    """AFFINE:    name = operands[1] @ operands[0] + operands[2], where the last two are constants
    None:      name = the operands, end to end
    any other: name = kind(*operands), element by element
    """

    name: str
    kind: Kind | None
    operands: tuple[Slice, ...]


class Step:
    """From the vectors INPUT and STATE to OUTPUT and NEXT_STATE, in the plant's units."""

    def __init__(self, simulator: Simulator) -> None:
        graph = simulator.program.graph
        self.assignments: list[Assignment] = []
        self.constants: dict[str, Array] = {}
        self.sizes: dict[str, int] = {}
        """Of every vector that is not a constant."""
        self._numbers = {ONE: 1.0}
        self._places: dict[int, tuple[str, int]] = {}
        self._reached = np.zeros(graph.size, dtype=bool)
        self._reached[graph.inputs] = True

        self._place(INPUT, graph.inputs)
        self._place(STATE, graph.states)
        for operation in graph.operations:
            if operation.kind is Kind.AFFINE:
                self._affine(operation, simulator.coefficients[operation.matrix])
            else:
                self._elementwise(operation)
        self._join(OUTPUT, self._slices(graph.outputs))
        self._join(NEXT_STATE, self._slices(list(graph.updates.values())))
        self.direct: Mask = self._reached[graph.outputs]
        """(ny,) whether an output depends on the inputs of its own row."""

    def _affine(self, operation: Operation, matrix: Array) -> None:
        fixed = np.array([register in self._numbers for register in operation.a.tolist()], dtype=bool)
        bias = matrix[:, fixed] @ np.array([self._numbers[register] for register in operation.a[fixed]])
        if fixed.all():
            self._numbers.update(zip(operation.out.tolist(), bias.tolist(), strict=True))
            return
        source = self._operand(operation.a[~fixed])
        self._assign(operation, source, self._constant(matrix[:, ~fixed]), self._constant(bias))
        self._reached[operation.out] = matrix[:, self._reached[operation.a]].any(axis=1)

    def _elementwise(self, operation: Operation) -> None:
        assert operation.b is not None
        sources = [operation.a] if operation.kind in UNARY else [operation.a, operation.b]
        self._assign(operation, *map(self._operand, sources))
        self._reached[operation.out] = self._reached[operation.a] | self._reached[operation.b]

    def _assign(self, operation: Operation, *operands: Slice) -> None:
        name = self._new_name()
        self.assignments.append(Assignment(name, operation.kind, operands))
        self._place(name, operation.out.tolist())

    def _operand(self, registers: Indices) -> Slice:
        slices = self._slices(registers.tolist())
        return slices[0] if len(slices) == 1 else self._join(self._new_name(), slices)

    def _slices(self, registers: list[int]) -> list[Slice]:
        """As few as hold these registers, in this order."""

        def stretch(position: int) -> tuple[str, int] | None:
            """The same for neighbours in one vector, and for all constants."""
            if registers[position] in self._numbers:
                return None
            vector, index = self._places[registers[position]]
            return vector, index - position

        slices = []
        for key, positions in groupby(range(len(registers)), stretch):
            members = [registers[position] for position in positions]
            if key is None:
                slices.append(self._constant(np.array([self._numbers[register] for register in members])))
            else:
                slices.append(Slice(*self._places[members[0]], len(members)))
        return slices

    def _join(self, name: str, slices: list[Slice]) -> Slice:
        self.assignments.append(Assignment(name, None, tuple(slices)))
        self.sizes[name] = sum(part.size for part in slices)
        return Slice(name, 0, self.sizes[name])

    def _constant(self, numbers: Array) -> Slice:
        name = f"c{len(self.constants)}"
        self.constants[name] = numbers
        return Slice(name, 0, numbers.size)

    def _place(self, name: str, registers: list[int]) -> None:
        self.sizes[name] = len(registers)
        self._places.update({register: (name, index) for index, register in enumerate(registers)})

    def _new_name(self) -> str:
        return f"v{len(self.assignments)}"
