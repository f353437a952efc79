"""Compiled loops that draw signals, fit them to a class and bound them.

Signals are float32 levels from -1 to 1, of shape (steps, channels). A channel is one input of one scenario.
Its random numbers come from SplitMix64, started at its own key, so a scenario depends only on the seed and
its number: not on threads, batches or NumPy's version.
"""

from typing import Any

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.base.compiled import compiled

_GRID = 33


@compiled
def _bits(key: Any, index: int) -> Any:
    """Random number `index` of the stream that starts at `key`."""
    z = key + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@compiled
def _level(key: Any, index: int) -> Any:
    return np.float32(np.int32(_bits(key, index) >> np.uint64(32))) * np.float32(2.0**-31)


@compiled
def keys(seed: int, stream: int, width: int, scenarios: Indices) -> Indices:
    """(width, scenarios)."""
    root = _bits(_bits(np.uint64(seed), 0), stream)
    found = np.empty((width, len(scenarios)), np.uint64)
    for j in range(width):
        for i, scenario in enumerate(scenarios):
            found[j, i] = _bits(_bits(root, scenario), j)
    return found


@compiled
def noise(keys: Indices, steps: int) -> Array:
    levels = np.empty((steps, len(keys)), np.float32)
    for k in range(steps):
        for c in range(len(keys)):
            levels[k, c] = _level(keys[c], k)
    return levels


@compiled
def held(keys: Indices, steps: int, shortest: int, longest: int) -> Array:
    """Uniform levels, each held for a uniform number of samples from `shortest` to `longest`."""
    levels = np.full((steps, len(keys)), np.float32(np.inf))
    for c, key in enumerate(keys):
        k = 0
        while k < steps:
            levels[k, c] = _level(key, 2 * k)
            k += shortest + int(np.int64(_bits(key, 2 * k + 1) % np.uint64(longest - shortest + 1)))
    # Filling in row by row takes vector instructions, which filling each hold at once could not.
    for k in range(1, steps):
        before, row = levels[k - 1], levels[k]
        for c in range(len(keys)):
            level, last = row[c], before[c]
            row[c] = last if level > 1 else level
    return levels


@compiled
def limit_rate(levels: Array, rates: Array) -> None:
    """Makes each channel follow its own levels by at most its rate a sample."""
    for k in range(1, len(levels)):
        before, row = levels[k - 1], levels[k]
        for c in range(len(rates)):
            row[c] = min(max(row[c], before[c] - rates[c]), before[c] + rates[c])


@compiled
def nearest_held(target: Array, holds: Indices) -> Array:
    """The steps nearest to the target in least squares, with holds from this rising list.

    Dynamic programming from the end: gain[k] is the most by which steps that begin at k lower the squared
    distance, against zeros. A hold of n samples whose targets sum to s lowers it by v (2 s - n v) at its
    best level v = clip(s / n). The horizon may cut the last hold short.
    """
    steps, channels = target.shape
    sums, gain = np.zeros((steps + 1, channels)), np.zeros((steps + 1, channels))
    ends = np.empty((steps, channels), np.int64)
    for k in range(steps - 1, -1, -1):
        rest, best, chosen = sums[k], gain[k], ends[k]
        for c in range(channels):
            rest[c], best[c], chosen[c] = sums[k + 1, c] + target[k, c], -np.inf, steps
        for hold in holds:
            end = min(k + hold, steps)
            n, share, beyond, later = end - k, 1 / (end - k), sums[end], gain[end]
            for c in range(channels):
                s = rest[c] - beyond[c]
                v = min(max(s * share, -1.0), 1.0)
                total, so_far, old_end = v * (2 * s - n * v) + later[c], best[c], chosen[c]
                best[c] = total if total > so_far else so_far
                chosen[c] = end if total > so_far else old_end
    levels = np.empty((steps, channels), np.float32)
    for c in range(channels):
        k = 0
        while k < steps:
            end = ends[k, c]
            levels[k:end, c] = min(max((sums[k, c] - sums[end, c]) / (end - k), -1.0), 1.0)
            k = end
    return levels


@compiled
def best_levels(target: Array, rates: Array) -> Array:
    """For each sample, the level from which a rate-limited signal can best follow the rest of the target.

    The cost to go is convex in the level, so it is enough to carry its slope back in time, here on a grid.
    Being free to move by the rate pushes the two sides of the slope's zero apart by that much.
    `limit_rate` then turns these levels into the nearest signal, but for the grid's error.
    """
    levels = np.empty(target.shape, np.float32)
    spacing = 2 / (_GRID - 1)
    slope, carried = np.empty(_GRID), np.empty(_GRID)
    for c in range(len(rates)):
        shift = min(rates[c] / spacing, _GRID)
        whole, part = int(shift), shift % 1
        carried[:] = 0.0
        for k in range(len(target) - 1, -1, -1):
            falling = 0
            for i in range(_GRID):
                slope[i] = carried[i] + (i * spacing - 1) - target[k, c]
                falling += slope[i] < 0
            zero = max(falling - 1.0, 0.0)
            if 0 < falling < _GRID:
                zero += slope[falling - 1] / (slope[falling - 1] - slope[falling])
            levels[k, c] = zero * spacing - 1
            for i in range(_GRID):
                if i + shift < zero:
                    carried[i] = (1 - part) * slope[i + whole] + part * slope[i + whole + 1]
                elif i - shift > zero:
                    carried[i] = (1 - part) * slope[i - whole] + part * slope[i - whole - 1]
                else:
                    carried[i] = 0.0
    return levels


@compiled
def bounds(table: Array, stride: int, low: Array, high: Array) -> None:
    """Widens row k of low and high to hold rows k stride to (k + 1) stride of the table, but for NaN."""
    for k in range(len(table)):
        row, least, greatest = table[k], low[k // stride], high[k // stride]
        for c in range(len(row)):
            least[c] = row[c] if row[c] < least[c] else least[c]
            greatest[c] = row[c] if row[c] > greatest[c] else greatest[c]


@compiled
def peaks(table: Array) -> Array:
    """Each column's greatest value, and below it minus its least. NaN where it has any."""
    found = np.full((2, table.shape[1]), -np.inf, table.dtype)
    high, minus_low = found[0], found[1]
    for k in range(len(table)):
        row = table[k]
        for c in range(len(row)):
            x = row[c]
            high[c] = x if (x > high[c]) | (x != x) else high[c]
            minus_low[c] = -x if (-x > minus_low[c]) | (x != x) else minus_low[c]
    return found


def warm_up() -> None:
    """Compiles these kernels, or loads them from numba's cache."""
    one, rates = np.ones(1, np.int64), np.ones(1, np.float32)
    key = keys(0, 0, 1, one).ravel()
    limit_rate(best_levels(noise(key, 1), rates), rates)
    nearest_held(held(key, 1, 1, 1), one)
    for table in (np.zeros((1, 1), np.float32), np.zeros((1, 1))):
        bounds(peaks(table), 2, table, table)
