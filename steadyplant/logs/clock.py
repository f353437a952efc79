"""Which column of a table holds the time, and what the time of each row is."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.base.names import match_names
from steadyplant.logs.cells import DATE, Kind, kind_of
from steadyplant.logs.options import NONE, ReadOptions
from steadyplant.logs.sampling import find_sampling
from steadyplant.logs.stamps import SECOND, SERIAL_1970, read_stamps
from steadyplant.logs.table import Table, as_text
from steadyplant.logs.time_names import SECONDS, is_time_name, may_be_time_name, parts, time_unit
from steadyplant.logs.values import CellReader

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Clock:
    seconds: Array
    """(rows,) NaN where a row has no readable time."""
    origin: int | None = None
    """The whole second since 1970 that `seconds` count from, if the rows have dates."""
    zone: tzinfo | None = None
    """None while the dates are local ones, as written."""
    unit_guessed: bool = False

    def take(self, rows: Indices | Mask) -> "Clock":
        return replace(self, seconds=self.seconds[rows])

    def date(self, seconds: float) -> datetime | None:
        if self.origin is None:
            return None
        date = _EPOCH + timedelta(seconds=self.origin) + timedelta(seconds=seconds)
        return date.astimezone(self.zone) if self.zone else date.replace(tzinfo=None)


def time_columns(table: Table, options: ReadOptions) -> list[list[str]]:
    """Each time that the table has, best first: one column, or a date and a time of day."""
    if options.time_column == NONE:
        return []
    stamps = _paired_stamps(table)
    if options.time_column:
        [name] = match_names([options.time_column], table.cells.columns, "column")
        return [next((pair for pair in stamps if name in pair), [name])]
    numeric = [name for name in table.cells.columns if name not in table.stamps and _first_cell(table, name)]
    named = [[name] for name in numeric if is_time_name(name)]
    # The date of a batch or of the export is the same on many rows.
    if moving := [time for time in stamps if _variety(table, time) > 0.5]:
        return moving
    if stamps and named and _variety(table, named[0]) > 3 * _variety(table, stamps[0]):
        return named
    if stamps or named:
        return stamps[:1] or named
    first = table.cells.columns[:1] if not table.header.line and table.cells.width > 1 else []
    doubtful = [name for name in numeric if may_be_time_name(name) or name in first]
    by_unit = [name for name in numeric if time_unit(table.header.units.get(name, ""))]
    found = [[name] for name in doubtful if _counts_time(table, name)]
    return found or [[name] for name in by_unit if _is_even(_first_values(table, name))][:1]


def rising_column(table: Table) -> str | None:
    """The first column, if it rises in every row as an uneven time would."""
    values = _first_values(table, table.cells.columns[0])
    rising = table.cells.width > 1 and len(values) >= 8 and np.all(np.diff(values) > 0)
    return table.cells.columns[0] if rising else None


def _variety(table: Table, time: list[str]) -> float:
    """The share of the first rows that have a time of their own."""
    cells = table.column(time[-1]).head(200).drop_nulls()
    return cells.n_unique() / max(len(cells), 1)


def written_alike(table: Table, one: list[str], other: list[str]) -> bool:
    """Whether two times have one form, as the times of several tags in one export do."""
    forms = [
        [(":" in cell, bool(re.search(DATE, cell))) for cell in (_first_cell(table, name) for name in time)]
        for time in (one, other)
    ]
    return one[0] not in table.stamps or forms[0] == forms[1]


def _first_cell(table: Table, name: str) -> str:
    """The first that has a digit; empty if none of the first few has."""
    cells = (str(cell).strip() for cell in table.column(name).drop_nulls().head(20))
    return next((cell for cell in cells if any(map(str.isdigit, cell))), "")


def _paired_stamps(table: Table) -> list[list[str]]:
    """`10/03/2004` beside `18:00:00` or `18.00.00`, in either order, is one stamp."""
    left, found = list(table.stamps), []
    while left:
        pair = left[:2]
        cells = {name: _first_cell(table, name) for name in pair}
        joined = [
            order
            for order in (pair, pair[::-1])
            if len(pair) == 2
            and ":" not in cells[order[0]].removesuffix(" 00:00:00")
            and kind_of(f"{cells[order[0]].removesuffix(' 00:00:00')} {cells[order[1]]}") is Kind.STAMP
        ]
        found.append(joined[0] if joined else pair[:1])
        left = left[len(found[-1]) :]
    return found


def _counts_time(table: Table, name: str) -> bool:
    """Whether a column with a doubtful name rises as time does: evenly, or from zero in the first columns."""
    unit = table.header.units.get(name)
    values = _first_values(table, name)
    if (unit and not time_unit(unit)) or len(values) < 2:
        return False
    steps = np.diff(values)
    if name == "t" or (
        table.header.line and name in table.cells.columns[:2] and values[0] == 0 and name != "T"
    ):
        return bool(np.mean(steps >= 0) > 0.6 and (values[0] == 0 or np.all(steps > 0) or np.all(steps < 0)))
    if not _is_even(values):
        return False
    # With no name to go by, a time starts at zero, counts from an epoch, or has a round step.
    step = float(np.mean(steps[steps < 1.5 * np.median(steps)]))
    plausible = not 1.5 * step < values[0] < SERIAL_1970 or bool(np.std(steps) > 1e-3 * step)
    return bool(table.header.line or plausible or abs(float(f"{step:.2e}") / step - 1) < 1e-4)


def _first_values(table: Table, name: str) -> Array:
    values = (
        as_text(table.column(name).head(1000)).str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    )
    return values[np.abs(values) < 1e19]


def _is_even(values: Array) -> bool:
    steps = np.diff(values)
    sampling = find_sampling(values) if np.all(steps > 0) else None
    return sampling is not None and bool(np.mean(np.abs(steps / sampling.step - 1) < 0.1) > 0.8)


def read_clock(table: Table, columns: list[str], options: ReadOptions, notes: list[str]) -> Clock:
    name = columns[0]
    text = table.labels(name) if name in table.stamps else None
    if text is None:
        signal = CellReader(table.decimal, options).signal(
            table.column(name), lambda row: table.where(row, name)
        )
        compact = signal.values.dtype == pl.Float64 and signal.values.is_between(1.97e13, 2.1e13).all()
        if signal.values.dtype == pl.Float64 and not compact:
            unit = signal.unit or table.header.units.get(name)
            return _numeric_clock(signal.values.to_numpy(), name, unit, options, notes)
        text = table.labels(name)
    if len(columns) == 2:
        text = text.str.strip_suffix(" 00:00:00") + " " + table.labels(columns[1])

    others = [other for other in table.cells.columns if other not in table.stamps and is_time_name(other)]
    numbers = pl.Series([_first_cell(table, other) for other in others], dtype=pl.String).str.replace(
        ",", "."
    )
    serials = [
        number / scale for number in numbers.cast(pl.Float64, strict=False).drop_nulls() for scale in (1, 1e6)
    ]
    stamps = read_stamps(text, serials, options, lambda row: table.where(row, name), notes)
    origin = stamps.nanoseconds.drop_nulls()[0] // SECOND if stamps.nanoseconds.count() else 0
    seconds = (stamps.nanoseconds - origin * SECOND).cast(pl.Float64).to_numpy() / SECOND
    if not stamps.dated:
        return Clock(seconds)
    if stamps.offset is None:
        return Clock(seconds, origin)
    written = timezone(timedelta(seconds=stamps.offset)) if abs(stamps.offset) < 86_400 else UTC
    return Clock(seconds, origin, ZoneInfo(options.timezone) if options.timezone else written)


def _numeric_clock(
    values: Array, name: str, stated: str | None, options: ReadOptions, notes: list[str]
) -> Clock:
    unit = options.time_unit or time_unit(stated or "") or parts(name)[1]
    known = values[np.isfinite(values)]
    if not len(known):
        return Clock(values)
    low, high = known.min(), known.max()
    if unit in (None, "d") and low > SERIAL_1970 and high < 73_050 and (unit or _are_days(known, name)):
        notes.append(f"{name!r} is read as a spreadsheet's count of days (`time_unit`).")
        seconds = (values - SERIAL_1970) * 86_400
        # Days are often printed with too few digits to hold a millisecond.
        whole = (
            np.nanmax(np.abs(seconds - np.rint(seconds))) < 0.05 and np.ptp(known) * 86_400 > len(known) / 2
        )
        origin = int(np.nanmin(seconds))
        return Clock(np.round(seconds - origin, 0 if whole else 3), origin)
    for since_1970 in [unit] if unit else ["s", "ms", "us", "ns"]:
        scale = round(1 / SECONDS[since_1970])
        if 6e8 * scale < low and high < 4e9 * scale:
            notes.append(f"{name!r} is read as {since_1970} since 1970 (`time_unit`).")
            origin = int(low / scale)
            return Clock(
                np.round((values - origin * scale) / scale, 6), origin, ZoneInfo(options.timezone or "UTC")
            )
    if unit is None and not options.sample_time:
        notes.append(f"{name!r} states no unit and is read as seconds (`time_unit`).")
    factor = SECONDS[unit or "s"]
    return Clock(values * factor if factor >= 1 else values / round(1 / factor), unit_guessed=unit is None)


def _are_days(values: Array, name: str) -> bool:
    """Steps like 0.000694 are a round number of seconds and not a round number themselves."""
    steps = np.diff(np.unique(values))
    if parts(name)[0].startswith(("date", "datum", "fecha")) or not len(steps):
        return bool(len(steps))
    step = float(steps[steps < 1.5 * np.median(steps)].mean())
    in_seconds, rounded = step * 86_400, float(f"{step:.1e}")
    round_seconds = abs(in_seconds / float(f"{in_seconds:.1e}") - 1) < 1e-3
    return step < 0.1 and round_seconds and abs(step / rounded - 1) > 1e-3
