"""Dates and times of day, as text -> nanoseconds."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from steadyplant.base.names import listing
from steadyplant.errors import InputError
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.cells import COMPACT, ELAPSED, STAMP, YEAR_LAST, YEARLESS
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.zones import meanings

SECOND = 10**9
DAY = 86_400 * SECOND
SERIAL_1970 = 25_569
"""1970-01-01 as spreadsheets count days."""

_DAYS = -40_000, 60_000
"""From 1860 to 2134: what fits in 64 bits of nanoseconds, with its differences."""
_MONTHS = {
    name: str(number)
    for number, names in enumerate(
        ["jan", "feb", "mar mär", "apr", "may mai", "jun", "jul", "aug", "sep", "oct okt", "nov", "dec dez"],
        1,
    )
    for name in names.split()
}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class Stamps:
    nanoseconds: pl.Series
    """Null where the text is no stamp. Dates count from 1970, in UTC if there is an offset."""
    dated: bool
    offset: int | None = None
    """Of the first stamp, in seconds east of UTC."""


def read_stamps(
    text: pl.Series,
    serial_days: list[float],
    options: ReadOptions,
    where: Callable[[int], str],
    notes: list[str],
) -> Stamps:
    """`serial_days` are numbers from the first row which, if one is its date, settle the order."""
    sample = text.drop_nulls().head(50)
    if (plain := _plain_iso(text, sample)) is not None:
        return Stamps(plain, dated=True)
    year = 0
    if sample.str.contains(YEARLESS).any():
        leap = text.str.contains(r"(?i)^(?:29\W+(?:0?2|feb)|(?:0?2|feb)\W+29)\W").any()
        text, year = text.str.replace(YEARLESS, f"$1/{2001 - leap} $2"), (365 + leap) * DAY
        notes.append("The dates have no year, so times count from the first row.")
    elif sample.str.contains(YEAR_LAST).any():
        text = text.str.replace(YEAR_LAST, "$1 $3 $2")
    elif sample.str.contains(COMPACT).any():
        text = text.str.replace(COMPACT, "$1-$2-$3 $4:$5:$6")
    # `18.00.00` could be a date, but for its month.
    elif sample.str.contains(r"^\d+:| days?|^\d\d?\.00\.\d\d$").any():
        return _times_of_day(text, options, notes)

    parts = text.str.extract_groups(STAMP).struct.unnest()
    offset, known = _offset(parts, options, where, notes)
    clock = parts.select((_clock(limit=24) - offset.fill_null(0) * SECOND).alias("clock")).to_series()
    orders = _possible_orders(parts, options)
    readings = {order: _days(parts, order) * DAY + clock for order in orders}
    most = max(reading.count() for reading in readings.values())
    readings = {order: reading for order, reading in readings.items() if reading.count() == most}
    if year:
        readings = {order: _unwrapped(reading, year) for order, reading in readings.items()}
    if most and len(readings) > 1:
        readings = _likely(readings, serial_days, dotted=sample.str.contains(r"^\d+\.").all())

    (order, first), *others = readings.items()
    differing = [other for _, other in others if not other.equals(first)]
    if any(not (other - other.min()).equals(first - first.min()) for other in differing):
        row = (first != differing[0]).arg_true()[0]
        raise UnsettledError(
            f"{where(row)} can be read {' or '.join(_ORDERS[order] for order in readings)}, and no other "
            "date settles it.",
            "Export the dates as year-month-day.",
            [Remedy({"date_order": order}, f"for {_ORDERS[order]}") for order in readings],
        )
    if differing:
        notes.append("Day and month cannot be told apart, which changes no time between rows (`date_order`).")
    elif len(orders) > 1:
        notes.append(f"Dates are read {_ORDERS[order]} (`date_order`).")
    return Stamps(first, dated=not (differing or year), offset=offset.drop_nulls()[0] if known else None)


def _plain_iso(text: pl.Series, sample: pl.Series) -> pl.Series | None:
    """The commonest form, which polars reads several times faster than the general pattern does."""
    if sample.is_empty() or not sample.str.contains(r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,6})?$").all():
        return None
    fraction = "%.f" if sample.str.contains(".", literal=True).any() else ""
    form = f"%Y-%m-%d{sample[0][10]}%H:%M:%S{fraction}"
    micros = text.str.to_datetime(form, time_unit="us", strict=False, cache=False).dt.epoch("us")
    valid = (micros // (DAY // 1000)).is_between(*_DAYS).sum() == text.count()
    return micros * 1000 if valid else None


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _fraction() -> pl.Expr:
    return pl.col("fraction").str.slice(0, 9).str.pad_end(9, "0").cast(pl.Int64, strict=False).fill_null(0)


def _clock(limit: int) -> pl.Expr:
    """Nanoseconds since midnight; null for a time like 25:61."""
    hour, minute, second = (_number(part).fill_null(0) for part in ("hour", "minute", "second"))
    afternoon = pl.col("half").str.contains("^[Pp]")
    hour = pl.when(afternoon.is_null()).then(hour).otherwise(hour % 12 + 12 * afternoon.cast(pl.Int64))
    valid = (hour <= limit) & (minute < 60) & (second <= 60)
    return pl.when(valid).then((hour * 3600 + minute * 60 + second) * SECOND + _fraction())


def _times_of_day(text: pl.Series, options: ReadOptions, notes: list[str]) -> Stamps:
    # Without seconds, `14:33.2` is how a spreadsheet shows minutes and seconds.
    short = text.str.contains(r"^\d+:\d\d(?:[.,]\d+)?$")
    in_minutes = short.all() and (options.time_unit == "s" or text.str.contains("[.,]").any())
    if short.all():
        notes.append(
            f"Times are read as {'minutes:seconds' if in_minutes else 'hours:minutes'} (`time_unit`)."
        )
    if in_minutes:
        minutes, seconds = text.str.replace(",", ".").str.split_exact(":", 1).struct.unnest()
        total = minutes.cast(pl.Float64, strict=False) * 60 + seconds.cast(pl.Float64, strict=False)
        clock = (total * SECOND).round().cast(pl.Int64, strict=False)
    else:
        parts = text.str.extract_groups(ELAPSED).struct.unnest()
        since = _clock(limit=100_000) + _number("days").fill_null(0) * DAY
        clock = parts.select(pl.when(pl.col("hour").is_not_null()).then(since)).to_series()
    return Stamps(_unwrapped(clock, DAY // 24 if in_minutes else DAY), dated=False)


def _unwrapped(clock: pl.Series, period: int) -> pl.Series:
    """A clock that starts again each period goes on: forwards, or backwards if the newest row is first."""
    steps = clock.forward_fill().diff().fill_null(0).to_numpy()
    wraps = np.where((np.abs(steps) > period * 0.75) & (np.abs(steps) < period), -np.sign(steps), 0)
    wraps[wraps != np.sign(np.sign(steps[wraps == 0]).sum() + 0.5)] = 0
    return clock + pl.Series(np.cumsum(wraps) * period)


def _offset(
    parts: pl.DataFrame, options: ReadOptions, where: Callable[[int], str], notes: list[str]
) -> tuple[pl.Series, bool]:
    """Seconds east of UTC; or, with false, east of the first row's zone, which is unknown."""
    size = _number("zone_hour") * 3600 + _number("zone_minute").fill_null(0) * 60
    signed = pl.when(pl.col("sign") == "-").then(-size).otherwise(size)
    offset = parts.select(signed.fill_null(pl.when(pl.col("zone").is_in(["Z", "UTC"])).then(0))).to_series()
    known = offset.count() > 0
    names = parts["zone"].drop_nulls().unique(maintain_order=True).to_list()
    # One name all year may only label local time, so a `timezone` overrides it.
    if not known and len(names) > bool(options.timezone):
        years = [
            int(part)
            for part in parts.select("a", "c").drop_nulls().row(0)
            if re.fullmatch(r"(19|20)\d\d", part)
        ]
        found = meanings(names, years[0] if years else 2020, options.timezone)
        known = bool(found) and all(other == found[0] for other in found)
        shifts = [{name: east - one[names[0]] * (not known) for name, east in one.items()} for one in found]
        if shifts and all(other == shifts[0] for other in shifts):
            offset = parts["zone"].replace_strict(shifts[0], default=None, return_dtype=pl.Int64)
        elif len(names) > 1:
            notes.append(f"The zones {listing(names)} are unknown or ambiguous, and ignored (`timezone`).")
    without = offset.is_null() & parts["a"].is_not_null()
    if offset.count() and without.any():
        raise InputError(
            f"{where(without.arg_true()[0])} has no UTC offset, but other stamps do. Give all one."
        )
    return offset, known


