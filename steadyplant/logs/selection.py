"""The part of a model's spec that says which rows of a log to learn from."""

import operator
from datetime import datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from steadyplant.base.arrays import Mask
from steadyplant.base.names import match_names, plain
from steadyplant.base.schema import Schema
from steadyplant.errors import InputError
from steadyplant.logs.log import Log, Run
from steadyplant.logs.options import SampleTime
from steadyplant.logs.values import SWITCH

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Instant = Annotated[float | datetime, Field(union_mode="left_to_right")]


class Period(Schema):
    """From `start` up to but not including `end`: ISO 8601 stamps, or seconds from the first row of a run."""

    start: Instant | None = None
    end: Instant | None = None
    run: str | int | None = Field(None, description="The run that it lies in; by default every run.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.start is None and self.end is None and self.run is None:
            raise ValueError("a period needs a `start`, an `end` or a `run`")
        return self

    def rows(self, log: Log) -> Mask:
        names = [run.name for run in log.summary.runs]
        chosen = names if self.run is None else match_names([str(self.run)], names, "run")
        found = np.zeros(len(log.time), bool)
        for run, rows in log.runs():
            if self.run is None or run.name in chosen:
                start = -np.inf if self.start is None else _seconds(self.start, run, log)
                end = np.inf if self.end is None else _seconds(self.end, run, log)
                if start >= end:
                    raise InputError(
                        f"A period starts at {self.start} and ends at {self.end}. Put `end` later."
                    )
                found[rows] = (log.time[rows] >= start) & (log.time[rows] < end)
        return found


def _seconds(instant: float | datetime, run: Run, log: Log) -> float:
    """From the first row of the run. A stamp without an offset is in the log's own time."""
    if not isinstance(instant, datetime):
        return instant
    if run.start is None:
        raise InputError(
            "The log has no dates, or its order of day and month is unknown. Give `start` and `end` in "
            "seconds, or read it with `date_order`."
        )
    start = datetime.fromisoformat(run.start)
    if instant.tzinfo and not start.tzinfo:
        raise InputError(
            f"The log's time zone is unknown. Give {instant} without its offset, or read it with `timezone`."
        )
    if start.tzinfo and not instant.tzinfo:
        instant = instant.replace(
            tzinfo=ZoneInfo(log.summary.timezone) if log.summary.timezone else start.tzinfo
        )
    return (instant - start).total_seconds()


class Condition(Schema):
    """A test of any column, such as `{"column": "feed", "op": ">", "value": 50}`."""

    column: str
    op: Literal["<", "<=", ">", ">=", "==", "!=", "in", "not in"]
    value: float | str | list[float | str]

    @model_validator(mode="after")
    def _lists_go_with_in(self) -> Self:
        if isinstance(self.value, list) != self.op.endswith("in"):
            raise ValueError("`in` and `not in` take a list as `value`; the other operators take one value")
        return self

    def rows(self, log: Log) -> Mask:
        [name] = match_names([self.column], log.frame.columns, "column")
        cells = log.frame.get_column(name)
        asked = self.value if isinstance(self.value, list) else [self.value]
        if cells.dtype == pl.String:
            if self.op in _COMPARISONS:
                raise InputError(
                    f"{name!r} holds text, which cannot be compared with `{self.op}`. Use `==` or `in`."
                )
            # A blank beside a row of signals says nothing of it; a tag holds until it is logged again.
            cells = _held(cells, log) if log.summary.layout == "long" else cells
            found = cells.is_in(_words(asked, cells)).fill_null(False)
        else:
            cells, numbers = _held(cells.fill_nan(None), log), [_number(value, name) for value in asked]
            found = (
                _COMPARISONS[self.op](cells, numbers[0]) if self.op in _COMPARISONS else cells.is_in(numbers)
            )
        return (~found if self.op in ("!=", "not in") else found).fill_null(False).to_numpy()


def _held(cells: pl.Series, log: Log) -> pl.Series:
    return pl.concat([cells[rows].forward_fill() for _, rows in log.runs()]) if cells.has_nulls() else cells


def _words(asked: list[float | str], cells: pl.Series) -> list[str]:
    """The words of the column that are meant. One that never occurs is a slip of the pen."""
    known = cells.drop_nulls().unique().sort().to_list()
    spelt = [value if isinstance(value, str) else f"{value:.15g}" for value in asked]
    wanted, present = {plain(word) for word in spelt}, {plain(word) for word in known}
    if not wanted & present:
        match_names(spelt, known[:1000], f"value of {cells.name!r} called")
    return [word for word in known if plain(word) in wanted]


def _number(value: float | str, name: str) -> float:
    number = SWITCH.get(plain(value)) if isinstance(value, str) else value
    if number is None:
        raise InputError(
            f"{name!r} holds numbers, but is compared with the text {value!r}. Give a JSON number."
        )
    return number


class Selection(Schema):
    """By default every row is used, but for shutdowns, spikes and other values that are no measurements."""

    sample_time: SampleTime | None = Field(
        None, description="Seconds between the model's samples; by default the log's."
    )
    use: list[Period | Condition] = Field(
        [],
        max_length=200,
        description="Only rows in any of these periods, and that meet all these conditions.",
    )
    leave_out: list[Period | Condition] = Field(
        [], max_length=200, description="No rows that match any of these."
    )
    max_gap: int = Field(
        5, ge=0, le=100_000, description="How many samples in a row may be skipped without a cut."
    )
    shutdowns: Literal["leave_out", "keep"] = Field(
        "leave_out", description="What to do with detected shutdowns."
    )
    spikes: Literal["leave_out", "keep"] = Field(
        "leave_out", description="What to do with detected spikes and drop-outs in inputs and outputs."
    )
    keep: list[Period] = Field(
        [], max_length=200, description="A detected shutdown or spike that touches one of these is real."
    )
    suspect_values: Literal["leave_out", "keep"] = Field(
        "leave_out", description="What to do with sentinels such as -9999, and with a stuck output."
    )
    logged_as: dict[str, Literal["measured", "held", "interpolated"]] = Field(
        {}, description="For an output, how its values between real samples were filled; by default detected."
    )
    analyser_delay: dict[str, Annotated[int, Field(ge=0, le=1_000_000)]] = Field(
        {}, description="For an output, how many samples after being taken its values were logged."
    )


def selected_rows(log: Log, selection: Selection) -> Mask:
    periods = [rule.rows(log) for rule in selection.use if isinstance(rule, Period)]
    keep = np.any(periods, axis=0) if periods else np.ones(len(log.time), bool)
    for rule in selection.use:
        if isinstance(rule, Condition):
            keep &= rule.rows(log)
    for rule in selection.leave_out:
        keep &= ~rule.rows(log)
    if not keep.any():
        raise InputError(
            "`use` and `leave_out` leave no row of the log. Check their times and values against its data."
        )
    return keep
