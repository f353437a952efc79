"""Values at any times -> values at whole numbers of samples.

A position is a time divided by the model's sample time. The slots are the whole positions that are wanted.
"""

from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.errors import LimitError
from steadyplant.logs.sampling import find_sampling, same_step

EARLY = 1e-3
"""A position this little after a slot is at the slot: the difference is rounding."""


@dataclass(frozen=True)
class Grid:
    """One run, with times counted in the model's samples."""

    positions: Array
    """(rows,) of the log's rows, without their jitter."""
    slots: Array
    """The whole positions that lie within the log, and not in a gap."""
    time: Array
    """Of the slots, in seconds."""

    @classmethod
    def of(cls, time: Array, step: float, max_gap: int, room: int) -> "Grid":
        sampling = find_sampling(time)
        if sampling is None:
            return cls(time, time, time)
        own = sampling.ticks is not None and same_step(sampling.step, step)
        if sampling.ticks is None:
            positions = time / step
            longest = max(
                (max_gap + 1) * max(1.0, sampling.step / step),
                10 * np.quantile(np.diff(positions), 0.9, method="lower"),
            )
        else:
            ratio = 1.0 if own else sampling.step / step
            positions = sampling.ticks * ratio
            longest = (max_gap + 1) * max(1.0, ratio)
        gaps = np.flatnonzero(np.diff(positions) > longest + EARLY)
        first = np.ceil(positions[np.append(0, gaps + 1)] - EARLY)
        counts = np.floor(positions[np.append(gaps, -1)] + EARLY) - first + 1
        if counts.sum() > room:
            raise LimitError(
                f"A sample every {step:g} s gives too many samples for this log. Raise `sample_time`."
            )
        counts = counts.astype(np.int64)
        slots = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        return cls(
            positions, slots, slots * step if sampling.ticks is None else np.interp(slots, positions, time)
        )


def usual_step(positions: Array) -> float:
    return float(np.median(np.diff(positions))) if len(positions) > 1 else np.inf


def hold(positions: Array, values: Array, slots: Array, max_gap: int) -> Array:
    """The last value at or before each slot; NaN if there is none, or it is too old to trust.

    `values` has NaN for a failed reading and `positions` only the rows where the cell is not empty. A tag
    logged at a fixed period is trusted for `max_gap` skipped samples; one logged on change, until it fails.
    """
    good = np.isfinite(values)
    known, level = positions[good], values[good]
    if not len(known):
        return np.full(len(slots), np.nan)
    steps = np.diff(known)
    step = usual_step(known)
    periodic = len(steps) >= 5 and (np.mean(np.abs(steps - step) < 0.25 * step) >= 0.8 or step <= 1 + EARLY)
    patience = (max_gap + 1) * (max(step, 1.0) if periodic else 1.0) - EARLY

    # What ends the trust in a value is the next one being late, or a failed reading after it.
    failures = np.append(positions[~good], np.finfo(float).max)
    doubted = known if periodic else failures[np.searchsorted(failures, known)] - 1
    following = np.append(known[1:], np.inf)
    bridged = following - doubted <= patience + 2 * EARLY
    until = np.where(bridged, following, doubted + (max(step, 1.0) if periodic else 1.0))
    last = np.searchsorted(known, slots + EARLY, "right") - 1
    return np.where((last >= 0) & (slots < until[last] - EARLY), level[last], np.nan)


def sample(positions: Array, values: Array, slots: Array) -> Array:
    """An output at the slots, NaN where it was not measured. `values` are finite."""
    if not len(values):
        return np.full(len(slots), np.nan)
    after = np.searchsorted(positions, slots).clip(max=len(positions) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(slots - positions[before] <= np.abs(positions[after] - slots), before, after)
    offset = positions[nearest] - slots
    found = np.where((offset > -0.5) & (offset <= 0.5), values[nearest], np.nan)
    # Between two samples that are about a slot apart, a line is nearer the truth than either.
    between = (
        (positions[before] < slots)
        & (slots < positions[after])
        & (positions[after] - positions[before] <= 1.5)
    )
    found = np.where(between & (np.abs(offset) > EARLY), np.interp(slots, positions, values), found)
    if usual_step(positions) > 0.7:
        return found
    smooth = _low_pass(positions, values, slots)
    return np.where(np.isfinite(smooth) & np.isfinite(found), smooth, found)


def _low_pass(positions: Array, values: Array, slots: Array) -> Array:
    """A line fitted around each slot, with weights 1 - |d| at a distance d of up to one slot.

    On evenly spaced values this is the triangular filter, which adds no lag and has its zeros at the
    frequencies that would fold onto zero. The slope keeps it unbiased at the ends and beside gaps.
    """
    below = np.floor(positions)
    sums = np.zeros((5, len(slots)))
    for slot in below, below + 1:
        index = np.searchsorted(slots, slot).clip(max=len(slots) - 1)
        d = positions - slot
        weight = (1 - np.abs(d)) * (slots[index] == slot)
        for total, term in zip(sums, (1, d, d * d, values, d * values), strict=True):
            total += np.bincount(index, weight * term, len(slots))
    w, wd, wdd, wy, wdy = sums
    determinant = w * wdd - wd * wd
    return np.divide(
        wdd * wy - wd * wdy, determinant, out=np.full(len(slots), np.nan), where=determinant > 0.01 * w * w
    )
