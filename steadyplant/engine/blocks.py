"""A block of up to 16 sequences: into lanes, forward and back in chunks, and out again."""

from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.engine.kernels import add_weight_gradient, clear, forward, inline, kernel, pasted, reverse
from steadyplant.engine.lanes import LANES, if_less, pointer
from steadyplant.engine.program import Tables
from steadyplant.engine.tiles import tile_into_lanes, tile_out_of_lanes

CHUNK = 16
"""Steps that are taped again at a time. Running them twice is quicker than a tape that outgrows the cache."""


class Windows(NamedTuple):
    """Stretches of one table of signals, as sequences to train on."""

    inputs: Array
    """(rows, nu) float32."""
    targets: Array
    """(rows, ny) float32, NaN where nothing was measured."""
    first: Indices
    """(windows,) the row at which each starts."""
    last: Indices
    """(windows,) the row that each repeats if it would run past it. Its targets should be NaN."""
    steps: int
    washout: int


class Room(NamedTuple):
    """The vectors that the gradient of a block of sequences works in."""

    u: Array
    x: Array
    y: Array
    dy: Array
    starts: Array
    """The state at the start of each chunk."""
    tape: Array
    """Of a whole number of chunks."""
    adjoints: Array
    """Of one chunk."""
    dw: Array
    sums: Array
    """Two for each output."""


class Ends(NamedTuple):
    """What `gradient` reads and writes, in float32: a row for each sequence, or but for x no rows."""

    x: Array
    """The initial states. It takes their adjoints."""
    dx: Array
    """The adjoints of the final states."""
    du: Array
    """Takes the adjoints of the inputs."""
    visited: Array
    """Takes the state before each chunk."""


