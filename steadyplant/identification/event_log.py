"""A log's rows as they were logged, never resampled, as records of events for a continuous-time model."""

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.base.record import Record
from steadyplant.base.signals import distinct
from steadyplant.errors import InputError, LimitError
from steadyplant.families.family import Continuous
from steadyplant.logs import DataUsage, Log, Prepared, Selection
from steadyplant.logs.records import signal_names
from steadyplant.logs.selection import selected_rows
from steadyplant.models.events import event_table, first_start, periods

MAX_PERIODS = 5_000_000
_JITTER = 0.02
"""An input that changes within this share of a period from the control grid is taken to change on it."""


def prepare_events(
    log: Log, inputs: list[str], outputs: list[str], selection: Selection, architecture: Continuous
) -> Prepared:
    """A record for each run, with its table of events as `inputs`, and the states measured there."""
    inputs, outputs = signal_names(log, inputs), signal_names(log, outputs)
    distinct(inputs + outputs, "signal")
    period = architecture.control_period
    if sum(run.duration for run in log.summary.runs) / period > MAX_PERIODS:
        raise LimitError(
            f"The log spans more than {MAX_PERIODS:,} control periods of {period:g} s. Check control_period."
        )
    for name in inputs:
        if (failed := log.frame[name].is_nan().arg_true()).len():
            raise InputError(
                f"The input {name!r} has a failed reading in row {failed[0]}, so what acted on the plant is "
                "unknown. Mend that row, or leave the cell empty if the input did not change."
            )
    all_inputs, all_states = log.frame.select(inputs).to_numpy(), log.frame.select(outputs).to_numpy()
    selected = selected_rows(log, selection)
    all_states = np.where(selected[:, None], all_states, np.nan)
    ends_of = _linear_ends if architecture.hold == "linear" else _constant_ends
    records = []
    for run, rows in log.runs():
        time, states = log.time[rows], all_states[rows]
        read = np.isfinite(states).any(axis=1)
        if first_start(states) >= len(time) - 1:
            continue
        count = int(periods(time[-1:], period)[0][0]) + 1
        ends = np.empty((2, count, len(inputs)))
        for j, (name, values) in enumerate(zip(inputs, all_inputs[rows].T, strict=True)):
            if np.isnan(values[0]):
                raise InputError(
                    f"The input {name!r} has no value at the start of run {run.name!r}. Give it there."
                )
            logged = np.isfinite(values)
            ends[:, :, j] = ends_of(
                time[logged] / period, values[logged], count, f"{name!r} in run {run.name!r}"
            )
        table, places = event_table(time[read], ends[0], ends[1], period)
        measured = np.full((len(table), len(outputs)), np.nan)
        measured[places] = states[read]
        times = (np.cumsum(table[:, -1]) - table[:, -1] + table[:, -2]) * period
        records.append(Record(times, table, measured, run.name)[first_start(measured) :])
    if not records:
        raise InputError(
            "No run has a row with all the states, and a later one. A flow starts from such a row."
        )
    counts = sum(np.isfinite(record.outputs).sum(axis=0) for record in records)
    usage = DataUsage(
        rows=len(log.time),
        rows_used=int(selected.sum()),
        left_out={} if selected.all() else {"not selected": int((~selected).sum())},
        samples=sum(map(len, records)),
        records=len(records),
        measurements=dict(zip(outputs, np.asarray(counts).tolist(), strict=True)),
    )
    units = {column.name: column.unit for column in log.summary.columns if column.name in inputs + outputs}
    return Prepared(records, period, inputs, outputs, units, usage)


def _constant_ends(when: Array, values: Array, count: int, what: str) -> Array:
    """(2, count). Times are in periods. An input holds until it is logged with another value."""
    changes: Indices = np.r_[0, 1 + np.flatnonzero(np.diff(values))]
    nearest = np.rint(when[changes])
    if (off_grid := np.abs(when[changes] - nearest) > _JITTER).any():
        raise InputError(
            f"The input {what} changes {when[changes][off_grid][0]:.6g} control periods after the start, "
            "and it may change only between periods. Check control_period, "
            'or give "hold": "linear" if it moves within them.'
        )
    return np.tile(values[changes][np.searchsorted(nearest, np.arange(count), "right") - 1], (2, 1))


def _linear_ends(when: Array, values: Array, count: int, what: str) -> Array:
    """(2, count). The least-squares line of each period that has two rows; else straight to the next row."""
    ends = np.interp(np.arange(count) + np.array([[0], [1]]), when, values)
    index, tau = periods(when, 1.0)
    n, t, v, tt, tv = (
        np.bincount(index, terms, count) for terms in (None, tau, values, tau * tau, tau * values)
    )
    own = n * tt - t * t > 1e-6
    slope = (n * tv - t * v)[own] / (n * tt - t * t)[own]
    start = (v[own] - slope * t[own]) / n[own]
    ends[:, own] = start, start + slope
    return ends
