"""The rows as logged -> evenly sampled records, with an account of what was left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from steadyplant.base.names import match_names
from steadyplant.base.record import Record
from steadyplant.base.schema import Schema
from steadyplant.errors import InputError
from steadyplant.logs import limits, resample
from steadyplant.logs.log import Log
from steadyplant.logs.sampling import find_sampling, same_step
from steadyplant.logs.screening import Screened, Spike, Stretch, screen
from steadyplant.logs.selection import Selection

_SHORTEST = 10
"""A piece of a run with fewer samples than this is too short to learn from."""
_FINEST = 100
"""Samples for each row of the log. Those between its rows hold no measurement, and only cost work."""
_USED, _NO_INPUT, _NO_OUTPUT, _TOO_SHORT = range(4)
_REASONS = "an input is missing", "no output is measured", "too short between cuts"


class DataUsage(Schema):
    """How much of a log a model used, and why the rest was left."""

    rows: int = Field(description="Rows in the log.")
    rows_used: int
    left_out: dict[str, int] = Field({}, description="The other rows, by reason.")
    samples: int = Field(0, description="Samples at the model's sample time.")
    records: int = Field(0, description="Unbroken stretches that they form.")
    measurements: dict[str, int] = Field({}, description="For each output, the samples with a measurement.")
    shutdowns: list[Stretch] = Field([], description="The first hundred that were left out.")
    spikes: list[Spike] = Field([], description="The hundred largest that were left out or bridged.")
    spike_rows: dict[str, int] = Field(
        {}, description="For each signal with spikes, the rows that they fill."
    )
    notes: list[str] = Field([])


class Preview(DataUsage):
    sample_time: float = Field(description="Of the model, in seconds; 1 if the log counts samples.")
    used: list[Stretch] = Field(description="The first thousand records, with their samples as `rows`.")


@dataclass(frozen=True)
class Prepared:
    records: list[Record]
    """In the log's order."""
    sample_time: float
    """In seconds; 1 if the log counts samples."""
    inputs: list[str]
    outputs: list[str]
    units: dict[str, str | None]
    usage: DataUsage


