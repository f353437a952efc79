"""A step graph as the integer tables that the kernels interpret."""

from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.engine.graph import ONE, Graph, Kind, Operation
from steadyplant.engine.lanes import LANES
from steadyplant.engine.tiles import OUTER_COLUMNS

FIELDS = 7
"""Per operation: kind, rows, columns, where its registers start in `registers`, where its matrix starts
in the packed weights by columns and by rows, and how many of its columns read neither an input nor ONE."""
SPARSE = -1
"""In place of AFFINE, for a map that lists the sources and weights of each row, `columns` to a row."""
_LEAST_SPARSE = 32
"""Rows and columns. A smaller matrix is not worth searching for zeros."""


class Tables(NamedTuple):
    operations: Indices
    registers: Indices
    """Per operation, its outputs and then its operands."""
    inputs: Indices
    outputs: Indices
    states: Indices
    updates: Indices
    size: int
    """Registers in one step."""


class Program:
    """The tables of a graph, and `layout`: the coefficient at each place of the packed weights.

    Each matrix is packed twice, by columns for the forward pass and by rows for the reverse, so that
    both read it in order. The first `gradient_size` places are the copies by columns; gradients come
    back in that layout. Padding points at a constant zero.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._padding = int(graph.constant(0.0).slots)
        self.place = place = _places(graph)
        outside = np.zeros(graph.size, bool)
        outside[[ONE, *graph.inputs]] = True
        operations = []
        registers: list[int] = []
        by_columns: list[int] = []
        by_rows: list[int] = []
        for op in graph.operations:
            starts = len(registers), len(by_columns), len(by_rows)
            operations.append([op.kind, len(op.out), len(op.a), *starts, np.sum(~outside[op.a])])
            registers += place[op.out].tolist()
            if op.matrix is None:
                registers += place[op.a].tolist() + place[op.b].tolist()
                continue
            # Inputs and the bias come last, so that training can leave out their adjoints.
            order, spare = np.argsort(outside[op.a], kind="stable"), -len(op.a) % OUTER_COLUMNS
            registers += place[op.a[order]].tolist() + [ONE] * spare
            by_columns += op.matrix[:, order].T.ravel().tolist() + [self._padding] * (spare * len(op.out))
            by_rows += op.matrix[:, order].ravel().tolist()
        self.gradient_size = len(by_columns)
        self.layout = _table(by_columns + by_rows)
        table = _table(operations).reshape(-1, FIELDS)
        table[:, 5] += self.gradient_size
        ports = (graph.inputs, graph.outputs, graph.states, list(graph.updates.values()))
        inputs, outputs, states, updates = (place[_table(port)] for port in ports)
        # An odd size spreads the steps of a tape over the sets of the cache.
        size = int(place.max() + 1) | 1
        self.tables = Tables(table.ravel(), _table(registers), inputs, outputs, states, updates, size)

    def pruned(self, packed: Array) -> tuple[Tables, Array]:
        """Tables and weights for the forward pass alone, in which maps that are mostly zeros skip them."""
        tables, table = self.tables, self.tables.operations.reshape(-1, FIELDS).copy()
        registers, weights = [tables.registers], [packed]
        for index in np.flatnonzero(
            (table[:, 0] == Kind.AFFINE) & (table[:, 1:3].min(axis=1) >= _LEAST_SPARSE)
        ):
            _, rows, columns, start, _, by_rows, _ = table[index]
            matrix = packed[by_rows : by_rows + rows * columns].reshape(rows, columns)
            terms = np.count_nonzero(matrix, axis=1).max()
            if 6 * terms <= columns:
                kept = np.argsort(matrix == 0, axis=1, kind="stable")[:, :terms]
                table[index, :5] = SPARSE, rows, terms, sum(map(len, registers)), sum(map(len, weights))
                registers += [
                    tables.registers[start : start + rows],
                    tables.registers[start + rows + kept].ravel(),
                ]
                weights.append(np.take_along_axis(matrix, kept, axis=1).ravel())
        if len(weights) == 1:
            return tables, packed
        return tables._replace(operations=table.ravel(), registers=np.concatenate(registers)), np.concatenate(
            weights
        )

    def seeds(self, slots: Indices | None, directions: int) -> list[Indices]:
        """Per block of directions, the `seeds` of the tangent kernel that move coefficient slots[j] in j."""
        blocks = range(-(-directions // LANES))
        if slots is None:
            return [np.empty((0, 4), np.int64) for _ in blocks]
        direction = np.full(self._padding + 1, -1)
        direction[slots] = np.arange(len(slots))
        uses = [np.empty((0, 4), np.int64)]
        for index, op in enumerate(self.graph.operations):
            if op.matrix is not None:
                i, j = np.indices(op.matrix.shape).reshape(2, -1)
                ends = self.place[op.out[i]], self.place[op.a[j]]
                uses.append(np.stack([np.full_like(i, index), *ends, direction[op.matrix[i, j]]], axis=1))
        seeds = np.concatenate(uses)
        block_of, seeds[:, 3] = np.divmod(seeds[:, 3], LANES)
        return [seeds[block_of == block] for block in blocks]


def _places(graph: Graph) -> Indices:
    """Where each register of the graph is kept.

    An activation overwrites affine rows that nothing else reads: its slope needs only its own value.
    """

    def is_activation(op: Operation) -> bool:
        return op.kind >= Kind.SIGMOID

    operands = [registers for op in graph.operations for registers in op.operands]
    reads = np.bincount(
        np.concatenate([*operands, _table([*graph.outputs, *graph.updates.values()])]), minlength=graph.size
    )
    affine = np.zeros(graph.size, bool)
    for op in graph.operations:
        affine[op.out] = op.kind is Kind.AFFINE
    shared = np.arange(graph.size)
    for op in filter(is_activation, graph.operations):
        if affine[op.a].all() and (reads[op.a] == 1).all() and (np.diff(op.a) == 1).all():
            shared[op.out] = op.a
    return np.unique(shared, return_inverse=True)[1]


def _table(numbers: list) -> Indices:
    return np.array(numbers, dtype=np.int64)
