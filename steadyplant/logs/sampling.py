"""The sample time behind stamps that have jitter, rounding, skipped samples and gaps."""

from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array

TOLERANCE = 0.01
"""Sample times that differ by less than this share are the same."""


@dataclass(frozen=True)
class Sampling:
    step: float
    """The usual time between rows."""
    ticks: Array | None
    """(rows,) the whole number of steps from the first row to each; None if the rows keep to no step."""


def same_step(one: float, other: float) -> bool:
    return abs(one - other) <= TOLERANCE * max(one, other)


def find_sampling(time: Array) -> Sampling | None:
    """Of increasing times. None if there are fewer than two."""
    if len(time) < 2:
        return None
    steps = np.diff(time)
    median = float(np.quantile(steps, 0.5, method="lower"))
    ticks = np.arange(len(time), dtype=float)
    centred = ticks - ticks.mean()
    slope = float(np.sum(centred * (time - time[0])) / np.sum(centred**2))
    # Rounded stamps can have very uneven steps, but never stray far from an even grid.
    wander = float(np.ptp(time - ticks * slope))
    if wander < (0.75 if len(time) >= 10 else 0.2) * slope:
        return Sampling(_shortest(slope, wander / len(steps)), ticks)

    near = steps[np.abs(steps / median - 1) < 0.45]
    ratios = steps / near.mean()
    counts = np.rint(ratios)
    on_grid = (counts >= 1) & (np.abs(ratios - counts) < 0.35)
    if on_grid.mean() < 0.9 or len(near) < 0.5 * len(steps):
        return Sampling(_shortest(median, median * 1e-3), None)
    step = _shortest(float(near.mean()), 3 * float(near.std()) / np.sqrt(len(near)))
    return Sampling(step, np.concatenate([[0], np.cumsum(counts)]))


def _shortest(value: float, doubt: float) -> float:
    """The number with the fewest digits within `doubt` of the value: 3 for 3.002 +- 0.004."""
    doubt = min(max(doubt, value * 1e-12), value * TOLERANCE / 2)
    roundings = (float(f"{value:.{digits}e}") for digits in range(17))
    return next(rounded for rounded in roundings if abs(rounded - value) <= doubt)
