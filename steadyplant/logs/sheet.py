"""One file's table -> its signals, one row for each instant, whatever the layout."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from steadyplant.base.arrays import Indices
from steadyplant.base.names import listing
from steadyplant.errors import InputError
from steadyplant.logs import limits, tags
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.clock import Clock, read_clock, rising_column, time_columns, written_alike
from steadyplant.logs.options import NONE, ReadOptions
from steadyplant.logs.sampling import find_sampling
from steadyplant.logs.table import Table
from steadyplant.logs.time_names import parts
from steadyplant.logs.timeline import (
    Timeline,
    evenly_spaced,
    find_run_column,
    in_order,
    merged,
    numbered,
    with_time,
)
from steadyplant.logs.values import CellReader, Signal


@dataclass(frozen=True)
class Sheet:
    signals: dict[str, Signal]
    clock: Clock
    starts: Indices
    """The first row of each run."""
    labels: list[str | None]
    """What the run column says of each run."""
    counted: bool = False
    """Whether the clock counts samples, not seconds."""
    long: bool = False
    step: float | None = None
    """The sample time, where the options or the layout say it better than the rows do."""


def read_sheet(table: Table, options: ReadOptions, notes: list[str]) -> Sheet:
    times = time_columns(table, options)
    time = times[0] if times else []
    if options.layout == "pairs":
        table, time = _stacked(table, times), ["time"]

    step = options.sample_time or (None if time else table.header.sample_time)
    if time:
        clock = read_clock(table, time, options, notes)
        if len(times) > 1 or not table.header.line or time[0] != table.cells.columns[0]:
            notes.append(f"The time is read from {listing(time)} (`time_column`).")
    else:
        clock = Clock(np.arange(len(table.lines)) * (step or 1.0))
        spacing = (
            f"rows are {step:g} s apart" if step else "samples are counted, and every time is in samples"
        )
        notes.append(f"There is no time column, so {spacing} (`sample_time`, `time_column`).")
        if not step and options.time_column is None and (rising := rising_column(table)):
            notes.append(f"{rising!r} rises in every row and may be the time (`time_column={rising}`).")

    layout = tags.find_long_layout(table, time, clock.seconds, options)
    if options.layout == "pairs":
        layout = tags.LongLayout("tag", "value")
    elif not layout:
        _refuse_time_per_tag(table, times)

    taken = [*time, layout.tag, layout.value] if layout else time
    run_column = find_run_column(table, clock.seconds if time else None, taken, options)
    run = numbered(table.labels(run_column).forward_fill()) if run_column else np.zeros(len(table.lines), int)
    if run_column:
        limits.check_limit(run.max() + 1, limits.MAX_RUNS, "runs")
        table = replace(table, cells=table.cells.with_columns(table.labels(run_column).forward_fill()))
        notes.append(f"{run_column!r} tells the runs apart (`run_column`).")
    line = with_time(Timeline(table, clock, time[0] if time else table.cells.columns[0], run), options, notes)

    if layout:
        line, signals, step = _from_long(line, layout, options, notes)
    else:
        line = in_order(line, None, options, notes)
        if not time:  # The rows of several runs may take turns.
            counts = np.arange(len(line.run)) - np.searchsorted(line.run, line.run)
            line = replace(line, clock=Clock(counts * (step or 1.0)))
        line, signals = _from_wide(line, {*time, run_column or ""}, options, notes)
    if time and options.sample_time:
        line, step = (
            _at_sample_time(line, options.sample_time, step if layout else None, notes),
            options.sample_time,
        )

    starts = np.flatnonzero(np.diff(line.run, prepend=-1))
    limits.check_limit(len(starts), limits.MAX_RUNS, "runs")
    labels = line.table.labels(run_column).gather(starts).to_list() if run_column else [None] * len(starts)
    return Sheet(
        signals, line.clock, starts, labels, counted=not (time or step), long=bool(layout), step=step
    )


def _refuse_time_per_tag(table: Table, times: list[list[str]]) -> None:
    """Time columns side by side are one time in several forms; with signals between, each has its own."""
    clocks = {name for time in times for name in time}
    for time in times[1:]:
        first, later = (table.cells.get_column_index(names[0]) for names in (times[0], time))
        owns_signals = (
            set(table.cells.columns[first:later]) - clocks and set(table.cells.columns[later:]) - clocks
        )
        differs = table.labels(time[-1]).ne_missing(table.labels(times[0][-1]))
        if owns_signals and differs.any() and written_alike(table, times[0], time):
            raise UnsettledError(
                f"{table.where(differs.arg_true()[0], time[0])} is another time than {times[0][0]!r} has in "
                "that row.",
                "Export the log with one time column.",
                [
                    Remedy({"layout": "pairs"}, "if each tag belongs to the time on its left"),
                    Remedy({"time_column": times[0][0]}, "if that is the time of the whole row"),
                ],
            )


def _stacked(table: Table, times: list[list[str]]) -> Table:
    """A time column before each tag -> the long layout."""
    clocks = {name: time for time in times for name in time}
    frames = []
    time: list[str] = []
    for name in table.cells.columns:
        time = clocks.get(name, time)
        if time and name not in time:
            stamp = pl.concat_str([table.labels(part) for part in time], separator=" ")
            frames.append(pl.select(time=stamp, tag=pl.lit(name), value=table.labels(name), line=table.lines))
    if not frames:
        raise UnsettledError(
            "The layout in pairs needs a time column before the tags.",
            "Name each such column 'time'.",
            [Remedy({"layout": None}, "if the tags share their rows")],
        )
    frame = pl.concat(frames).filter(pl.col("time").is_not_null() | pl.col("value").is_not_null())
    first = times[0][0]
    units = {**table.header.units, "time": table.header.units.get(first) or parts(first)[1] or ""}
    stamps = ["time"] if first in table.stamps else []
    return Table(
        frame.drop("line"),
        frame["line"].to_numpy(),
        replace(table.header, units=units),
        stamps,
        table.decimal,
    )


def _from_wide(
    line: Timeline, taken: set[str], options: ReadOptions, notes: list[str]
) -> tuple[Timeline, dict[str, Signal]]:
    table = line.table
    reader = CellReader(table.decimal, options)
    cells = [column for column in table.cells if column.name not in taken]
    signals = {column.name: reader.signal(column, partial(table.where, name=column.name)) for column in cells}
    for name, signal in signals.items():
        signal.unit = table.header.units.get(name, signal.unit)
    if options.quality_column != NONE:
        tags.apply_quality_columns(signals, notes)

    repeats = line.repeats()
    if not repeats.any():
        return line, signals
    where = line.where(int(np.argmax(repeats)))
    if options.sample_time and not options.repeated and repeats.mean() > 0.1:
        notes.append(
            f"{where} repeats a stamp, so the rows are put {options.sample_time:g} s apart (`sample_time`)."
        )
        return evenly_spaced(line, options.sample_time), signals
    group = np.cumsum(~repeats, dtype=np.int64)
    for signal in signals.values():
        signal.values = merged(signal.values, group, line, options)
    notes.append(
        f"{where} repeats a stamp. {repeats.sum()} such row(s) are merged into the row before (`repeated`)."
    )
    return line.take(~repeats), signals


def _from_long(
    line: Timeline, layout: tags.LongLayout, options: ReadOptions, notes: list[str]
) -> tuple[Timeline, dict[str, Signal], float | None]:
    if options.layout != "pairs":
        notes.append(f"Each row holds one {layout.value!r} of the tag in {layout.tag!r} (`layout`).")
    read = {line.time_column, *line.table.stamps, *vars(layout).values()}
    if unused := [
        name for name in line.table.cells.columns if name not in read and not tags.is_run_name(name)
    ]:
        notes.append(
            f"{listing(unused)}: no part of the long layout, and left out (`layout=wide` keeps all)."
        )
    labels = line.table.labels(layout.tag)
    markers = labels.str.contains(tags.MARKER).fill_null(True).to_numpy()
    if markers.all():
        raise InputError(
            f"{line.table.where(0, layout.tag)} marks an event of the logger, and so does every other row: "
            "no tag was logged. Export a period in which the log was running."
        )
    stops = np.sort(line.time[(labels == "$RT_OFF$").fill_null(False).to_numpy()])
    if markers.any():
        notes.append(f"{markers.sum()} row(s) name no tag and are left out; `$RT_OFF$` ends a run.")
    line = replace(line, run=line.run * (len(stops) + 1) + np.searchsorted(stops, line.time)).take(~markers)
    line = in_order(line, layout.tag, options, notes)

    tag = numbered(line.table.labels(layout.tag))
    limits.check_limit(tag.max() + 1, limits.MAX_COLUMNS, "tags")
    step = tags.fastest_step(line.time, line.series(layout.tag))
    time = tags.scans(line.time, tag, step)
    if time is not line.time:
        notes.append(f"Tags stamped within {np.max(line.time - time):.3g} s of each other share a row.")
    line = replace(line, clock=replace(line.clock, seconds=time))
    line = _once_each(line, tag, layout, options, notes)
    new_instant = ~line.repeats()
    signals = tags.spread(line.table, layout, np.cumsum(new_instant) - 1, options, notes)
    return line.take(new_instant), signals, step


def _once_each(
    line: Timeline, tag: Indices, layout: tags.LongLayout, options: ReadOptions, notes: list[str]
) -> Timeline:
    """With one row for each tag and instant."""
    key = np.cumsum(~line.repeats()) * (tag.max() + 1) + tag
    keys = pl.Series(key)
    once = (keys.is_last_distinct() if options.repeated == "last" else keys.is_first_distinct()).to_numpy()
    if not once.all():
        merged(line.table.labels(layout.value), key, line, options)  # Refuses values that disagree.
        notes.append(f"{np.sum(~once)} row(s) repeat a tag and its stamp, and are left out (`repeated`).")
    return line.take(once)


def _at_sample_time(line: Timeline, step: float, known: float | None, notes: list[str]) -> Timeline:
    """The option scales a time that states no unit, and must agree with any other that is regular."""
    sampling = find_sampling(line.time[line.run == np.bincount(line.run).argmax()])
    if sampling is None or sampling.ticks is None or abs((known or sampling.step) / step - 1) < 0.05:
        return line
    if not line.clock.unit_guessed:
        raise UnsettledError(
            f"The sample time is given as {step:g} s, but the stamps in {line.time_column!r} are "
            f"{sampling.step:g} s apart.",
            "Leave it out.",
            [
                Remedy(
                    {"sample_time": None}, "to go by the stamps, since a model can have its own sample time"
                ),
                Remedy({"time_column": NONE}, "to count the rows instead"),
            ],
        )
    notes.append(f"{line.time_column!r} states no unit and is scaled so that rows are {step:g} s apart.")
    return replace(line, clock=Clock(line.time * (step / sampling.step)))
