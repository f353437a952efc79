"""A model's step as assignments to named vectors, which ONNX, C and Structured Text then only have to spell.

The graph addresses single registers. Here neighbouring registers become slices, weights become numbers,
and whatever is constant in an affine map moves into its bias.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.engine import Simulator
from steadyplant.engine.graph import ONE, Kind, Operation

INPUT, STATE, OUTPUT, NEXT_STATE = "input", "state", "output", "next_state"

_MOST_SLICES = 200
"""More are gathered through a table, which small importers of ONNX cannot do."""


class Slice(NamedTuple):
    vector: str
    start: int
    size: int


@dataclass(frozen=True)
class Assignment:
    """AFFINE:    name = operands[1] @ operands[0] + operands[2], where the last two are constants
    None:      name = the operands, end to end; or, if it `gathers`, operands[0][operands[1]]
    any other: name = kind(*operands), element by element
    """

    name: str
    kind: Kind | None
    operands: tuple[Slice, ...]
    gathers: bool = False

    def placed(self) -> Iterator[tuple[int, Slice]]:
        """Each operand of a join, after the place where it starts."""
        return zip(accumulate((part.size for part in self.operands), initial=0), self.operands, strict=False)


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
        self._registers: dict[str, list[int]] = {}
        self._reached = np.zeros(graph.size, dtype=bool)
        self._reached[graph.inputs] = True

        self._place(INPUT, graph.inputs)
        self._place(STATE, graph.states)
        for operation in graph.operations:
            if not len(operation.out):
                continue
            if operation.kind is Kind.AFFINE:
                self._affine(operation, simulator.coefficients[operation.matrix])
            else:
                self._elementwise(operation)
        self._join(OUTPUT, graph.outputs)
        self._join(NEXT_STATE, list(graph.updates.values()))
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
        self._assign(operation, *map(self._operand, operation.operands))
        self._reached[operation.out] = self._reached[operation.a] | self._reached[operation.b]

    def _assign(self, operation: Operation, *operands: Slice) -> None:
        name = self._new_name()
        self.assignments.append(Assignment(name, operation.kind, operands))
        self._place(name, operation.out.tolist())

    def _operand(self, registers: Indices) -> Slice:
        listed = registers.tolist()
        return self._slices(listed)[0] if len(self._stretches(listed)) == 1 else self._join(None, listed)

    def _stretches(self, registers: list[int]) -> list[list[int]]:
        """The registers, cut wherever two are neither neighbours in one vector nor both constants."""

        def stretch(position: int) -> tuple[str, int] | None:
            if registers[position] in self._numbers:
                return None
            vector, index = self._places[registers[position]]
            return vector, index - position

        return [[registers[i] for i in members] for _, members in groupby(range(len(registers)), stretch)]

    def _slices(self, registers: list[int]) -> list[Slice]:
        return [
            self._constant(np.array([self._numbers[register] for register in members]))
            if members[0] in self._numbers
            else Slice(*self._places[members[0]], len(members))
            for members in self._stretches(registers)
        ]

    def _join(self, name: str | None, registers: list[int]) -> Slice:
        """A vector of these registers."""
        if len(self._stretches(registers)) <= _MOST_SLICES:
            return self._vector(name, self._slices(registers), len(registers))
        vectors = sorted({self._places[r][0] for r in registers if r not in self._numbers})
        pool = [r for vector in vectors for r in self._registers[vector]]
        pool += sorted({r for r in registers if r in self._numbers})
        parts = self._slices(pool)
        source = parts[0] if len(parts) == 1 else self._vector(None, parts, len(pool))
        place = {register: index for index, register in enumerate(pool)}
        table = self._constant(np.array([place[register] for register in registers]))
        return self._vector(name, [source, table], len(registers), gathers=True)

    def _vector(self, name: str | None, operands: list[Slice], size: int, gathers: bool = False) -> Slice:
        name = name or self._new_name()
        self.assignments.append(Assignment(name, None, tuple(operands), gathers))
        self.sizes[name] = size
        return Slice(name, 0, size)

    def _constant(self, numbers: Array) -> Slice:
        name = f"c{len(self.constants)}"
        self.constants[name] = numbers
        return Slice(name, 0, numbers.size)

    def _place(self, name: str, registers: list[int]) -> None:
        self.sizes[name], self._registers[name] = len(registers), registers
        self._places.update({register: (name, index) for index, register in enumerate(registers)})

    def _new_name(self) -> str:
        return f"v{len(self.assignments)}"
