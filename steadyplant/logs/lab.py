"""Slow measurements, such as a lab's, that the historian filled in: held, or joined by straight lines.

Each function takes the finite values of one output and gives the places of its real samples.
"""

from typing import Literal

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask

Filling = Literal["measured", "held", "interpolated"]

_LEAST_SAMPLES = 8


def real_samples(values: Array, filling: Filling) -> Indices:
    if filling == "held":
        # The first value was measured at some unknown time before the log began.
        return np.flatnonzero(np.diff(values)) + 1
    if filling == "interpolated" and len(values) > 2:
        return _knots(values, _resolution(values))[0]
    return np.arange(len(values))


def find_filling(values: Array, moves: list[Mask]) -> Filling:
    """`moves` marks, for each input, the places of `values` at which it changes."""
    if len(values) < 3 * _LEAST_SAMPLES:
        return "measured"
    changes = real_samples(values, "held")
    if _is_held(values, changes) and not _follows_an_input(changes, moves):
        return "held"
    if len(changes) > len(values) / 2:
        resolution = _resolution(values)
        knots, straight = _knots(values, resolution)
        large = len(knots) >= _LEAST_SAMPLES and np.median(np.abs(np.diff(values[knots]))) > 5 * resolution
        if straight and large and np.median(np.diff(knots)) >= 4 and not _follows_an_input(knots, moves):
            return "interpolated"
    return "measured"


def _is_held(values: Array, changes: Indices) -> bool:
    """A coarse sensor also repeats itself, but at no fixed period, and then moves by one count."""
    holds = np.diff(changes)
    if len(changes) < _LEAST_SAMPLES or np.mean(holds >= 2) < 0.95:
        return False
    usual = np.median(holds)
    count = np.diff(np.unique(values)).min()
    by_one_count = np.mean(np.abs(values[changes] - values[changes - 1]) < 1.5 * count)
    if np.mean(np.abs(holds - usual) <= 0.1 * usual) >= 0.7:
        return bool(by_one_count < 0.7)
    return bool(usual >= 4 and by_one_count < 0.3)


def _follows_an_input(events: Indices, moves: list[Mask]) -> bool:
    """Without noise, a static plant steps and an integrator bends exactly when an input steps."""
    for moved in [*moves, np.any(moves, axis=0)] if moves else []:
        steps = np.flatnonzero(moved)
        if 0.7 * len(steps) <= len(events) and len(steps):
            lags = events - steps[np.maximum(np.searchsorted(steps, events, "right") - 1, 0)]
            if np.mean(lags == np.median(lags)) >= 0.9:
                return True
    return False


def _resolution(values: Array) -> float:
    """The last digit that the largest values were written with, or that of a 32-bit float."""
    distinct = np.unique(np.abs(values[:20_000]))
    large = distinct[len(distinct) // 2 :]
    finest = 2e-7 * large[-1]
    units = (10.0**power for power in range(6, -30, -1) if 10.0**power > finest)
    return next(
        (
            unit
            for unit in units
            if np.all(np.abs(large / unit - np.rint(large / unit)) < 1e-3) and unit <= large[-1]
        ),
        finest,
    )


def _knots(values: Array, resolution: float) -> tuple[Indices, bool]:
    """Where the slope changes, and whether straight lines between those places give the rest."""
    bends = np.abs(np.diff(values, 2, prepend=values[0], append=values[-1]))
    bends[[0, -1]] = 0
    bent = bends > 2.01 * resolution
    # A sample taken between two rows bends both; the sharper one is nearer.
    knots = np.flatnonzero(bent & (bends >= np.roll(bends, 1)) & (bends > np.roll(bends, -1)))
    if len(knots) < 3 or bent.mean() > 0.4:
        return knots, False
    corners = np.flatnonzero(bent)
    # Rounding hides the slight bends, but samples at a fixed period show where they must be.
    period = int(np.bincount(np.diff(knots)).argmax())
    phase = int(np.bincount(knots % period).argmax())
    if np.mean(knots % period == phase) >= 0.95:
        knots = np.arange(phase, len(values), period)
        corners = np.union1d(corners, knots)
    rows = np.arange(corners[0], corners[-1])
    # Otherwise, a few hidden bends spoil a few of the lines.
    error = np.abs(np.interp(rows, corners, values[corners]) - values[rows])
    straight = np.maximum.reduceat(error, corners[:-1] - corners[0]) <= 1.01 * resolution
    lines = np.diff(corners) >= 3
    return knots, bool(
        lines.any()
        and straight[lines].mean() >= 0.75
        and np.diff(corners)[lines & straight].sum() > len(values) / 2
    )
