"""Which rows and values of a log are fit to learn from, before any resampling."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from pydantic import Field

from steadyplant.base.arrays import Array, Mask
from steadyplant.base.names import match_names
from steadyplant.base.schema import Schema
from steadyplant.logs.lab import Filling, find_filling, real_samples
from steadyplant.logs.log import Log
from steadyplant.logs.selection import Selection, selected_rows
from steadyplant.logs.shutdowns import find_shutdowns
from steadyplant.logs.spikes import find_spikes
from steadyplant.logs.suspects import find_stuck, stretches

_LISTED = 100


class Stretch(Schema):
    """Rows of one run, from `start` to `end` seconds after its first."""

    run: str
    start: float
    end: float
    rows: int


class Spike(Stretch):
    """Values of one signal that leapt away and back with no part of the plant in it."""

    signal: str
    value: float = Field(description="The farthest of them from the signal's median.")


@dataclass(frozen=True)
class Screened:
    inputs: Array
    """(rows, inputs), NaN where missing."""
    written: Mask
    """(rows, inputs), false for an empty cell and true for a failed reading."""
    outputs: Array
    """(rows, outputs), NaN but for real measurements."""
    keep: Mask
    delays: list[int]
    """Of each output, in the model's samples."""
    left_out: Counter[str]
    shutdowns: list[Stretch]
    spikes: list[Spike]
    spike_rows: dict[str, int]

    def __getitem__(self, rows: slice) -> "Screened":
        return replace(
            self,
            inputs=self.inputs[rows],
            written=self.written[rows],
            outputs=self.outputs[rows],
            keep=self.keep[rows],
        )


def screen(
    log: Log, inputs: list[str], outputs: list[str], selection: Selection, notes: list[str]
) -> Screened:
    keep = selected_rows(log, selection)
    left_out = Counter({"not selected": int(np.sum(~keep))})
    values = np.empty((len(keep), len(inputs + outputs)), order="F")
    written = np.empty((len(keep), len(inputs)), bool, order="F")
    sentinels = {column.name: column.sentinels for column in log.summary.columns}
    for i, name in enumerate(inputs + outputs):
        values[:, i] = log.frame.get_column(name).to_numpy()
        if sentinels[name] and selection.suspect_values == "leave_out":
            values[np.isin(values[:, i], sentinels[name]), i] = np.nan
            codes = " or ".join(f"{code:.10g}" for code in sentinels[name])
            notes.append(f"{name!r} counts as missing where it is {codes} (`suspect_values`).")
    for i, name in enumerate(inputs):
        written[:, i] = log.frame.get_column(name).is_not_null().to_numpy()
    u, y = values[:, : len(inputs)], values[:, len(inputs) :]

    vouched = np.zeros(len(keep), bool)
    for period in selection.keep:
        vouched |= period.rows(log)
    down = np.zeros(len(keep), bool)
    if selection.shutdowns == "leave_out":
        down[keep] = find_shutdowns(u[keep], y[keep], _from_rest(log)[keep])
        down = _untouched(down, vouched)
    shutdowns = _stretches(log, down)
    if shutdowns:
        left_out["shutdown"] = int(down.sum())
        notes.append(f"{down.sum()} rows in {len(shutdowns)} shutdown(s) are left out (`shutdowns`).")
    keep = keep & ~down

    fillings = dict(
        zip(
            match_names(list(selection.logged_as), outputs, "output"),
            selection.logged_as.values(),
            strict=True,
        )
    )
    for name, column in zip(outputs, y.T, strict=True):
        _keep_real_samples(name, column, u, keep, fillings.get(name), selection, notes)
    delays = dict(
        zip(
            match_names(list(selection.analyser_delay), outputs, "output"),
            selection.analyser_delay.values(),
            strict=True,
        )
    )
    spikes: list[Spike] = []
    spike_rows: dict[str, int] = {}
    if selection.spikes == "leave_out":
        spikes, spike_rows = _remove_spikes(log, values, inputs, outputs, keep, vouched, notes)
    lags = [delays.get(name, 0) for name in outputs]
    return Screened(u, written, y, keep, lags, left_out, shutdowns[:_LISTED], spikes, spike_rows)


