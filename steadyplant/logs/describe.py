"""What the summary of a log says about its columns and its sampling."""

import numpy as np
import polars as pl

from steadyplant.base.arrays import Array
from steadyplant.logs.log import Column
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.sampling import find_sampling, same_step
from steadyplant.logs.suspects import find_decimal_slip, find_sentinels, find_stuck
from steadyplant.logs.values import Signal


def describe_column(name: str, signal: Signal, options: ReadOptions, notes: list[str]) -> Column:
    """Also marks a stuck sensor's values as failed, if the options ask for that."""
    if signal.values.dtype == pl.String:
        return Column(name=name, kind="text", missing=signal.values.null_count(), states=signal.states)
    values = signal.values.to_numpy()
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    stuck = find_stuck(values)
    if options.stuck == "missing":
        signal.fail(pl.Series(stuck), "stuck")
    missing = int(np.isnan(values).sum()) + signal.states["stuck"] * (options.stuck == "missing")
    if signal.states:
        counts = ", ".join(f"{word} ({count})" for word, count in signal.states.most_common(5))
        notes.append(f"{name!r} is missing where it says {counts}.")
    if signal.censored:
        counts = ", ".join(f"{word} ({count})" for word, count in signal.censored.most_common(5))
        notes.append(
            f"{name!r} says {counts}. Such a value counts as its limit, or as half a lower limit if the "
            "column is never negative (`missing_values`)."
        )
    if np.isnan(low):
        notes.append(f"{name!r} has no values.")
        return Column(name=name, unit=signal.unit, missing=missing, states=signal.states)

    sentinels = find_sentinels(values, low, high)
    for sentinel in sentinels:
        notes.append(
            f"{name!r} is {sentinel:.10g} in {np.sum(values == sentinel)} row(s), which looks like a code "
            f"for no measurement. `missing_values={sentinel:.10g}` marks it missing."
        )
    if low == high and len(values) - missing > 2:
        notes.append(f"{name!r} stays at {low:.10g} throughout: a constant, or a stuck sensor.")
    if stuck.any() and options.stuck == "keep":
        row = int(np.argmax(stuck))
        notes.append(
            f"{name!r} looks stuck in {stuck.sum()} rows, first at {values[row]:.10g} from row {row + 1}. "
            "`stuck=missing` marks them missing."
        )
    if slip := find_decimal_slip(values):
        notes.append(
            f"{name!r} leaps by a power of ten, first to {values[slip]:.10g} in row {slip + 1}. A "
            "spreadsheet may have lost its decimal mark: check `decimal`, or export it again."
        )
    return Column(
        name=name,
        unit=signal.unit,
        missing=missing,
        states=signal.states,
        min=low,
        max=high,
        sentinel=sentinels[0] if sentinels else None,
        more_sentinels=sentinels[1:],
    )


def describe_sampling(times: list[Array], notes: list[str]) -> tuple[float | None, bool]:
    """The sample time of the longest run, and whether the runs keep to theirs."""
    samplings = [
        sampling for time in sorted(times, key=len, reverse=True) if (sampling := find_sampling(time))
    ]
    if not samplings:
        return None, True
    step = samplings[0].step
    ticks = [sampling.ticks for sampling in samplings if sampling.ticks is not None]
    if sum(map(len, ticks)) < 0.9 * sum(len(time) for time in times if len(time) > 1):
        notes.append(f"The rows are not evenly spaced; the usual step is {step:g} s.")
        return step, False
    if other := next((sampling.step for sampling in samplings if not same_step(sampling.step, step)), None):
        notes.append(f"The runs have different sample times, such as {step:g} s and {other:g} s.")
    skipped = np.concatenate([np.diff(run) for run in ticks]) - 1
    if np.any(skipped > 0):
        notes.append(
            f"Samples are skipped in {np.sum(skipped > 0)} place(s), up to {skipped.max():.0f} in a row."
        )
    return step, True
