"""A log as it was read: its rows, and what is known about them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from steadyplant.base.arrays import Array
from steadyplant.base.names import match_names
from steadyplant.base.schema import Schema

_TIME = " time"
"""The name of the time in a Parquet file. No column of a log starts with a space."""
_BLOCK_CELLS = 1_000_000


class Column(Schema):
    name: str
    unit: str | None = None
    kind: Literal["number", "text"] = "number"
    missing: int = Field(description="Rows without a value, whatever the reason.")
    states: dict[str, int] = Field({}, description="How often each word or code stood in place of a value.")
    min: float | None = None
    max: float | None = None
    sentinel: float | None = Field(
        None, description="A value in it that looks like a code for no measurement."
    )
    more_sentinels: list[float] = Field([], description="Further such values.")

    @property
    def sentinels(self) -> list[float]:
        return [] if self.sentinel is None else [self.sentinel, *self.more_sentinels]


class Run(Schema):
    name: str
    file: str
    rows: int
    duration: float = Field(description="Seconds from its first row to its last.")
    start: str | None = Field(None, description="The stamp of its first row in ISO 8601, if it has a date.")


class LogSummary(Schema):
    rows: int
    sample_time: float | None = Field(description="The usual step in seconds; null if samples are counted.")
    regular: bool = Field(True, description="Whether the rows keep to that step, but for jitter and gaps.")
    layout: Literal["wide", "long"] = "wide"
    timezone: str | None = None
    columns: list[Column]
    runs: list[Run]
    notes: list[str] = Field(description="Every guess that the reader made, and what looks suspect.")


class LogData(Schema):
    """Rows as logged, with null where a value is missing."""

    time: list[float]
    run: list[str]
    values: dict[str, list[float | None] | list[str | None]]


@dataclass(frozen=True)
class Log:
    """The rows as logged: run after run, each in order of time."""

    frame: pl.DataFrame
    """The columns of the summary: String or Float64; null if a cell is empty, NaN if a reading failed."""
    time: Array
    """(rows,) seconds from the first row of the run; samples if the summary has no sample time."""
    summary: LogSummary

    def runs(self) -> Iterator[tuple[Run, slice]]:
        """Each run with its rows."""
        first = 0
        for run in self.summary.runs:
            yield run, slice(first, first + run.rows)
            first += run.rows

    def data(
        self, offset: int = 0, limit: int | None = None, columns: Sequence[str] | None = None
    ) -> LogData:
        """At most `limit` rows from row `offset` on, of the named columns or of all."""
        rows = slice(offset, None if limit is None else offset + limit)
        return _data(self.summary, self.frame[rows], self.time[rows], offset, columns)

    def to_parquet(self) -> dict[int, bytes]:
        """Blocks of rows by their first row, so that a few rows can be read without the rest."""
        frame = pl.DataFrame([*self.frame, pl.Series(self.time).alias(_TIME)])
        height = _BLOCK_CELLS // frame.width
        blocks = {}
        for first in range(0, len(frame), height):
            file = BytesIO()
            frame.slice(first, height).write_parquet(file, compression="lz4", statistics=False)
            blocks[first] = file.getvalue()
        return blocks

    @classmethod
    def from_parquet(cls, blocks: Iterable[bytes], summary: LogSummary) -> "Log":
        return cls(*_parted(pl.concat(map(pl.read_parquet, blocks))), summary)


def data_from_parquet(
    blocks: Mapping[int, Callable[[], bytes]],
    summary: LogSummary,
    offset: int,
    limit: int,
    columns: Sequence[str] | None,
) -> LogData:
    """What `Log.data` gives, loading only the blocks that hold those rows."""
    firsts = sorted(blocks)
    start = bisect_right(firsts, offset) - 1
    parts = (
        pl.scan_parquet(blocks[first]()).head(offset + limit - first).slice(max(offset - first, 0))
        for first in firsts[start : bisect_left(firsts, offset + limit)]
    )
    names = [*_names(summary, columns), _TIME]
    frame = pl.concat(part.select(names).collect() for part in parts)
    return _data(summary, *_parted(frame), offset, columns)


def _parted(frame: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
    *columns, time = frame.get_columns()
    return pl.DataFrame(columns), time.to_numpy()


def _names(summary: LogSummary, columns: Sequence[str] | None) -> list[str]:
    known = [column.name for column in summary.columns]
    return list(dict.fromkeys(match_names(columns, known, "column"))) if columns else known


def _data(
    summary: LogSummary, frame: pl.DataFrame, time: Array, offset: int, columns: Sequence[str] | None
) -> LogData:
    """Of rows that start at row `offset` of the log."""
    ends = np.cumsum([run.rows for run in summary.runs])
    names = np.array([run.name for run in summary.runs], dtype=object)
    page = pl.DataFrame([frame.get_column(name) for name in _names(summary, columns)])
    return LogData.model_construct(
        time=time.tolist(),
        run=names[np.searchsorted(ends, offset + np.arange(len(time)), "right")].tolist(),
        values=page.fill_nan(None).to_dict(as_series=False),
    )
