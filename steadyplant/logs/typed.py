"""Tables whose columns have types already: data frames, Parquet, Arrow and MATLAB's arrays."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import cast

import numpy as np
import polars as pl
import polars.selectors as cs

from steadyplant.base.frames import to_frame
from steadyplant.base.names import listing, match_names
from steadyplant.errors import InputError
from steadyplant.logs import limits
from steadyplant.logs.cells import Kind, kind_of
from steadyplant.logs.header import header_of
from steadyplant.logs.isolation import isolated
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.table import Table

_PLAIN = cs.numeric() | cs.temporal() | cs.boolean() | cs.string() | cs.categorical() | cs.enum()
_PLAIN |= cs.by_dtype(pl.Null)
_ARRAYS = {"double", "single", "logical"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def from_frame(frame: pl.DataFrame, options: ReadOptions, notes: list[str]) -> Table:
    limits.check_shape(*frame.shape)
    frame = _plain_columns(frame.lazy(), notes).collect()
    if frame.is_empty():
        raise InputError("The table has no rows of numbers. Give it a column for each signal.")
    header = header_of(frame.columns, [], notes)
    columns = [_cells(column.alias(name)) for name, column in zip(header.names, frame, strict=True)]
    stamps = [column.name for column in columns if column.dtype == pl.String and _holds_stamps(column)]
    decimal = "," if options.decimal == "comma" else "."
    return Table(pl.DataFrame(columns), np.arange(len(frame)) + 1, header, stamps, decimal, line_word="Row")


def _plain_columns(frame: pl.LazyFrame, notes: list[str]) -> pl.LazyFrame:
    if nested := frame.select(~_PLAIN).collect_schema().names():
        notes.append(f"{listing(nested)}: neither numbers, times nor text, and left out.")
    return frame.select(_PLAIN)


def _cells(column: pl.Series) -> pl.Series:
    """Float64 or String, as if the column had been read from text. NaN is how NumPy and pandas say empty."""
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if column.dtype.time_zone else ""))
    if column.dtype.is_temporal():
        return column.dt.to_string()
    if column.dtype == pl.Float32:  # 20.1, not 20.100000381
        column = column.cast(pl.String).cast(pl.Float64)
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).fill_nan(None)
    return column.cast(pl.String)


def _holds_stamps(column: pl.Series) -> bool:
    kinds = [kind_of(cell.strip()) for cell in column.drop_nulls().head(20)]
    return 2 * kinds.count(Kind.STAMP) > len(kinds)


def from_columnar(data: bytes, kind: str, options: ReadOptions, notes: list[str]) -> Table:
    """`kind` is Parquet or Arrow. Both state their shape before their data, which may be compressed."""
    try:
        scan = pl.scan_parquet(data) if kind == "Parquet" else pl.scan_ipc(data)
        plain = _plain_columns(scan, notes)
        text = (
            (cs.string() | cs.categorical() | cs.enum()).cast(pl.String).str.len_bytes().cast(pl.Int64).sum()
        )
        limits.check_shape(_collected(scan.select(pl.len())).item(), len(scan.collect_schema()))
        if plain.select(text).collect_schema():
            sizes = _collected(plain.select(text))
            limits.check_limit(sizes.to_numpy().sum(), limits.MAX_BYTES, "bytes unpacked")
        return from_frame(to_frame(_collected(plain)), options, notes)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"The {kind} file is damaged or cut short. Export it again.") from error


def _collected(query: pl.LazyFrame) -> pl.DataFrame:
    return cast(pl.DataFrame, isolated(query.collect, engine="streaming"))


def from_matlab(data: bytes, options: ReadOptions, notes: list[str]) -> Table:
    """The vectors and matrices of one length. A scalar `Ts`, `dt` or `fs` gives the sample time."""
    from scipy.io import matlab  # Slow to import, and seldom needed.

    try:
        listed = isolated(matlab.whosmat, BytesIO(data))
        shapes = {name: shape for name, shape, kind in listed if kind in _ARRAYS and len(shape) == 2}
        chosen = _of_one_length(shapes, options.sheet)
        scalars = [name for name in shapes if shapes[name] == (1, 1) and name.lower() in ("ts", "dt", "fs")]
        arrays = isolated(matlab.loadmat, BytesIO(data), variable_names=chosen + scalars)
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError("This MATLAB file is of version 7.3. Save it again with -v7.") from error
    except Exception as error:  # The library raises whatever the damage leads to.
        raise InputError("The MATLAB file is damaged or cut short. Save it again.") from error
    if others := [name for name, _, _ in listed if name not in chosen + scalars]:
        notes.append(f"{listing(others)}: no plain array as long as {chosen[0]!r}, and left out (`sheet`).")
    table = from_frame(
        to_frame(dict(pair for name in chosen for pair in _columns(name, arrays[name]))), options, notes
    )
    for name in scalars:
        if 1e-12 < (value := float(arrays[name].real.item())) < 1e12:
            return replace(
                table, header=replace(table.header, sample_time=1 / value if name.lower() == "fs" else value)
            )
    return table


def _of_one_length(shapes: dict[str, tuple[int, int]], asked: str | None) -> list[str]:
    """The arrays as long as the asked one, or else of the length that holds the most numbers."""
    lengths = {name: max(shape) for name, shape in shapes.items() if max(shape) > 1 and min(shape)}
    if not lengths:
        raise InputError(
            "The MATLAB file holds no plain vector or matrix. Save each signal as its own array, not in "
            "a struct, cell, table or iddata."
        )
    widths = Counter[int]()
    for name, length in lengths.items():
        widths[length] += min(shapes[name])
    fullest = max(widths, key=lambda length: length * widths[length])
    rows = lengths[match_names([asked], list(lengths), "array")[0]] if asked else fullest
    limits.check_shape(rows, widths[rows])
    return [name for name in lengths if lengths[name] == rows]


def _columns(name: str, array: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if np.iscomplexobj(array):
        raise InputError(f"{name!r} holds complex numbers. Save the file without it.")
    columns = array.T if len(array) >= array.shape[1] else array
    for i, column in enumerate(columns.astype(array.dtype.newbyteorder("="))):
        yield f"{name}_{i + 1}" if len(columns) > 1 else name, column
