"""The rows of a table in order of time, in runs that never step back."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.base.names import match_names
from steadyplant.logs import daylight
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.clock import Clock
from steadyplant.logs.options import NONE, ReadOptions
from steadyplant.logs.table import Table
from steadyplant.logs.tags import is_run_name
from steadyplant.logs.time_names import may_be_time_name

_ZONES = "Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "Australia/Sydney"
"""Between them they have the usual hours and nights on which clocks go back."""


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


def _other_times(line: Timeline) -> list[Remedy]:
    names = [name for name in line.table.cells.columns if name in line.table.stamps or may_be_time_name(name)]
    others = [name for name in names if name != line.time_column][:3]
    return [Remedy({"time_column": name}, "if that is the time of each row") for name in others]


def _run_columns(line: Timeline) -> list[Remedy]:
    """The columns with the fewest labels."""
    counts = {cells.name: cells.n_unique() for cells in line.table.cells if cells.name != line.time_column}
    names = sorted((name for name in counts if 1 < counts[name] <= len(line.run) / 2), key=counts.__getitem__)
    return [Remedy({"run_column": name}, "if that tells runs or units apart") for name in names[:3]]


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
        remedies = [
            *(
                Remedy({"date_order": order}, "if the dates are written so")
                for order in ("dmy", "mdy", "ymd")
                if options.date_order
            ),
            *_other_times(line),
            Remedy({"skip_damaged": True}, f"to leave out the {timeless.sum()} such row(s)"),
            Remedy({"time_column": NONE}, "to count the rows instead"),
        ]
        raise UnsettledError(f"{line.where(row)} is not a time.", "Mend the cell.", remedies)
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
        clock, rows = daylight.in_zone(line.clock, series, options.timezone, line.where)
        line = replace(line, clock=clock).take(rows)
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
            raise UnsettledError(
                f"{line.where(row)} is earlier than the row before, and time steps back {back.sum()} time(s) "
                "in all.",
                "Export the rows in order of time.",
                [
                    *_run_columns(line),
                    Remedy({"backward_time": "sort"}, "if the rows are only out of order"),
                    Remedy({"backward_time": "cut"}, "to start a run at each step back"),
                ],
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
            raise UnsettledError(
                f"{line.where(clashes[0])} repeats an earlier stamp, with another value of {cells.name!r}.",
                "Export one row for each instant.",
                _for_repeats(line, options),
            )
    chosen = value.last() if options.repeated == "last" else value.first()
    return frame.group_by("group", maintain_order=True).agg(chosen)["value"].alias(cells.name)


def _for_repeats(line: Timeline, options: ReadOptions) -> list[Remedy]:
    instants, rows = np.unique(line.time, return_counts=True)
    remedies = _run_columns(line)
    if len(instants) > 1 and np.median(rows) > 1:
        step = float(f"{np.median(np.diff(instants)) / np.median(rows):.6g}")
        remedies.append(Remedy({"sample_time": step}, "if the stamps are coarser than the rows"))
    if line.clock.origin is not None and not options.timezone:
        remedies += [
            Remedy({"timezone": zone}, "or your own zone, if the clocks went back") for zone in _ZONES
        ]
    kept = [Remedy({"repeated": which}, f"to keep the {which} value") for which in ("first", "last")]
    return remedies + kept
