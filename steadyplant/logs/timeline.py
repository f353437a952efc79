"""The rows of a table in order of time, in runs that never step back."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.base.names import match_names
from steadyplant.errors import InputError
from steadyplant.logs import daylight
from steadyplant.logs.clock import Clock
from steadyplant.logs.options import NONE, ReadOptions
from steadyplant.logs.table import Table
from steadyplant.logs.tags import is_run_name


@dataclass(frozen=True)
class Timeline:
    table: Table
    clock: Clock
    time_column: str
    run: Indices
    """(rows,) a number for each row's run."""

    @property
    def time(self) -> Array:
        return self.clock.seconds

    def take(self, rows: Indices | Mask) -> "Timeline":
        unchanged = rows.all() if rows.dtype == bool else np.array_equal(rows, np.arange(len(self.run)))
        if unchanged:
            return self
        return replace(self, table=self.table.take(rows), clock=self.clock.take(rows), run=self.run[rows])

    def where(self, row: int) -> str:
        return self.table.where(row, self.time_column)

    def series(self, tag_column: str | None) -> Indices:
        """A number for each row's run and tag."""
        if tag_column is None:
            return self.run
        tags = numbered(self.table.labels(tag_column))
        return self.run * (tags.max() + 1) + tags

    def repeats(self) -> Mask:
        """The rows with the same run and time as the row before."""
        return (np.diff(self.time, prepend=np.nan) == 0) & (np.diff(self.run, prepend=-1) == 0)


def numbered(labels: pl.Series) -> Indices:
    """0, 1, 2... for the labels in the order that they first appear."""
    first = labels.alias("label").to_frame().with_row_index().select(pl.col("index").min().over("label"))
    return first.to_series().rank("dense").to_numpy().astype(np.int64) - 1


def find_run_column(table: Table, time: Array | None, taken: list[str], options: ReadOptions) -> str | None:
    if options.run_column:
        return (
            None
            if options.run_column == NONE
            else match_names([options.run_column], table.cells.columns, "column")[0]
        )
    for name in table.cells.columns:
        if name in taken or not is_run_name(name):
            continue
        labels = table.labels(name).forward_fill()
        changes = np.flatnonzero(np.diff(numbered(labels)))
        in_blocks = len(changes) == labels.n_unique() - 1 and 2 * len(changes) < len(labels)
        if (
            time is not None
            and len(changes)
            and np.mean(np.diff(time)[changes] <= 0) >= 0.5
            and not (np.diff(time) < 0).all()
        ):
            return name
        # While time goes on, `run` may be a motor's state, and the next batch is the same plant.
        state = labels.str.contains(r"(?i)^(?:[01](?:\.0*)?|on|off|true|false|yes|no)$").all()
        if in_blocks and not name.lower().startswith("batch") and not (state and len(changes)):
            return name
    return None


def with_time(line: Timeline, options: ReadOptions, notes: list[str]) -> Timeline:
    """Without the rows that have no readable time, which are refused unless the options say to skip them."""
    timeless = ~np.isfinite(line.time) | (np.abs(line.time) > 1e15)
    if not timeless.any():
        return line
    row = int(np.argmax(timeless))
    last_only = row == len(timeless) - 1 and row > 0  # A file cut short, or a row of totals.
    if timeless.all() or not (options.skip_damaged or last_only):
        raise InputError(
            f"{line.where(row)} is not a time. Mend the cell, check `time_column` and `date_order`, "
            "or set `skip_damaged=true` to leave such rows out."
        )
    notes.append(
        f"{timeless.sum()} row(s) without a time are left out, the first on line {line.table.lines[row]}."
    )
    return line.take(~timeless)


