"""Where one signal leaps away and back as it does nowhere else: the candidates for spikes."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.logs.suspects import stretches

LONGEST = 19
"""Samples in an excursion. From 20 on it may be a shutdown."""

_LEAP = 5.0
"""In usual steps, which four steps in five stay below. For Gaussian steps that is 6.4 standard deviations."""
_ACROSS = 1.5
"""In widths of the central 90 % of the values. For Gaussian values that is 6.6 standard deviations out."""
_BESIDE = 9
"""Steps on either side that show how fast the signal is moving there."""
_RARE = 0.1
"""What fills more than this share of the samples is the signal itself."""


@dataclass(frozen=True)
class Excursion:
    start: int
    end: int
    """The first sample after it."""
    height: float
    """How far its farthest sample lies from the signal; negative if below it."""


def find_excursions(values: Array, time: Array, runs: Indices, is_input: bool) -> list[list[Excursion]]:
    """Those of finite `values`, in groups of like height, the lowest first. `runs` numbers each sample."""
    if len(values) < 3 * _BESIDE:
        return []
    steps = np.abs(np.diff(values))
    edges, usual = [0, *(np.flatnonzero(np.diff(runs)) + 1), len(values)], np.quantile(steps, 0.8)
    leaping = [
        Excursion(first + start, first + end, height)
        for first, last in pairwise(edges)
        for start, end, height in _leaps_and_returns(values[first:last], usual)
    ]
    bulk = np.quantile(values, [0.05, 0.95])
    off = values - values.clip(*bulk)
    # A spike on a pulse of a PRBS is not part of that pulse.
    outlying = [one for one in leaping if off[one.start : one.end].all()]
    taken = covered(outlying, len(values))
    beyond = [one for one in _beyond_the_bulk(off, np.ptp(bulk)) if not taken[one.start : one.end].any()]
    taken |= covered(beyond, len(values))
    within = [one for one in leaping if not taken[one.start : one.end].any()]
    period = np.median(np.abs(np.diff(time)))

    def may_be_spike(one: Excursion) -> bool:
        # A tag that is logged on change may hold one sample for hours.
        brief = time[min(one.end, len(time) - 1)] - time[one.start] < (LONGEST + 0.5) * period
        # An experiment may step away from rest in its first rows.
        first = is_input and (one.start == 0 or runs[one.start - 1] != runs[one.start])
        return bool(brief and not (first and abs(values[one.start]) < abs(values[one.end % len(values)])))

    groups = [
        group for found in (outlying + beyond, within) for group in _by_height(filter(may_be_spike, found))
    ]
    groups = [group for group in groups if covered(group, len(values)).mean() <= _RARE]
    groups.sort(key=lambda group: abs(group[0].height))
    ordinary = ~covered([one for group in groups for one in group], len(values))
    if groups and not (ordinary.any() and np.ptp(values[ordinary])):  # Pulses are all that the signal does.
        ordinary |= covered(groups.pop(0), len(values))
    if not groups:
        return []
    low, high = values[ordinary].min(), values[ordinary].max()
    # Short steps of a test widen the range a little, and many spikes a lot.
    near = bulk[np.abs(bulk - bulk.clip(low, high)) < high - low]
    low, high = near.min(initial=low), near.max(initial=high)
    leap = steps[ordinary[1:] & ordinary[:-1] & (np.diff(runs) == 0)].max(initial=0)
    # A coarse sensor flickers by one count.
    margin = max(0.25 * (high - low), 0 if is_input else 1.5 * steps[steps > 0].min())

    def unusual_part(one: Excursion) -> Excursion | None:
        own = values[one.start : one.end]
        drop_out = (own == 0) & (max(low, -high) > usual)
        outside = one.start + np.flatnonzero((own < low - margin) | (own > high + margin) | drop_out)
        if len(outside):
            return Excursion(outside[0], outside[-1] + 1, one.height)
        inner = one.start > 0 and one.end < len(values)
        return one if inner and steps[[one.start - 1, one.end - 1]].min() > 1.5 * leap else None

    return [parts for group in groups if (parts := list(filter(None, map(unusual_part, group))))]


def covered(excursions: list[Excursion], samples: int) -> Mask:
    mask = np.zeros(samples, bool)
    for one in excursions:
        mask[one.start : one.end] = True
    return mask


def _beyond_the_bulk(beyond: Array, width: float) -> list[Excursion]:
    """Stretches far outside the usual values, with usual ones on either side, however fast those move."""
    widths = np.abs(beyond) / (width or np.inf)
    starts, ends = stretches(widths > _ACROSS)
    beside = np.pad(widths, 1)
    sudden = (ends - starts <= LONGEST) & (np.maximum(beside[starts], beside[ends + 1]) < _ACROSS / 4)
    return [
        Excursion(start, end, max(beyond[start:end], key=abs))
        for start, end in zip(starts[sudden], ends[sudden], strict=True)
    ]


def _leaps_and_returns(values: Array, usual: float) -> list[tuple[int, int, float]]:
    """Start, end and height of each stretch that lies a leap away from the samples before and after it.

    A step does not return. An overshoot returns by less than it came, and an oscillation moves as fast
    beside the stretch as into it.
    """
    pad = LONGEST + _BESIDE + 1
    x = np.pad(values, pad, mode="median", stat_length=7)
    steps = np.abs(np.diff(x, prepend=x[0]))
    leaps = steps > _LEAP * usual
    starts = np.flatnonzero(leaps[: pad + len(values)])
    beside = np.arange(1, _BESIDE + 1)
    before, pace_before = x[starts - 1], np.median(steps[starts[:, None] - beside], axis=1)
    ends, heights = np.zeros(len(starts), int), np.zeros(len(starts))
    for length in range(1, LONGEST + 1):
        which = np.flatnonzero(leaps[starts + length] & (starts + length <= pad + len(values)))
        start, end = starts[which], starts[which] + length
        inside = x[start[:, None] + np.arange(length)]
        low, high = np.sort([before[which], x[end]], axis=0)
        beyond = inside - inside.clip(low[:, None], high[:, None])
        pace = np.maximum(pace_before[which], np.median(steps[end[:, None] + beside], axis=1))
        far = np.abs(beyond).min(axis=1) > np.maximum(_LEAP * np.maximum(usual, pace), high - low)
        ends[which[far]] = end[far]
        heights[which[far]] = beyond[np.arange(len(which)), np.abs(beyond).argmax(axis=1)][far]

    found, free = [], 0
    for start, end, height in zip(starts[ends > 0], ends[ends > 0], heights[ends > 0], strict=True):
        if start > free:  # The return from one excursion does not begin the next.
            found.append((int(start - pad), int(end - pad), float(height)))
            free = end
    return found


def _by_height(excursions: Iterable[Excursion]) -> list[list[Excursion]]:
    """Those of one sign that are within a factor of three of their group's lowest."""
    groups: list[list[Excursion]] = []
    latest: dict[bool, list[Excursion]] = {}
    for one in sorted(excursions, key=lambda one: abs(one.height)):
        upwards = one.height > 0
        if upwards not in latest or one.height / latest[upwards][0].height > 3:
            latest[upwards] = []
            groups.append(latest[upwards])
        latest[upwards].append(one)
    return groups
