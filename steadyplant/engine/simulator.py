"""A step graph with its weights: simulations and their derivatives, on NumPy arrays.

One sequence runs in float64. A batch runs in float32, 16 sequences to a block and a block to a thread.
No result depends on the number of threads, and any method may be called from several at once.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, reduce
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.engine import blocks, kernels
from steadyplant.engine.blocks import Windows
from steadyplant.engine.graph import Graph
from steadyplant.engine.lanes import LANES, aligned
from steadyplant.engine.program import Program, Tables

T = TypeVar("T")

_local = threading.local()
_TAPE_REGISTERS = 2**17
"""Registers of a single sequence that are taped at a time, so that long ones stay in the cache."""
_TAPE_VECTORS = 2**16
"""The same for a block of sequences: 4 MiB."""
_NO_ROWS = np.empty((0, 0), np.float32)
_DENSE_DIRECTIONS = 1200
"""Only delay lines and sections make more, and their Jacobians are nearly all zeros."""


class Run(NamedTuple):
    outputs: Array
    """(steps, ny), or (sequences, steps, ny) for a batch."""
    state: Array
    """After the last step: (nx,) or (sequences, nx)."""


class Gradient(NamedTuple):
    """With respect to each argument of a simulation, in its shape."""

    coefficients: Array
    inputs: Array
    state: Array


class Errors(NamedTuple):
    squares: Array
    """(ny,) sums of squared errors."""
    counts: Array
    """(ny,) how many errors each sum has."""
    coefficients: Array
    """The gradient of sum_i emphasis_i squares_i / 2."""
    state: Array
    """(windows, nx) the same with respect to the initial states."""
    visited: Array
    """(windows, chunks, nx) the state before every CHUNK-th step."""


def _scratch(*counts: int) -> list[Array]:
    """Vectors of float32 that this thread keeps between calls: fresh pages would cost more than the work."""
    if len(getattr(_local, "room", ())) <= sum(counts):
        _local.room = aligned(sum(counts) + 1)
    ends = accumulate(counts)
    return [_local.room[end - count : end] for count, end in zip(counts, ends, strict=True)]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(thread_name_prefix="engine")


def _by_block(work: Callable[[slice], T], sequences: int, threads: int) -> list[T]:
    parts = [slice(start, start + LANES) for start in range(0, sequences, LANES)]
    share = max(-(-len(parts) // threads), 1)

    def run(start: int) -> list[T]:
        return [work(block) for block in parts[start : start + share]]

    others = [_pool(os.getpid()).submit(run, start) for start in range(share, len(parts), share)]
    return run(0) + [result for other in others for result in other.result()]


def _load(lanes: Array, sequences: Array) -> None:
    """Puts up to 16 sequences into lanes. Spare lanes repeat the last, so that they too stay finite."""
    rows = np.minimum(np.arange(LANES), len(sequences) - 1)
    blocks.into_lanes(lanes, _floats(sequences.reshape(len(sequences), len(lanes)), np.float32), rows, rows)


def _unload(sequences: Array, lanes: Array) -> None:
    blocks.out_of_lanes(sequences.reshape(len(sequences), len(lanes)), lanes)


def _floats(array: Array, dtype: type = np.float64) -> Array:
    """As the kernels were compiled to take it."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.behaved else array.copy()


