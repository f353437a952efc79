"""The compiled interpreter of step graphs: values, adjoints (reverse mode) and tangents (forward mode).

Arrays are flat, step after step. A flat float64 array is one sequence; an array from `aligned` has a
sequence in each lane. R points at the registers of one step, G at their adjoints and T at their
tangents. The kernels allocate nothing, check no bounds and release the GIL; `Simulator` calls them.
"""

from typing import Any

import numpy as np
from numba import njit

from steadyplant.base.arrays import Array, Indices
from steadyplant.base.compiled import compiled
from steadyplant.engine.graph import ONE, Kind
from steadyplant.engine.lanes import exp_parts, fill, if_less, pointer
from steadyplant.engine.program import FIELDS, SPARSE, Tables
from steadyplant.engine.tiles import (
    OUTER_COLUMNS,
    OUTER_ROWS,
    outer_tile,
    product_rows,
    product_tile,
)

# numba would compile a helper again for each Python integer that it is called with, but not for NumPy's.
AFFINE, ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, SIGMOID, TANH, EXP = np.array(list(Kind)).astype(np.int64)

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
kernel = compiled(**_OPTIONS)
inline = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
"""For a helper with many callers. It is compiled once on its own, and then again within each of them."""
pasted = njit(inline="always", **_OPTIONS)
"""For a helper with few callers. It is compiled only within them, which makes the first run quicker."""


@pasted
def _exp_parts(x: Any) -> Any:
    x = if_less(x, -80.0, -80.0, x)
    return exp_parts(if_less(80.0, x, 80.0, x))


@inline
def _value(kind: int, a: Any, b: Any) -> Any:
    if kind == ADD:
        return a + b
    if kind == SUBTRACT:
        return a - b
    if kind == MULTIPLY:
        return a * b
    if kind == DIVIDE:
        return a / b
    if kind == MAXIMUM:
        return if_less(a, b, b, a)
    if kind == SIGMOID:
        s, p = _exp_parts(0.0 - a)
        return 1.0 / (s * p + (s + 1.0))
    if kind == TANH:
        s, p = _exp_parts(a + a)
        return (s * p + (s - 1.0)) / (s * p + (s + 1.0))
    s, p = _exp_parts(a)
    return s * p + s


@inline
def _slopes(kind: int, a: Any, b: Any, y: Any) -> Any:
    """dy/da and dy/db of y = kind(a, b)."""
    one, zero = fill(a, 1.0), fill(a, 0.0)
    if kind == ADD:
        return one, one
    if kind == SUBTRACT:
        return one, zero - one
    if kind == MULTIPLY:
        return b, a
    if kind == DIVIDE:
        return one / b, zero - y / b
    if kind == MAXIMUM:
        return if_less(a, b, zero, one), if_less(a, b, one, zero)
    if kind == SIGMOID:
        return y - y * y, zero
    if kind == TANH:
        return one - y * y, zero
    return y, zero


@inline
def _apply(kind: int, R: Any, _: Any, out: int, a: Any, count: int) -> None:
    b, Y = a + count, R + out
    if kind >= SIGMOID and a[0] == out:
        # With no table to look up, LLVM vectorises this for a single sequence.
        for i in range(count):
            Y[i] = _value(kind, Y[i], Y[i])
    else:
        for i in range(count):
            Y[i] = _value(kind, R[a[i]], R[b[i]])


@inline
def _apply_reversed(kind: int, R: Any, G: Any, out: int, a: Any, count: int) -> None:
    b, in_place = a + count, a[0] == out
    for i in range(count):
        by_a, by_b = _slopes(kind, R[a[i]], R[b[i]], R[out + i])
        adjoint = G[out + i]
        G[a[i]] = by_a * adjoint if kind >= SIGMOID and in_place else G[a[i]] + by_a * adjoint
        if kind < SIGMOID:
            G[b[i]] += by_b * adjoint


@pasted
def _for_kind(loop: Any, kind: int, R: Any, G: Any, out: int, a: Any, count: int) -> None:
    """Gives each common kind a loop of its own, with no branch inside."""
    if kind == ADD:
        loop(ADD, R, G, out, a, count)
    elif kind == SUBTRACT:
        loop(SUBTRACT, R, G, out, a, count)
    elif kind == MULTIPLY:
        loop(MULTIPLY, R, G, out, a, count)
    elif kind == SIGMOID:
        loop(SIGMOID, R, G, out, a, count)
    elif kind == TANH:
        loop(TANH, R, G, out, a, count)
    else:
        loop(kind, R, G, out, a, count)


@inline
def _operation(tables: Tables, index: int) -> Any:
    fields = pointer(tables.operations) + index * FIELDS
    out = pointer(tables.registers) + fields[3]
    return fields[0], fields[1], fields[2], out, out + fields[1], fields[4], fields[5], fields[6]


@inline
def _height(rows: int, most: int) -> int:
    """The next tile's height. The last two tiles share what is left, since a low or odd tile is slow."""
    if rows <= most:
        return rows
    return (rows + 3) >> 2 << 1 if rows < 2 * most else most


@pasted
def _product(R: Any, to: Any, rows: int, of: Any, terms: int, w: Any, stride: int, add: bool) -> None:
    i = 0
    while i < rows:
        height = _height(rows - i, product_rows(R))
        product_tile(R, to + i, height, of, terms, w + i, stride, add)
        i += height


@pasted
def _sparse_product(R: Any, to: Any, rows: int, of: Any, terms: int, w: Any) -> None:
    for i in range(rows):
        total = fill(R[ONE], 0.0)
        for j in range(i * terms, (i + 1) * terms):
            total += w[j] * R[of[j]]
        R[to[i]] = total


