"""The engine's matrix products and transposes, a tile at a time, in CPU registers.

numba cannot keep a variable number of sums in registers, so these emit LLVM code directly: one
unrolled loop for each possible height of a tile.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from steadyplant.engine.lanes import FUSED, LANES, Vector, splat

# AVX-512 has room for 32 of our vectors; AVX2 and NEON for 8.
_ROOMY = "+avx512f" in (config.CPU_FEATURES or binding.get_host_cpu_features().flatten())
OUTER_ROWS, OUTER_COLUMNS = (6, 3) if _ROOMY else (2, 2)


def _paired(R: Any) -> bool:
    """Whether a vector is one CPU register. Loading a weight for each product would then halve the speed."""
    return _ROOMY and R.dtype == Vector(types.float32)


def _product_rows(R: Any) -> int:
    if not isinstance(R.dtype, Vector):
        return 32
    return 16 if _paired(R) else 12 if _ROOMY else 6


@intrinsic
def product_rows(_: Any, R: Any) -> Any:
    """The greatest height of a `product_tile` on these registers."""
    return types.intp(R), lambda *_: cgutils.intp_t(_product_rows(R))


class _Emitter:
    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def at(self, start: Any, offset: Any) -> Any:
        return self.builder.gep(start, [cgutils.intp_t(offset) if isinstance(offset, int) else offset])

    def load(self, start: Any, offset: Any) -> Any:
        return self.builder.load(self.at(start, offset))

    def run_of(self, start: Any, offset: Any, count: int) -> Any:
        """A pointer to `count` numbers on end as one vector, which need not be aligned."""
        return self.builder.bitcast(
            self.at(start, offset), ir.VectorType(start.type.pointee, count).as_pointer()
        )

    def pick(self, a: Any, b: Any, lanes: Iterable[int]) -> Any:
        """These lanes of a followed by b."""
        return self.builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, LANES)(list(lanes)))

    def new_sum(self, kind: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, ir.Constant(kind, None))

    def add_to(self, place: Any, value: Any) -> None:
        self.builder.store(self.builder.fadd(self.builder.load(place), value, flags=FUSED), place)

    def add_product(self, place: Any, a: Any, b: Any) -> None:
        self.add_to(place, self.builder.fmul(a, b, flags=FUSED))

    def heights(self, rows: Any, most: int) -> Iterator[int]:
        """Opens a branch for each value of `rows` from 1 to `most`."""
        end = self.builder.append_basic_block()
        switch = self.builder.switch(rows, end)
        for height in range(1, most + 1):
            branch = self.builder.append_basic_block()
            switch.add_case(height, branch)
            self.builder.position_at_end(branch)
            yield height
            self.builder.branch(end)
        self.builder.position_at_end(end)


@intrinsic
def product_tile(
    _: Any, R: Any, to: Any, rows: Any, of: Any, terms: Any, w: Any, stride: Any, add: Any
) -> Any:
    """R[to[i]] = sum_j w[j stride + i] R[of[j]] for i < rows and j < terms; += if `add`."""

    def sums_across_lanes(e: _Emitter, height: int, R: Any, of: Any, terms: Any, w: Any, stride: Any) -> Any:
        sums = [e.new_sum(R.type.pointee) for _ in range(height)]
        with cgutils.for_range(e.builder, terms) as j:
            x = e.load(R, e.load(of, j.index))
            column = e.at(w, e.builder.mul(j.index, stride))
            for i, total in enumerate(sums):
                e.add_product(total, splat(e.builder, e.load(column, i), LANES), x)
        return [e.builder.load(total) for total in sums]

    def sums_in_pairs(e: _Emitter, height: int, R: Any, of: Any, terms: Any, w: Any, stride: Any) -> Any:
        # One load brings the weights of two rows. The first of their sums has both rows for the even lanes,
        # and the second for the odd ones.
        sums, lanes = [e.new_sum(R.type.pointee) for _ in range(height)], range(LANES)
        with cgutils.for_range(e.builder, terms) as j:
            x = e.load(R, e.load(of, j.index))
            column = e.at(w, e.builder.mul(j.index, stride))
            halves = [e.pick(x, x, (lane & ~1 | odd for lane in lanes)) for odd in (0, 1)]
            for i in range(0, height - 1, 2):
                pair = e.builder.load(
                    e.builder.bitcast(e.at(column, i), ir.DoubleType().as_pointer()), align=4
                )
                both = e.builder.bitcast(splat(e.builder, pair, LANES // 2), x.type)
                for total, half in zip(sums[i:], halves, strict=False):
                    e.add_product(total, both, half)
            if height % 2:
                e.add_product(sums[-1], splat(e.builder, e.load(column, height - 1), LANES), x)
        found = [e.builder.load(total) for total in sums]
        for i in range(0, height - 1, 2):
            found[i : i + 2] = [
                e.pick(found[i], found[i + 1], ((lane & ~1 | row) + lane % 2 * LANES for lane in lanes))
                for row in (0, 1)
            ]
        return found

    def sums_across_rows(e: _Emitter, height: int, R: Any, of: Any, terms: Any, w: Any, stride: Any) -> Any:
        # A single sequence has no lanes to fill, so the rows of the tile share a vector instead.
        sums = e.new_sum(ir.VectorType(R.type.pointee, height))
        with cgutils.for_range(e.builder, terms) as j:
            x = e.load(R, e.load(of, j.index))
            column = e.run_of(w, e.builder.mul(j.index, stride), height)
            e.add_product(sums, e.builder.load(column, align=8), splat(e.builder, x, height))
        return [e.builder.extract_element(e.builder.load(sums), cgutils.int32_t(i)) for i in range(height)]

    across = sums_across_lanes if isinstance(R.dtype, Vector) else sums_across_rows
    sums_of, most = sums_in_pairs if _paired(R) else across, _product_rows(R)

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        R, to, rows, of, terms, w, stride, add = arguments
        e = _Emitter(builder)
        for height in e.heights(rows, most):
            sums = sums_of(e, height, R, of, terms, w, stride)
            with builder.if_else(add) as (adding, replacing):
                with adding:
                    for i, total in enumerate(sums):
                        e.add_to(e.at(R, e.load(to, i)), total)
                with replacing:
                    for i, total in enumerate(sums):
                        builder.store(total, e.at(R, e.load(to, i)))

    count = types.intp
    return types.void(R, to, count, of, count, w, count, types.boolean), emit


@intrinsic
def outer_tile(_: Any, D: Any, stride: Any, G: Any, rows: Any, R: Any, of: Any, steps: Any, size: Any) -> Any:
    """D[j stride + i] += sum_t G[t size + i] R[t size + of[j]] for i < rows and j < OUTER_COLUMNS."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        D, stride, G, rows, R, of, steps, size = arguments
        e = _Emitter(builder)
        sources = [e.at(R, e.load(of, j)) for j in range(OUTER_COLUMNS)]
        for height in e.heights(rows, OUTER_ROWS):
            sums = [[e.new_sum(D.type.pointee) for _ in range(height)] for _ in sources]
            with cgutils.for_range(builder, steps) as t:
                offset = builder.mul(t.index, size)
                adjoints = [e.load(e.at(G, offset), i) for i in range(height)]
                for source, column in zip(sources, sums, strict=True):
                    x = e.load(source, offset)
                    for adjoint, total in zip(adjoints, column, strict=True):
                        e.add_product(total, adjoint, x)
            for j, column in enumerate(sums):
                target = e.at(D, builder.mul(stride, cgutils.intp_t(j)))
                for i, total in enumerate(column):
                    e.add_to(e.at(target, i), builder.load(total))

    count = types.intp
    return types.void(D, count, G, count, R, of, count, count), emit