def prepare(log: Log, inputs: Sequence[str], outputs: Sequence[str], selection: Selection) -> Prepared:
    inputs, outputs = signal_names(log, inputs), signal_names(log, outputs)
    if twice := [name for name, count in Counter(inputs + outputs).items() if count > 1]:
        raise InputError(f"{twice[0]!r} is named twice among the inputs and outputs. Name each signal once.")
    if log.summary.sample_time is None and selection.sample_time not in (None, 1):
        raise InputError(
            f"The log has no times, so it cannot be brought to a sample every {selection.sample_time:g} s. "
            "Read it again with `sample_time`, the seconds between its rows."
        )
    notes: list[str] = []
    data = screen(log, inputs, outputs, selection, notes)
    step = selection.sample_time or _natural_step(log, data)
    if not same_step(step, log.summary.sample_time or 1.0) or not log.summary.regular:
        notes.append(
            f"The log is resampled to {step:g} s: inputs are held, and outputs filtered if they are faster."
        )

    records: list[Record] = []
    left_out = data.left_out.copy()
    room = min(limits.MAX_ROWS, limits.MAX_CELLS // max(1, len(inputs + outputs)))
    room = min(room, _FINEST * max(len(log.time), 1000))
    for run, rows in log.runs():
        grid = resample.Grid.of(log.time[rows], step, selection.max_gap, room)
        room -= len(grid.slots)
        records += _records(run.name, grid, data[rows], selection.max_gap, left_out)
    left_out = +left_out
    if not records:
        reasons = ", ".join(f"{reason} ({count})" for reason, count in left_out.most_common())
        raise InputError(
            f"No row of the log can be used: {reasons}. Choose other signals or rows, or raise `max_gap`."
        )

    measured = sum(np.isfinite(record.outputs).sum(axis=0) for record in records)
    usage = DataUsage(
        rows=len(log.time),
        rows_used=len(log.time) - left_out.total(),
        left_out=left_out,
        samples=sum(map(len, records)),
        records=len(records),
        measurements=dict(zip(outputs, np.asarray(measured).tolist(), strict=True)),
        shutdowns=data.shutdowns,
        spikes=data.spikes,
        spike_rows=data.spike_rows,
        notes=notes,
    )
    for name, count in usage.measurements.items():
        if not count:
            raise InputError(f"{name!r} has no measurement in the rows that can be used. Choose other rows.")
    units = {column.name: column.unit for column in log.summary.columns}
    return Prepared(records, step, inputs, outputs, {name: units[name] for name in inputs + outputs}, usage)


def preview(log: Log, inputs: Sequence[str], outputs: Sequence[str], selection: Selection) -> Preview:
    """What a model of these signals would learn from."""
    prepared = prepare(log, inputs, outputs, selection)
    used = [
        Stretch(run=record.run, start=record.time[0], end=record.time[-1], rows=len(record))
        for record in prepared.records[:1000]
    ]
    return Preview(**dict(prepared.usage), sample_time=prepared.sample_time, used=used)


def signal_names(log: Log, asked: Sequence[str]) -> list[str]:
    """The numeric columns that are meant."""
    columns = {column.name: column for column in log.summary.columns}
    names = match_names(asked, list(columns), "column")
    for name in names:
        if columns[name].kind == "text":
            raise InputError(
                f"{name!r} holds text, not numbers. Choose another, or read it with `number_columns`."
            )
        if columns[name].min is None:
            raise InputError(f"{name!r} has no values. Choose another column.")
    return names


def _natural_step(log: Log, data: Screened) -> float:
    """The log's sample time, unless every chosen signal is slower or the rows are irregular."""
    step = log.summary.sample_time or 1.0
    rows = max(log.runs(), key=lambda pair: pair[0].rows)[1]
    present = np.column_stack([data.written[rows], np.isfinite(data.outputs[rows])])
    if log.summary.regular and present.any(axis=1).mean() > 0.5 and log.summary.layout == "wide":
        return step
    samplings = [sampling for column in present.T if (sampling := find_sampling(log.time[rows][column]))]
    periodic = [sampling.step for sampling in samplings if sampling.ticks is not None]
    fastest = min((sampling.step for sampling in samplings), default=step)
    # A tag that is logged on change has no rate of its own, so a periodic one nearly as fast sets the pace.
    fastest = min(periodic) if periodic and min(periodic) < 3 * fastest else fastest
    return step if same_step(fastest, step) else fastest


def _records(
    run: str, grid: resample.Grid, data: Screened, max_gap: int, left_out: Counter[str]
) -> list[Record]:
    """The records of one run. Its rows that end up in none are added to `left_out`."""
    positions, slots = grid.positions, grid.slots
    if not len(slots):
        left_out[_REASONS[-1]] += int(data.keep.sum())
        return []
    inputs = np.empty((len(slots), data.inputs.shape[1]))
    for i, written in enumerate(data.written.T):
        inputs[:, i] = resample.hold(positions[written], data.inputs[written, i], slots, max_gap)
    outputs = np.empty((len(slots), data.outputs.shape[1]))
    for i, values in enumerate(data.outputs.T):
        good = np.isfinite(values) & data.keep
        outputs[:, i] = resample.sample(positions[good] - data.delays[i], values[good], slots)

    row = (np.searchsorted(positions, slots + resample.EARLY, "right") - 1).clip(min=0)
    driven = np.isfinite(inputs).all(axis=1)
    usable = driven & data.keep[row]
    # A gap, or a row left out between two slots, parts them even if both are usable.
    joined = usable[:-1] & usable[1:] & (np.diff(slots) == 1) & (np.diff(np.cumsum(~data.keep)[row]) == 0)
    starts = np.flatnonzero(usable & np.append(True, ~joined))
    ends = np.flatnonzero(usable & np.append(~joined, True)) + 1

    fate = np.where(driven, _TOO_SHORT, _NO_INPUT)
    records = []
    long = ends - starts >= min(_SHORTEST, len(slots))
    for rows in map(slice, starts[long], ends[long]):
        measured = np.isfinite(outputs[rows]).any() or not outputs.shape[1]
        fate[rows] = _USED if measured else _NO_OUTPUT
        if measured:
            records.append(Record(grid.time[rows], inputs[rows], outputs[rows], run))
    slot = (np.searchsorted(slots, positions[data.keep] + resample.EARLY, "right") - 1).clip(min=0)
    left_out.update(dict(zip(_REASONS, np.bincount(fate[slot], minlength=4)[1:].tolist(), strict=True)))
    return records
