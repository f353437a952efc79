"""Between signals by name, as users give them, and arrays with a column per signal."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.base.names import listing, match_names
from steadyplant.errors import InputError

T = TypeVar("T")
Columns = Mapping[str, Sequence[float | None] | Array]


def by_name(given: Mapping[str, T], known: Sequence[str], what: str) -> dict[str, T]:
    """The same entries under the known names that their keys mean."""
    if given.keys() <= set(known):
        return dict(given)
    return dict(zip(distinct(match_names(list(given), known, what), what), given.values(), strict=True))


def distinct(names: list[str], what: str) -> list[str]:
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"The {what} {repeated!r} is given twice. Give it once.")
    return names


def to_table(given: Columns, names: Sequence[str], what: str, sparse: bool = False) -> Array:
    """(rows, signals). If `sparse`, signals and values may be missing, and are NaN."""
    if hasattr(given, "columns"):  # a data frame
        given = {name: given[name] for name in given.columns}
    columns = {name: np.asarray(values, dtype=float) for name, values in by_name(given, names, what).items()}
    if not sparse and (absent := [name for name in names if name not in columns]):
        raise InputError(
            f"Values are missing for the {what} {listing(absent)}. Give a list for every {what}."
        )
    if any(column.ndim != 1 for column in columns.values()):
        raise InputError(f"Each {what} must be a flat list of numbers, one a row.")
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        counts = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise InputError(f"Every {what} needs the same number of rows, but {counts}.")
    table = np.full((max(lengths.values(), default=0), len(names)), np.nan)
    for name, column in columns.items():
        table[:, names.index(name)] = column
    bad = np.isinf(table) if sparse else ~np.isfinite(table)
    if bad.any():
        row, index = np.argwhere(bad)[0]
        raise InputError(
            f"The {what} {names[index]!r} has no finite value in row {row}. Give a number there."
        )
    return table


def to_columns(table: Array, names: Sequence[str]) -> dict[str, list[float]]:
    return dict(zip(names, table.T.tolist(), strict=True))


def spans(rows: Mask) -> list[tuple[int, int]]:
    """The first and last row of each stretch of true rows."""
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False)).tolist()
    return [(first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]
