"""The hour that local time repeats each autumn. Only the order of the rows tells its two passes apart."""

from collections.abc import Callable
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.errors import InputError
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.clock import Clock

_HOUR = 3600


def in_zone(clock: Clock, series: Indices, zone: str, where: Callable[[int], str]) -> tuple[Clock, Indices]:
    """Local times -> true ones, and the order of rows that puts the two passes one after the other.

    The rows of each `series` (run and tag) are together, oldest first. A stamp may mark the start of its
    interval or the end, and then the clock changes just after the hour. The reading with fewer faults holds.
    """
    assert clock.origin is not None
    whole = np.floor(clock.seconds).astype(np.int64) + clock.origin
    on_the_hour = (whole % _HOUR == 0) & (clock.seconds % 1 == 0)

    def faults(reading: tuple[Array, Indices]) -> int:
        hours = pl.DataFrame({"series": series[on_the_hour], "time": (whole + reading[0])[on_the_hour]})
        return int(np.isnan(reading[0]).sum()) + len(hours) - len(hours.unique())

    shift, order = min(
        (_shifts(whole - ending, clock, series, zone) for ending in (0, on_the_hour)), key=faults
    )
    if np.isnan(shift).any():
        raise UnsettledError(
            f"{where(int(np.argmax(np.isnan(shift))))} does not exist in {zone}: clocks skip that hour.",
            "Name the zone that the log was written in.",
            [Remedy({"timezone": None}, "if the logger's clock does not change")],
        )
    return replace(clock, seconds=clock.seconds + shift, zone=ZoneInfo(zone)), order


def _shifts(whole: Indices, clock: Clock, series: Indices, zone: str) -> tuple[Array, Indices]:
    """True less local seconds, NaN in the hour that is skipped; and the order of the rows."""
    local = pl.Series(whole * 1000).cast(pl.Datetime("ms")).dt
    try:
        early = local.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch("s")
        late = local.replace_time_zone(zone, ambiguous="latest", non_existent="null").dt.epoch("s")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The rules of {zone} are not known. Name a city in that zone.") from error
    rows = (early != late).arg_true().to_numpy()
    night = np.cumsum(
        (np.diff(series[rows], prepend=-1) != 0) | (np.diff(whole[rows] // 86_400, prepend=0) != 0)
    )
    step = pl.col("time").diff().fill_null(1)
    # Rows that were sorted by local time never step back: each stamp comes twice running.
    again = pl.when((step < 0).any()).then((step < 0).cum_max()).otherwise(step == 0).over("night")
    second = pl.DataFrame({"time": clock.seconds[rows], "night": night}).select(again).to_series().to_numpy()
    true, order = early.cast(pl.Float64).to_numpy().copy(), np.arange(len(whole))
    true[rows[second]] = late.to_numpy()[rows[second]]
    order[rows] = rows[np.lexsort((second, night))]
    return true - whole, order


def clock_changes(clock: Clock, series: Indices) -> Mask:
    """The rows at which local time falls back by an hour, on a night in autumn of either hemisphere."""
    found = np.zeros(len(series), bool)
    if clock.origin is None or clock.zone is not None or len(series) < 3:
        return found
    steps = np.diff(clock.seconds)
    usual = np.concatenate([steps[1:2], steps[:-1]])
    fell = (np.diff(series) == 0) & (steps <= 0) & (usual > 0) & (np.abs(usual - steps - _HOUR) <= _HOUR / 4)
    # A tag that is logged on change falls back by less than the hour.
    fell |= (
        (np.diff(series) == 0) & (steps < 0) & (steps > -_HOUR) & (np.mean(steps < 0) < 0.05) & (steps < -600)
    )
    rows = np.flatnonzero(fell) + 1
    dates = (
        pl.Series(((clock.seconds[rows] + clock.origin) * 1000).astype(np.int64)).cast(pl.Datetime("ms")).dt
    )
    found[rows] = (dates.month().is_in([3, 4, 9, 10, 11]) & (dates.hour() <= 3)).to_numpy()
    return found


def passes(clock: Clock, series: Indices, changes: Mask) -> Indices:
    """For each row of any series, how many of those changes came before it."""
    time = clock.seconds
    count = np.zeros(len(time), int)
    rows = np.flatnonzero(changes)
    nights = (time[rows] + (clock.origin or 0)) // 86_400
    for night in np.unique(nights):
        fallen = rows[nights == night]
        later = time > time[fallen - 1].max()
        for row in fallen:
            later[row : np.searchsorted(series, series[row], "right")] = True
        count += later
    return count
