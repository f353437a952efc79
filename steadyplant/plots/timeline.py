"""One x axis for several runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.logs import Run
from steadyplant.plots.chart import Axis, Trace
from steadyplant.plots.wording import time_unit

_MOST_DIVIDERS = 60
_LEAST_FILLED = 0.3
"""Runs that fill less of the calendar than this would be slivers on it, so they are laid end to end."""


@dataclass(frozen=True)
class Timeline:
    x: Array
    axis: Axis
    ends: Mask
    """Whether a row is the last of its piece."""

    @property
    def extent(self) -> tuple[float, float]:
        return float(self.x[0]), float(self.x[-1])

    @cached_property
    def pieces(self) -> Indices:
        """The number of each row's piece."""
        return np.cumsum(self.ends) - self.ends

    def dividers(self) -> list[Trace]:
        """A vertical line where each piece but the first begins."""
        starts = self.x[1:][self.ends[:-1]]
        if not 0 < len(starts) <= _MOST_DIVIDERS:
            return []
        return [Trace("", "run", starts.repeat(3), np.tile([0, 1, np.nan], len(starts)))]


def elapsed(seconds: Array) -> tuple[Array, Axis]:
    """Times from 0, in the unit that suits them."""
    unit, size = time_unit(float(seconds[-1]))
    return seconds / size, Axis(f"Time ({unit})", range=(seconds[0] / size, seconds[-1] / size))


def timeline(pieces: Sequence[tuple[Run, Array]], step: float | None) -> Timeline:
    """Of pieces of runs, each with its times from the start of its run. Without a step, times are samples."""
    times = [time for _, time in pieces]
    ends = np.zeros(sum(map(len, times)), bool)
    ends[np.cumsum([len(time) for time in times]) - 1] = True
    if step is not None and step >= 0.01 and (dated := _on_calendar(pieces)):
        return Timeline(*dated, ends)

    if len({run.name for run, _ in pieces}) == 1:
        x, manner = np.concatenate(times), ""
    else:
        starts = np.cumsum([0, *(time[-1] - time[0] + (step or 1) for time in times[:-1])])
        x = np.concatenate([start + time - time[0] for start, time in zip(starts, times, strict=True)])
        manner = ", runs end to end"
    unit, size = time_unit(x[-1] - x[0]) if step is not None else ("samples", 1.0)
    return Timeline(x / size, Axis(f"Time ({unit}){manner}", range=(x[0] / size, x[-1] / size)), ends)


def _on_calendar(pieces: Sequence[tuple[Run, Array]]) -> tuple[Array, Axis] | None:
    stamps = [datetime.fromisoformat(run.start) for run, _ in pieces if run.start]
    if len(stamps) < len(pieces):
        return None
    zone = stamps[0].tzinfo
    clock = [(stamp.astimezone(zone) if zone and stamp.tzinfo else stamp) for stamp in stamps]
    origins = [stamp.replace(tzinfo=UTC).timestamp() for stamp in clock]
    seconds = np.concatenate([origin + time for origin, (_, time) in zip(origins, pieces, strict=True)])
    filled = sum(time[-1] - time[0] for _, time in pieces)
    if np.any(np.diff(seconds) < 0) or filled < _LEAST_FILLED * (seconds[-1] - seconds[0]):
        return None
    x = 1000 * seconds
    return x, Axis(f"Time ({zone or 'as logged'})", dates=True, range=(x[0], x[-1]))
