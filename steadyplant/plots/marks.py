"""Between rows of a log and places on the plot of its signals: what is left out, and what is marked."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.logs import Log, Preview, Run, Selection
from steadyplant.logs.screening import Stretch
from steadyplant.logs.selection import Period, selected_rows
from steadyplant.plots.chart import Trace, View
from steadyplant.plots.signals import log_timeline
from steadyplant.plots.thinning import shaded

_MOST_EXACT = 1000
"""More stretches than these are joined where they touch on the screen."""


@dataclass(frozen=True)
class Marks:
    """Shading for the rows that a model would not learn from."""

    everywhere: Trace
    by_signal: dict[str, Trace]
    """The spikes."""


def left_out_marks(log: Log, selection: Selection, usage: Preview | None) -> Marks:
    """Of all that a preview leaves out or, before signals are chosen for one, of the selection's rules."""
    line, runs = log_timeline(log), {run.name: rows for run, rows in log.runs()}

    def rows_of(stretches: Iterable[Stretch]) -> Mask:
        found = np.zeros(len(log.time), bool)
        for stretch in stretches:
            rows = runs[stretch.run]
            found[rows][slice(*_rows(log.time[rows], stretch))] = True
        return found

    def shading(rows: Mask) -> Trace:
        first, end = np.flatnonzero(np.diff(rows, prepend=False, append=False)).reshape(-1, 2).T
        starts, ends = line.x[first], line.x[end - 1]
        if len(starts) > _MOST_EXACT:
            joined = shaded("", starts, ends, View(), line.extent)
            return Trace("", "left_out", joined.x, joined.y, "area")
        corners = np.column_stack([starts, starts, ends, ends]).ravel()
        return Trace("", "left_out", corners, np.tile([0.0, 1, 1, 0], len(starts)), "area")

    spikes = usage.spikes if usage else []
    # A preview lists only so many stretches, and the rest must not look left out.
    used = (
        rows_of(usage.used) if usage and len(usage.used) == usage.records else selected_rows(log, selection)
    )
    return Marks(
        shading(~used),
        {
            name: shading(rows_of(s for s in spikes if s.signal == name))
            for name in {s.signal for s in spikes}
        },
    )


def periods_between(log: Log, view: View) -> list[Period]:
    """The periods that hold just the rows in view: one for each run that has any."""
    x, periods = log_timeline(log).x, []
    for run, rows in log.runs():
        first, end = _rows(x[rows], view)
        if first < end:
            periods.append(_period(log, run, log.time[rows], first, end))
    return periods


def period_of(log: Log, stretch: Stretch) -> Period:
    """The period that holds just the rows of a spike or a shutdown."""
    run, time = next((run, log.time[rows]) for run, rows in log.runs() if run.name == stretch.run)
    return _period(log, run, time, *_rows(time, stretch))


def _rows(time: Array, stretch: Stretch | View) -> tuple[int, int]:
    return int(time.searchsorted(stretch.start)), int(time.searchsorted(stretch.end, "right"))


def _period(log: Log, run: Run, time: Array, first: int, end: int) -> Period:
    return Period(
        start=_instant(run, time[first]),
        end=_instant(run, time[end]) if end < len(time) else None,
        run=run.name if len(log.summary.runs) > 1 else None,
    )


def _instant(run: Run, seconds: float) -> float | datetime:
    """The date and time, if the run has them and a stamp can hold them exactly."""
    offset = timedelta(seconds=seconds)
    exact = offset.total_seconds() == seconds
    return datetime.fromisoformat(run.start) + offset if run.start and exact else float(seconds)
