"""The hour that local time repeats each autumn. Only the order of the rows tells its two passes apart."""

from collections.abc import Callable
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from steadyplant.base.arrays import Indices, Mask
from steadyplant.errors import InputError
from steadyplant.logs.clock import Clock

_HOUR = 3600


def in_zone(clock: Clock, series: Indices, zone: str, where: Callable[[int], str]) -> Clock:
    """Local times -> true ones. The rows of each `series` (run and tag) are together, oldest first."""
    assert clock.origin is not None
    whole = np.floor(clock.seconds).astype(np.int64) + clock.origin
    local = pl.Series(whole * 1000).cast(pl.Datetime("ms"))
    try:
        early = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch("s")
        late = local.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null").dt.epoch("s")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"The rules of {zone} are not known. Set `timezone` to a city in that zone."
        ) from error
    if early.has_nulls():
        raise InputError(
            f"{where(early.is_null().arg_true()[0])} does not exist in {zone}, where the clocks skip that "
            "hour. Set the zone that the log was written in, or leave out `timezone`."
        )
    rows = (early != late).arg_true().to_numpy()
    twice = pl.DataFrame(
        {"time": clock.seconds[rows], "series": series[rows], "night": whole[rows] // 86_400}
    )
    step = pl.col("time").diff()
    stepped_back = (step < 0) | ((step == 0) & (pl.len() == 2))
    second_pass = twice.select(stepped_back.fill_null(False).cum_max().over("series", "night")).to_series()
    true = early.to_numpy().copy()
    true[rows[second_pass.to_numpy()]] = late.to_numpy()[rows[second_pass.to_numpy()]]
    return replace(clock, seconds=clock.seconds + (true - whole), zone=ZoneInfo(zone))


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