class Simulator:
    """x[k+1], y[k] = step(x[k], u[k]), with nu inputs, nx states and ny outputs."""

    def __init__(self, program: Program, coefficients: Array) -> None:
        self.program = program
        self.coefficients = coefficients
        self._tables = tables = program.tables
        self._packed = coefficients[program.layout]
        self.nu, self.nx, self.ny = len(tables.inputs), len(tables.states), len(tables.outputs)

    @classmethod
    def of(cls, graph: Graph, weights: Weights) -> "Simulator":
        return cls(Program(graph), graph.coefficients(weights))

    @cached_property
    def _packed32(self) -> Array:
        return self._packed.astype(np.float32)

    @cached_property
    def _pruned(self) -> tuple[Tables, Array]:
        return self.program.pruned(self._packed)

    @cached_property
    def _pruned32(self) -> tuple[Tables, Array]:
        return self._pruned[0], self._pruned[1].astype(np.float32)

    def _check(self, inputs: Array, state: Array, batch: bool = False) -> None:
        if inputs.shape[batch + 1 :] != (self.nu,) or state.shape != (*inputs.shape[: int(batch)], self.nx):
            raise ValueError(
                f"expected {self.nu} inputs and {self.nx} states, got shapes {inputs.shape} and {state.shape}"
            )

    def run(self, inputs: Array, state: Array) -> Run:
        """One sequence: inputs (steps, nu) from the state (nx,)."""
        return self._forward(inputs, state, keep=False)[0]

    def _forward(self, inputs: Array, state: Array, keep: bool) -> tuple[Run, Array]:
        self._check(inputs, state)
        steps = len(inputs)
        run = Run(np.empty((steps, self.ny)), np.array(state, dtype=np.float64))
        tape = np.empty((steps if keep else 1, self._tables.size))
        u, y = _floats(inputs).ravel(), run.outputs.ravel()
        kernels.forward(*self._pruned, steps, u, run.state, y, tape.ravel(), keep)
        return run, tape

    def _pieces(self, steps: int) -> list[slice]:
        length = max(_TAPE_REGISTERS // self._tables.size, 64)
        return [slice(start, min(start + length, steps)) for start in range(0, steps, length)]

    def trajectory(self, inputs: Array, state: Array) -> Run:
        """As `run`, with the states (steps + 1, nx): before each step, and after the last."""
        outputs, states = np.empty((len(inputs), self.ny)), np.empty((len(inputs) + 1, self.nx))
        for piece in self._pieces(len(inputs)):
            (outputs[piece], state), tape = self._forward(inputs[piece], state, keep=True)
            np.take(tape, self._tables.states, axis=1, out=states[piece], mode="clip")
        states[-1] = state
        return Run(outputs, states)

    def tangents(
        self,
        inputs: Array,
        state: Array,
        d_state: Array,
        d_inputs: Array | None = None,
        slots: Indices | None = None,
    ) -> tuple[Run, Run]:
        """A run, and its derivatives along n directions: outputs (steps, ny, n) and state (nx, n).

        Direction j moves the state by d_state[:, j], the inputs by d_inputs[:, :, j], and coefficient
        number slots[j] by 1, if there are that many slots.
        """
        directions = d_state.shape[1]
        self._check(inputs, d_state.sum(axis=1))
        moved = Run(np.empty((len(inputs), self.ny, directions)), np.array(d_state, dtype=np.float64))
        outputs = np.empty((len(inputs), self.ny))
        seeds = self.program.seeds(slots, directions)
        work = aligned(self._tables.size + self.nx, np.float64)
        work, dx = work[: self._tables.size], work[self._tables.size :]
        for piece in self._pieces(len(inputs)):
            (outputs[piece], state), tape = self._forward(inputs[piece], state, keep=True)
            steps = len(tape)
            dy = aligned(steps * (self.ny + (0 if d_inputs is None else self.nu)), np.float64)
            dy, du = dy[: steps * self.ny], dy[steps * self.ny :]
            for start, block_seeds in zip(range(0, directions, LANES), seeds, strict=True):
                block, count = slice(start, start + LANES), min(LANES, directions - start)
                dx[:, :count] = moved.state[:, block]
                if d_inputs is not None:
                    du[:, :count] = d_inputs[piece, :, block].reshape(-1, count)
                kernels.tangent(
                    self._tables, self._packed, steps, tape.ravel(), du, dx, dy, block_seeds, work
                )
                moved.state[:, block] = dx[:, :count]
                moved.outputs[piece, :, block] = dy[:, :count].reshape(steps, self.ny, count)
        return Run(outputs, state), moved

    def linearize(self, inputs: Array, state: Array) -> tuple[Array, Array, Array, Array]:
        """A, B, C, D of one step, at the input (nu,) and the state (nx,)."""
        if self.nx + self.nu > _DENSE_DIRECTIONS:
            return tuple(matrix.toarray() for matrix in self.linearize_sparse(inputs, state))
        directions = np.eye(self.nx + self.nu)
        _, (dy, dx) = self.tangents(inputs[None], state, directions[: self.nx], directions[None, self.nx :])
        return dx[:, : self.nx], dx[:, self.nx :], dy[0, :, : self.nx], dy[0, :, self.nx :]

    def linearize_sparse(self, inputs: Array, state: Array) -> tuple[Any, Any, Any, Any]:
        """The same as SciPy's CSR arrays, in time and memory that grow with their entries."""
        from steadyplant.engine.sparse import jacobian  # SciPy is slow to load.

        values = self._forward(inputs[None], state, keep=True)[1][0, self.program.place]
        J, nx = jacobian(self.program.graph, self.coefficients, values), self.nx
        return J[:nx, :nx], J[:nx, nx:], J[nx:, :nx], J[nx:, nx:]

    def evaluate(self, inputs: Array) -> tuple[Array, Callable[[Array], Array]]:
        """For a graph with no state: its outputs, and the map from their adjoint to that of the inputs."""
        no_state = np.empty(0)
        run, tape = self._forward(inputs[None], no_state, keep=True)

        def pull_back(dy: Array) -> Array:
            du, adjoints = np.empty(self.nu), np.empty(self._tables.size)
            kernels.reverse(self._tables, self._packed, 1, tape.ravel(), _floats(dy), no_state, du, adjoints)
            return du

        return run.outputs[0], pull_back

    def run_lanes(self, steps: int, u: Array, x: Array, y: Array) -> None:
        """One block, in arrays from `aligned`: fills y (steps ny, LANES) and advances x (nx, LANES)."""
        kernels.forward(*self._pruned32, steps, u, x, y, aligned(self._tables.size), False)

    def run_batch(self, inputs: Array, states: Array, threads: int = 1) -> Run:
        """Inputs (sequences, steps, nu) from the states (sequences, nx)."""
        self._check(inputs, states, batch=True)
        sequences, steps, _ = inputs.shape
        run = Run(np.empty((sequences, steps, self.ny), np.float32), np.empty(states.shape, np.float32))

        def work(block: slice) -> None:
            u, x, y = _scratch(steps * self.nu, self.nx, steps * self.ny)
            _load(u, inputs[block])
            _load(x, states[block])
            self.run_lanes(steps, u, x, y)
            _unload(run.outputs[block], y)
            _unload(run.state[block], x)

        _by_block(work, sequences, threads)
        return run

    def _room(self, steps: int) -> blocks.Room:
        chunk, chunks, outputs = (
            blocks.CHUNK * self._tables.size,
            -(-steps // blocks.CHUNK),
            steps * self.ny,
        )
        tape = max(min(_TAPE_VECTORS // chunk, chunks), 1) * chunk
        signals = steps * self.nu, self.nx, outputs, outputs, chunks * self.nx
        return blocks.Room(*_scratch(*signals, tape, chunk, self.program.gradient_size, 2 * self.ny))

    def _backward(
        self, windows: Windows, emphasis: Array, ends: blocks.Ends, threads: int
    ) -> tuple[Array, Array]:
        """The sums of `blocks.gradient` over all windows, and the gradient by the coefficients."""

        def work(block: slice) -> Array:
            some = windows._replace(first=windows.first[block], last=windows.last[block])
            room, totals = self._room(windows.steps), np.zeros(2 * self.ny + self.program.gradient_size)
            rows = blocks.Ends(*(array[block] for array in ends))
            blocks.gradient(self._tables, self._packed32, some, emphasis, room, rows, totals)
            return totals

        totals = reduce(np.add, _by_block(work, len(ends.x), threads))
        sums, packed = totals[: 2 * self.ny], totals[2 * self.ny :]
        return sums, np.bincount(self.program.layout[: len(packed)], packed, len(self.coefficients))

    def gradient(
        self, inputs: Array, states: Array, d_outputs: Array, d_states: Array | None = None, threads: int = 1
    ) -> Gradient:
        """Of sum(d_outputs * outputs) + sum(d_states * final states), for the batch that `run_batch` runs."""
        self._check(inputs, states, batch=True)
        sequences, steps, _ = inputs.shape
        u = _floats(inputs, np.float32).reshape(sequences * steps, self.nu)
        dy = _floats(d_outputs, np.float32).reshape(sequences * steps, self.ny)
        first, x = steps * np.arange(sequences), np.array(states, np.float32, order="C")
        dx = _NO_ROWS if d_states is None else _floats(d_states, np.float32).reshape(x.shape)
        ends = blocks.Ends(x, dx, np.empty((sequences, steps * self.nu), np.float32), _NO_ROWS)
        _, dw = self._backward(Windows(u, dy, first, first + steps - 1, steps, 0), np.empty(0), ends, threads)
        return Gradient(dw, ends.du.reshape(inputs.shape), x)

    def errors(self, windows: Windows, states: Array, emphasis: Array, threads: int = 1) -> Errors:
        """The squared simulation errors of windows that start from `states`, and their gradient.

        Each block goes forward and straight back, while its tape is still in the cache.
        """
        ny, x, emphasis = self.ny, np.array(states, np.float32, order="C"), _floats(emphasis)
        visited = np.empty((len(states), -(-windows.steps // blocks.CHUNK), self.nx), np.float32)
        widths = windows.inputs.shape[1], windows.targets.shape[1], len(emphasis), *states.shape
        if widths != (self.nu, ny, ny, len(windows.first), self.nx):
            raise ValueError(f"windows, emphasis and states of widths {widths} do not fit this graph")
        ends = blocks.Ends(x, _NO_ROWS, _NO_ROWS, visited.reshape(len(visited), -1))
        sums, dw = self._backward(windows, emphasis, ends, threads)
        return Errors(sums[:ny], sums[ny:], dw, x, visited)