def _remove_spikes(
    log: Log,
    values: Array,
    inputs: list[str],
    outputs: list[str],
    keep: Mask,
    vouched: Mask,
    notes: list[str],
) -> tuple[list[Spike], dict[str, int]]:
    """Set them to NaN in place. Gives the largest in order of time, and each signal's count of rows."""
    runs = log.summary.runs
    run = np.repeat(np.arange(len(runs)), [run.rows for run in runs])
    found = np.zeros(values.shape, bool)
    found[keep] = find_spikes(values[keep], len(inputs), log.time[keep], run[keep])
    listed: list[tuple[float, int, Spike]] = []
    counts = {}
    for name, column, marked in zip(inputs + outputs, values.T, found.T, strict=True):
        if not marked.any() or not (marked := _untouched(marked, vouched)).any():
            continue
        low, middle, high = np.nanquantile(column[keep & ~marked], [0, 0.5, 1])
        distance = np.where(marked, np.abs(column - middle), 0) / (high - low or 1)
        starts, ends = stretches(marked)
        largest = np.argsort(-np.maximum.reduceat(distance, starts), kind="stable")[:_LISTED]
        for start, end in zip(starts[largest], ends[largest], strict=True):
            peak = start + np.argmax(distance[start:end])
            when = {"run": runs[run[start]].name, "start": log.time[start], "end": log.time[end - 1]}
            listed.append(
                (distance[peak], start, Spike(signal=name, value=column[peak], rows=end - start, **when))
            )
        peak = np.argmax(distance)
        notes.append(
            f"{name!r} has {len(starts)} spike(s), such as {column[peak]:.6g} in row {peak + 1}, which are "
            f"{'bridged' if name in inputs else 'left out'} (`spikes`)."
        )
        counts[name] = int(marked.sum())
        column[marked] = np.nan
    listed = sorted(listed, key=lambda entry: -entry[0])[:_LISTED]
    return [spike for _, _, spike in sorted(listed, key=lambda entry: entry[1])], counts


def _untouched(found: Mask, vouched: Mask) -> Mask:
    """Without the stretches that have a row in `vouched`."""
    number = np.cumsum(np.diff(found, prepend=False))
    return found & ~np.isin(number, number[found & vouched])


def _from_rest(log: Log) -> Mask:
    """The first row of each run without a date: an experiment's, not a historian's."""
    first = np.zeros(len(log.time), bool)
    for run, rows in log.runs():
        first[rows.start] = run.start is None
    return first


def _stretches(log: Log, mask: Mask) -> list[Stretch]:
    return [
        Stretch(run=run.name, start=log.time[rows][start], end=log.time[rows][end - 1], rows=end - start)
        for run, rows in (log.runs() if mask.any() else [])
        for start, end in zip(*stretches(mask[rows]), strict=True)
    ]


def _keep_real_samples(
    name: str,
    output: Array,
    inputs: Array,
    keep: Mask,
    filling: Filling | None,
    selection: Selection,
    notes: list[str],
) -> None:
    """Set to NaN, in place, the values of an output that were filled in or stuck."""
    rows = np.flatnonzero(np.isfinite(output))
    if filling is None:
        judged = rows[keep[rows]]
        held = (
            pl.Series(u, nan_to_null=True).forward_fill().fill_null(0).to_numpy()[judged] for u in inputs.T
        )
        filling = find_filling(output[judged], [np.diff(u, prepend=u[:1]) != 0 for u in held])
    if filling != "measured":
        real = rows[real_samples(output[rows], filling)]
        output[np.setdiff1d(rows, real, assume_unique=True)] = np.nan
        notes.append(
            f"{name!r} is {filling} between {len(real)} real samples, and only those are used (`logged_as`)."
        )
    elif selection.suspect_values == "leave_out" and (stuck := find_stuck(output) & keep).any():
        output[stuck] = np.nan
        notes.append(
            f"{name!r} counts as missing in {stuck.sum()} rows where it is stuck (`suspect_values`)."
        )
