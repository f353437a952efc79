"""The signals of a log as they were logged, with their gaps."""

import numpy as np
import polars as pl

from steadyplant.logs import Column, Log, LogSummary
from steadyplant.plots.chart import Chart, Panel, Shape, Trace, View
from steadyplant.plots.thinning import shaded, thinned
from steadyplant.plots.timeline import Timeline, timeline

_MOST_DOTS = 300
"""The values of a sparse signal are marked, unless the marks would run together."""


def plotted_columns(summary: LogSummary) -> list[Column]:
    return [column for column in summary.columns if column.min is not None]


def log_timeline(log: Log) -> Timeline:
    return timeline([(run, log.time[rows]) for run, rows in log.runs()], log.summary.sample_time)


def signals_chart(log: Log, view: View) -> Chart:
    """A panel for each column of numbers. Those out of view are left empty."""
    line = log_timeline(log)
    even = log.summary.regular and log.summary.layout == "wide"
    panels = [
        Panel(column.name, _traces(log.frame.get_column(column.name), line, even, view), column.unit)
        if view.shows(index)
        else Panel(column.name, unit=column.unit)
        for index, column in enumerate(plotted_columns(log.summary))
    ]
    return Chart(line.axis, panels, {"gap": "No value", "left_out": "Left out"})


def _traces(cells: pl.Series, line: Timeline, even: bool, view: View) -> list[Trace]:
    """A gap is a failed reading, or a wait much longer than this signal's usual one.

    An empty cell is no gap in itself: a lab value or a slow tag has one in most rows.
    """
    values = cells.to_numpy()
    rows = np.flatnonzero(np.isfinite(values))
    x, waits = line.x[rows], np.diff(line.x[rows])
    failed = np.diff(np.cumsum(cells.is_nan().fill_null(False).to_numpy())[rows]) > 0
    new_run = np.diff(line.pieces[rows]) > 0
    usual = np.quantile(waits, 0.9) if len(waits) else np.inf
    longest = usual * (1.5 if even else 10)
    gaps = failed | (waits > longest)

    first, last = line.extent
    late, early = x[0] - first > longest, last - x[-1] > longest
    starts = np.r_[[first] * int(late), x[:-1][gaps], [x[-1]] * int(early)]
    ends = np.r_[[x[0]] * int(late), x[1:][gaps], [last] * int(early)]
    shape: Shape = "dots" if len(rows) < min(len(values) / 2, _MOST_DOTS) else "line"
    return [
        shaded("", starts, ends, view, line.extent),
        *line.dividers(),
        thinned(cells.name, "signal", x, values[rows], view, shape, np.append(gaps | new_run, False)),
    ]