@inline
def clear(vectors: Array, count: int) -> None:
    for i in range(count):
        pointer(vectors)[i] = fill(pointer(vectors)[i], 0.0)


@inline
def _scatter(R: Any, registers: Indices, values: Any) -> None:
    for i in range(len(registers)):
        R[pointer(registers)[i]] = values[i]


@inline
def _scatter_add(R: Any, registers: Indices, values: Any) -> None:
    for i in range(len(registers)):
        R[pointer(registers)[i]] += values[i]


@inline
def _gather(values: Any, R: Any, registers: Indices) -> None:
    for i in range(len(registers)):
        values[i] = R[pointer(registers)[i]]


@kernel
def forward(
    tables: Tables, w: Array, steps: int, u: Array, x: Array, y: Array, tape: Array, keep: bool
) -> None:
    """Fills y and advances x. `tape` takes the registers of every step if `keep`, else of the last."""
    for t in range(steps):
        R = pointer(tape) + (t * tables.size if keep else 0)
        R[ONE] = fill(R[ONE], 1.0)
        _scatter(R, tables.inputs, pointer(u) + t * len(tables.inputs))
        _scatter(R, tables.states, pointer(x))
        for index in range(len(tables.operations) // FIELDS):
            kind, rows, columns, out, a, by_columns, _, _ = _operation(tables, index)
            if kind == AFFINE:
                _product(R, out, rows, a, columns, pointer(w) + by_columns, rows, False)
            elif kind == SPARSE:
                _sparse_product(R, out, rows, a, columns, pointer(w) + by_columns)
            else:
                _for_kind(_apply, kind, R, R, out[0], a, rows)
        _gather(pointer(y) + t * len(tables.outputs), R, tables.outputs)
        _gather(pointer(x), R, tables.updates)


@pasted
def add_weight_gradient(tables: Tables, D: Any, G: Any, R: Any, steps: int) -> None:
    for index in range(len(tables.operations) // FIELDS):
        kind, rows, columns, out, a, by_columns, _, _ = _operation(tables, index)
        i = 0
        while kind == AFFINE and i < rows:
            height = _height(rows - i, OUTER_ROWS)
            for j in range(0, columns, OUTER_COLUMNS):
                outer_tile(
                    D + (by_columns + j * rows + i), rows, G + out[i], height, R, a + j, steps, tables.size
                )
            i += height


@compiled(inline="always", **_OPTIONS)
def reverse(
    tables: Tables, w: Array, steps: int, tape: Array, dy: Array, dx: Array, du: Array, adjoints: Array
) -> None:
    """Carries the adjoints dy and dx (of the final state) back along a tape.

    Fills `adjoints`, which is as long as the tape, and du unless that is empty. Leaves the initial
    state's adjoint in dx.
    """
    for t in range(steps - 1, -1, -1):
        R = pointer(tape) + t * tables.size
        G = pointer(adjoints) + t * tables.size
        for i in range(tables.size):
            G[i] = fill(R[ONE], 0.0)
        _scatter_add(G, tables.updates, pointer(dx))
        _scatter_add(G, tables.outputs, pointer(dy) + t * len(tables.outputs))
        for index in range(len(tables.operations) // FIELDS - 1, -1, -1):
            kind, rows, columns, out, a, _, by_rows, inner = _operation(tables, index)
            if kind == AFFINE:
                wanted = columns if len(du) else inner
                _product(G, a, wanted, out, rows, pointer(w) + by_rows, columns, True)
            else:
                _for_kind(_apply_reversed, kind, R, G, out[0], a, rows)
        if len(du):
            _gather(pointer(du) + t * len(tables.inputs), G, tables.inputs)
        for i in range(len(tables.states)):
            # Rounds a faded adjoint to zero before it turns denormal, which some CPUs take 100 cycles over.
            pointer(dx)[i] = (G[tables.states[i]] + 1e-20) - 1e-20


@kernel
def tangent(
    tables: Tables,
    w: Array,
    steps: int,
    tape: Array,
    du: Array,
    dx: Array,
    dy: Array,
    seeds: Indices,
    work: Array,
) -> None:
    """Carries LANES tangents along the tape of one sequence: fills dy and advances dx.

    An empty du is zero. Each row of `seeds`, sorted by operation, is (operation, register, source,
    lane): in that lane the weight from the source to the register has the tangent 1.
    """
    T = pointer(work)
    clear(work, len(work))
    for t in range(steps):
        R = pointer(tape) + t * tables.size
        if len(du):
            _scatter(T, tables.inputs, pointer(du) + t * len(tables.inputs))
        _scatter(T, tables.states, pointer(dx))
        seed = 0
        for index in range(len(tables.operations) // FIELDS):
            kind, rows, columns, out, a, by_columns, _, _ = _operation(tables, index)
            if kind == AFFINE:
                _product(T, out, rows, a, columns, pointer(w) + by_columns, rows, False)
                while seed < len(seeds) and seeds[seed, 0] == index:
                    work[seeds[seed, 1], seeds[seed, 3]] += R[seeds[seed, 2]]
                    seed += 1
            else:
                Y, dY, b = R + out[0], T + out[0], a + rows
                for i in range(rows):
                    by_a, by_b = _slopes(kind, R[a[i]], R[b[i]], Y[i])
                    dY[i] = by_a * T[a[i]] + by_b * T[b[i]]
        _gather(pointer(dy) + t * len(tables.outputs), T, tables.outputs)
        _gather(pointer(dx), T, tables.updates)