def in_order(line: Timeline, tag_column: str | None, options: ReadOptions, notes: list[str]) -> Timeline:
    """Sorted by run and time. Where time steps back, a new run starts."""
    series = line.series(tag_column)
    order = np.argsort(series, kind="stable")
    steps = np.diff(line.time[order])[np.diff(series[order]) == 0]
    if np.sum(steps < 0) > 4 * np.sum(steps > 0):
        notes.append("The newest row comes first, so the rows are reversed.")
        order = np.lexsort((-np.arange(len(series)), series))
    line, series = line.take(order), series[order]

    if options.timezone and line.clock.origin is not None and line.clock.zone is None:
        line = replace(line, clock=daylight.in_zone(line.clock, series, options.timezone, line.where))
    changes = daylight.clock_changes(line.clock, series)
    if changes.any():
        notes.append(
            f"{line.where(int(np.argmax(changes)))} repeats an hour, as at the end of daylight saving time. "
            "The run is cut there; `timezone` joins it."
        )
    if options.backward_time == "sort" or (tag_column and not options.backward_time):
        cuts = daylight.passes(line.clock, series, changes)
    else:
        cuts = _cuts(line, series, changes, options, notes)
    run = np.unique(line.run * (cuts.max() + 1) + cuts, return_inverse=True)[1] if cuts.any() else line.run
    ordered = not np.any((np.diff(run) < 0) | ((np.diff(run) == 0) & (np.diff(line.time) < 0)))
    line = replace(line, run=run)
    return line if ordered else line.take(np.lexsort((line.time, run)))


def _cuts(line: Timeline, series: Indices, changes: Mask, options: ReadOptions, notes: list[str]) -> Indices:
    """For each row, how often time has stepped back in its series."""
    first = np.searchsorted(series, series)
    back = (np.diff(line.time, prepend=-np.inf) < 0) & (first != np.arange(len(series))) & ~changes
    if back.any():
        row = int(np.argmax(back))
        restarts = line.time[back] == line.time[first[back]]
        if np.sum(~restarts) > max(2, len(back) / 200) * (len(back) > 20) and not options.backward_time:
            raise InputError(
                f"{line.where(row)} is earlier than the row before, and time steps back {back.sum()} time(s) "
                "in all. Set `backward_time` to `sort` or `cut`, or name the column of the runs in "
                "`run_column`."
            )
        notes.append(
            f"{line.where(row)} is earlier than the row before. A new run starts there, and wherever else "
            "time steps back (`backward_time`)."
        )
    count = np.cumsum(back | changes)
    return count - count[first]


def evenly_spaced(line: Timeline, step: float) -> Timeline:
    """Rows `step` apart, where the stamps are too coarse for that. A leap in the stamps starts a run."""
    steps = np.diff(line.time, prepend=line.time[0])
    resolution = np.median(steps[steps > 0]) if np.any(steps > 0) else step
    starts = (steps > 1.5 * max(resolution, step)) | (np.diff(line.run, prepend=-1) != 0)
    run = np.cumsum(starts) - 1
    first = np.flatnonzero(starts)[run]
    seconds = line.time[first] + (np.arange(len(run)) - first) * step
    return replace(line, clock=replace(line.clock, seconds=seconds), run=run)


def merged(cells: pl.Series, group: Indices, line: Timeline, options: ReadOptions) -> pl.Series:
    """One cell for each group of rows at one instant, numbered in order. They must agree or be empty."""
    value = pl.col("value").drop_nulls()
    frame = pl.DataFrame({"value": cells, "group": group})
    if not options.repeated:
        clashes = frame.select(pl.col("value") != value.first().over("group")).to_series().arg_true()
        if len(clashes):
            raise InputError(
                f"{line.where(clashes[0])} repeats an earlier stamp, with another value of {cells.name!r}. "
                "Set `run_column` if several runs or units share the file, `sample_time` if the stamps are "
                "coarser than the rows, or `repeated` to `first` or `last`."
            )
    chosen = value.last() if options.repeated == "last" else value.first()
    return frame.group_by("group", maintain_order=True).agg(chosen)["value"].alias(cells.name)