def _possible_orders(parts: pl.DataFrame, options: ReadOptions) -> list[str]:
    first, second = parts["a"].drop_nulls().head(50), parts["b"].drop_nulls().head(50)
    if first.str.contains(r"^\d{4}$").all():
        return ["ymd"]
    if first.str.contains(r"^\D").any():
        return ["mdy"]
    if options.date_order:
        return [options.date_order]
    return ["dmy", "ymd"] if second.str.contains(r"^\D").any() else ["dmy", "mdy", "ymd"]


def _days(parts: pl.DataFrame, order: str) -> pl.Series:
    """Days since 1970, null where that order gives no date."""
    year, month, day = (pl.col("abc"[order.index(letter)]) for letter in "ymd")
    month = month.str.slice(0, 3).str.to_lowercase().replace(_MONTHS)
    century = pl.when(year.str.len_chars() != 2).then(pl.lit("")).when(year < "70").then(pl.lit("20"))
    date = pl.concat_str(century.otherwise(pl.lit("19")) + year, month, day, separator="-")
    days = date.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)
    # A log has few dates and many rows.
    changes = parts.select(pl.any_horizontal(pl.col("a", "b", "c").ne_missing(pl.col("a", "b", "c").shift())))
    starts = changes.to_series().scatter(0, True)
    found = parts.filter(starts).select(pl.when(days.is_between(*_DAYS)).then(days)).to_series()
    return found.gather(starts.cum_sum() - 1)


def _likely(readings: dict[str, pl.Series], serial_days: list[float], dotted: bool) -> dict[str, pl.Series]:
    """The orders that stay possible, when each gives valid dates."""
    times = {order: reading.drop_nulls().to_numpy() for order, reading in readings.items()}
    for order, time in times.items():
        if any(abs(time[0] / DAY + SERIAL_1970 - serial) < 1e-3 for serial in serial_days):
            return {order: readings[order]}
    if "ymd" in times:  # Rare with a short year, so it has to make the log shorter than the others do.
        if all(np.ptp(times["ymd"]) < np.ptp(time) for order, time in times.items() if order != "ymd"):
            return {"ymd": readings["ymd"]}
        del times["ymd"]
    if dotted and "dmy" in times:
        return {"dmy": readings["dmy"]}
    # A log that runs through midnight does so in one order, and leaps a month in the other.
    unbroken = [order for order, time in times.items() if np.diff(np.sort(time)).max(initial=0) < DAY]
    return {order: readings[order] for order in unbroken or times}
