"""A file of signals to run a model on. Unlike a log to learn from, it is never resampled or mended."""

from collections.abc import Mapping, Sequence

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.names import find_name, same_unit
from steadyplant.base.record import Record
from steadyplant.errors import InputError
from steadyplant.logs.log import Log
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.read import Data, as_log
from steadyplant.logs.records import signal_names
from steadyplant.logs.sampling import find_sampling, same_step


def read_signals(
    data: Data,
    inputs: Sequence[str],
    outputs: Sequence[str],
    sample_time: float,
    options: ReadOptions | None = None,
    units: Mapping[str, str | None] | None = None,
) -> Record:
    """One sample for each row of the file, oldest first. Outputs that the file lacks are NaN.

    A file without a time column is taken to be at `sample_time`. A column whose stated unit is not
    the one in `units` is refused.
    """
    log = as_log(data, options)
    time = _even_time(log, sample_time)
    measured = [column.name for column in log.summary.columns if column.min is not None]

    def values(name: str) -> Array:
        [found] = signal_names(log, [name])
        column = next(column for column in log.summary.columns if column.name == found)
        unit = (units or {}).get(name)
        if unit and column.unit and not same_unit(unit, column.unit):
            raise InputError(f"The file has {found!r} in {column.unit}, but the model in {unit}. Convert it.")
        numbers = log.frame.get_column(found).to_numpy()
        return np.where(np.isin(numbers, column.sentinels), np.nan, numbers)

    record = Record(time, np.empty((len(time), len(inputs))), np.full((len(time), len(outputs)), np.nan))
    for i, name in enumerate(inputs):
        record.inputs[:, i] = values(name)
        if len(missing := np.flatnonzero(np.isnan(record.inputs[:, i]))):
            raise InputError(
                f"The input {name!r} has no value in row {missing[0] + 1} of the data ({len(missing)} in "
                "all). Fill it in, or send only the rows before or after."
            )
    for i, name in enumerate(outputs):
        if find_name(name, measured):
            record.outputs[:, i] = values(name)
    return record


def _even_time(log: Log, sample_time: float) -> Array:
    runs = log.summary.runs
    if len(runs) > 1:
        raise InputError(
            f"The file holds {len(runs)} runs; the second starts in row {runs[0].rows + 1} of the data. "
            "Send one run at a time."
        )
    sampling = find_sampling(log.time)
    if log.summary.sample_time is None or sampling is None:
        return log.time * sample_time
    if sampling.ticks is not None and not same_step(sampling.step, sample_time):
        raise InputError(
            f"The file has a sample time of {sampling.step:g} s, but the model's is {sample_time:g} s. "
            "Resample it, or remove its time column if each row is one sample of the model."
        )
    steps = np.diff(log.time / sample_time if sampling.ticks is None else sampling.ticks)
    if sampling.ticks is None or np.any(steps != 1):
        row = int(np.argmax(np.abs(steps - 1)))
        raise InputError(
            f"Rows {row + 1} and {row + 2} of the data are {log.time[row + 1] - log.time[row]:g} s apart, "
            f"but the model's sample time is {sample_time:g} s. Fill the gap, or send the rows before and "
            "after it separately."
        )
    return log.time