def _transposed(e: _Emitter, vectors: list[Any]) -> list[Any]:
    half = LANES // 2
    for _ in range(half.bit_length()):
        vectors = [
            e.pick(
                vectors[i], vectors[half + i], (start + lane // 2 + lane % 2 * LANES for lane in range(LANES))
            )
            for i in range(half)
            for start in (0, half)
        ]
    return vectors


@intrinsic
def tile_into_lanes(_: Any, R: Any, table: Any, first: Any, width: Any) -> Any:
    """Lane l of R[i] = table[first[l] width + i] for i < LANES."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        R, table, first, width = arguments
        e = _Emitter(builder)
        rows = (e.run_of(table, builder.mul(e.load(first, lane), width), LANES) for lane in range(LANES))
        for i, vector in enumerate(_transposed(e, [builder.load(row, align=4) for row in rows])):
            builder.store(vector, e.at(R, i))

    return types.void(R, table, first, types.intp), emit


@intrinsic
def tile_out_of_lanes(_: Any, table: Any, width: Any, R: Any) -> Any:
    """table[l width + i] = lane l of R[i] for i < LANES."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        table, width, R = arguments
        e = _Emitter(builder)
        for lane, row in enumerate(_transposed(e, [e.load(R, i) for i in range(LANES)])):
            builder.store(row, e.run_of(table, builder.mul(width, cgutils.intp_t(lane)), LANES), align=4)

    return types.void(table, types.intp, R), emit
