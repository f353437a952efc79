"""Data frames and mappings of columns, as polars frames."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import polars as pl
import polars.selectors as cs

from steadyplant.errors import InputError


class PandasFrame(Protocol):
    """Known by what it does, so that pandas need not be installed."""

    def to_csv(self, *arguments: Any, **options: Any) -> Any: ...


Table = pl.DataFrame | pl.LazyFrame | PandasFrame | Mapping[str, Any]


def to_frame(table: Table) -> pl.DataFrame:
    """With durations in seconds. A pandas index becomes a column, unless it only numbers the rows."""
    if isinstance(table, Mapping):
        table = _from_columns(table.items())
    elif isinstance(table, pl.LazyFrame):
        table = table.collect()
    elif not isinstance(table, pl.DataFrame):
        table = _from_columns(_with_index(table).items())
    return table.with_columns(cs.duration().dt.total_seconds(fractional=True).round(9))


def _from_columns(columns: Iterable[tuple[Any, Any]]) -> pl.DataFrame:
    series = [_series(str(name), values) for name, values in columns]
    names = [column.name for column in series]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two columns, or a column and the index, share the name {repeated!r}. Rename one.")
    if len({len(column) for column in series}) > 1:
        counts = ", ".join(f"{column.name!r} has {len(column)}" for column in series)
        raise InputError(f"Every column needs the same number of rows, but {counts}.")
    return pl.DataFrame(series)


def _with_index(frame: Any) -> Any:
    if not hasattr(frame, "columns"):
        raise InputError(
            f"A {type(frame).__name__} has no column names. Give a data frame, or a mapping of columns."
        )
    if any(frame.index.names) or frame.index.dtype.kind in "fmM":
        return frame.reset_index(names=[name or "time" for name in frame.index.names], allow_duplicates=True)
    return frame


def _series(name: str, values: Any) -> pl.Series:
    if np.isscalar(values):
        raise InputError(f"The column {name!r} is a single value. Give a list, with a value for each row.")
    if hasattr(values, "iloc"):
        # polars would need pyarrow for any column of pandas but plain numbers and times.
        plain = isinstance(values.dtype, np.dtype) and values.dtype.kind != "O"
        values = values.to_numpy() if plain else values.to_numpy(dtype=object, na_value=None).tolist()
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[ns]")  # polars knows no whole seconds.
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    try:
        series = pl.Series(name, values, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"The column {name!r} is no list of values. Give one value for each row.") from error
    if series.dtype.is_nested():
        raise InputError(f"The column {name!r} has several values in a row. Give each signal a column.")
    return series