@pasted
def _first_taped(tables: Tables, steps: int, room: Room) -> int:
    return max(-(-steps // CHUNK) * CHUNK - len(room.tape) // tables.size, 0)


@pasted
def _forward_in_chunks(tables: Tables, w: Array, steps: int, room: Room) -> None:
    """As `forward`. It fills `starts`, and tapes as many of the last chunks as there is room for."""
    nu, nx, ny = len(tables.inputs), len(tables.states), len(tables.outputs)
    for t in range(0, steps, CHUNK):
        for i in range(nx):
            pointer(room.starts)[t // CHUNK * nx + i] = pointer(room.x)[i]
        taped = t - _first_taped(tables, steps, room)
        tape = room.tape[max(taped, 0) * tables.size :]
        forward(
            tables, w, min(CHUNK, steps - t), room.u[t * nu :], room.x, room.y[t * ny :], tape, taped >= 0
        )


@pasted
def _reverse_in_chunks(
    tables: Tables, w: Array, steps: int, room: Room, du: Array, dw: Array, lanes: int
) -> None:
    """As `reverse`, after `_forward_in_chunks`, with the state's adjoint in `x`. du may be u itself.

    dw takes the gradient by the weights, summed over the first `lanes`.
    """
    nu, nx, ny = len(tables.inputs), len(tables.states), len(tables.outputs)
    clear(room.dw, len(dw))
    for t in range((steps - 1) // CHUNK * CHUNK, -1, -CHUNK):
        count, taped = min(CHUNK, steps - t), t - _first_taped(tables, steps, room)
        tape = room.tape[max(taped, 0) * tables.size :]
        if taped < 0:
            forward(
                tables,
                w,
                count,
                room.u[t * nu :],
                room.starts[t // CHUNK * nx :],
                room.y,
                tape,
                np.bool_(True),
            )
        reverse(tables, w, count, tape, room.dy[t * ny :], room.x, du[t * nu :], room.adjoints)
        add_weight_gradient(tables, pointer(room.dw), pointer(room.adjoints), pointer(tape), count)
    _sum_lanes(dw, room.dw, lanes)


@inline
def _sum_lanes(sums: Array, vectors: Array, lanes: int) -> None:
    for i in range(len(sums)):
        total = 0.0
        for lane in range(lanes):
            total += vectors[i, lane]
        sums[i] = total


@kernel
def into_lanes(lanes: Array, table: Array, first: Indices, last: Indices) -> None:
    """Lane l takes the rows of `table` from first[l] on, and repeats row last[l] once it gets there."""
    width, steps = table.shape[1], len(lanes) // max(table.shape[1], 1)
    plain = steps if len(first) == LANES else 0
    for lane in range(len(first)):
        plain = max(min(plain, last[lane] + 1 - first[lane]), 0)
    tiled = plain * width // LANES * LANES
    for i in range(0, tiled, LANES):
        tile_into_lanes(pointer(lanes) + i, pointer(table[0]) + i, pointer(first), width)
    for t in range(tiled // max(width, 1), steps):
        for lane in range(len(first)):
            row = pointer(table[min(first[lane] + t, last[lane])])
            for i in range(width):
                pointer(lanes[t * width + i])[lane] = row[i]


@kernel
def out_of_lanes(sequences: Array, lanes: Array) -> None:
    """Row l of `sequences` takes lane l."""
    tiled = len(lanes) // LANES * LANES if len(sequences) == LANES else 0
    for i in range(0, tiled, LANES):
        tile_out_of_lanes(pointer(sequences[0]) + i, len(lanes), pointer(lanes) + i)
    for start in range(tiled, len(lanes), 4 * LANES):
        for lane in range(len(sequences)):
            for i in range(start, min(start + 4 * LANES, len(lanes))):
                pointer(sequences[lane])[i] = pointer(lanes[i])[lane]


@pasted
def _residuals(room: Room, washout: int, emphasis: Array) -> None:
    """Turns the targets in dy into emphasis * (y - target), which is zero in the washout and for a NaN.

    sums[i] and sums[ny + i] gather the squared errors of output i and their count.
    """
    outputs = len(emphasis)
    Y, T, S = pointer(room.y), pointer(room.dy), pointer(room.sums)
    clear(room.dy, min(washout * outputs, len(room.dy)))
    clear(room.sums, len(room.sums))
    for t in range(washout, len(room.y) // outputs):
        for i in range(outputs):
            target = T[t * outputs + i]
            error = if_less(target, np.inf, Y[t * outputs + i] - target, 0.0)
            S[i] += error * error
            S[outputs + i] += if_less(target, np.inf, 1.0, 0.0)
            T[t * outputs + i] = emphasis[i] * error


@inline
def _into_state(room: Room, states: Array) -> None:
    clear(room.x, len(room.x))
    for lane in range(len(states)):
        for i in range(len(room.x)):
            room.x[i, lane] = states[lane, i]


@kernel
def gradient(
    tables: Tables, w: Array, windows: Windows, emphasis: Array, room: Room, ends: Ends, totals: Array
) -> None:
    """One block forward and back, in one call, since each call must wait for the GIL again.

    The loss is that of `Simulator.errors`. With an empty `emphasis`, the targets are instead the outputs'
    adjoints. `totals` takes the sums and then dw.
    """
    lanes, ny = len(ends.x), len(tables.outputs)
    if lanes < LANES:
        clear(room.u, len(room.u))
        clear(room.dy, len(room.dy))
    into_lanes(room.u, windows.inputs, windows.first, windows.last)
    into_lanes(room.dy, windows.targets, windows.first, windows.last)
    _into_state(room, ends.x)
    _forward_in_chunks(tables, w, windows.steps, room)
    out_of_lanes(ends.visited, room.starts)
    if len(emphasis):
        _residuals(room, windows.washout, emphasis)
        _sum_lanes(totals[: 2 * ny], room.sums, lanes)
    _into_state(room, ends.dx)
    du = room.u[: len(room.u) if len(ends.du) else 0]
    _reverse_in_chunks(tables, w, windows.steps, room, du, totals[2 * ny :], lanes)
    out_of_lanes(ends.du, du)
    out_of_lanes(ends.x, room.x)
