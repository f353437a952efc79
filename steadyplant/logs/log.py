"""A log as it was read: its rows, and what is known about them."""

from collections.abc import Iterator, Sequence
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
        names = match_names(columns, self.frame.columns, "column") if columns else self.frame.columns
        rows = slice(*slice(offset, None if limit is None else offset + limit).indices(len(self.time)))
        runs = self.summary.runs
        run_names = np.array([run.name for run in runs], dtype=object).repeat([run.rows for run in runs])
        page = pl.DataFrame([self.frame.get_column(name)[rows] for name in dict.fromkeys(names)])
        return LogData.model_construct(
            time=self.time[rows].tolist(),
            run=run_names[rows].tolist(),
            values=page.fill_nan(None).to_dict(as_series=False),
        )

    def to_parquet(self) -> bytes:
        file = BytesIO()
        frame = pl.DataFrame([*self.frame, pl.Series(self.time).alias(_TIME)])
        frame.write_parquet(file, compression="lz4", statistics=False)
        return file.getvalue()

    @classmethod
    def from_parquet(cls, data: bytes, summary: LogSummary) -> "Log":
        *columns, time = pl.read_parquet(data).get_columns()
        return cls(pl.DataFrame(columns), time.to_numpy(), summary)
