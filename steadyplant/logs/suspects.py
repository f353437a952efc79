"""Numbers that are probably no measurements: sentinels, stuck sensors, lost decimal marks."""

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask

_SENTINELS = {
    -99.0,
    -99.9,
    -99.99,
    -200.0,
    -32768.0,
    -32767.0,
    32767.0,
    65535.0,
    2.0**31 - 1,
    -(2.0**31),
    2.0**32 - 1,
} | {
    sign * value
    for sign in (-1, 1)
    for value in (999.0, 999.9, 999.99, 999.25, 7777.0, 8888.0, 9999.0, 9999.9, 9999.99, 99999.0, 999999.0)
}
_STUCK_ROWS = 30
_BEFORE = 12


def stretches(mask: Mask) -> tuple[Indices, Indices]:
    """The first row of each stretch of true values, and the row after its last."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def is_noisy(values: Array) -> bool:
    """White noise changes direction at two rows in three; a simulated response only when its input does."""
    signs = np.sign(np.diff(values))
    return len(signs) > 4 and bool(np.mean(signs[1:] * signs[:-1] < 0) > 0.33)


def find_sentinels(values: Array, low: float, high: float) -> list[float]:
    """Customary codes such as -9999 that lie far beyond the other values, whose ends are given."""
    codes: list[float] = []
    rest = values
    while len(rest) and (ends := sorted(_SENTINELS & {low, high})):
        codes += ends
        rest = rest[np.isfinite(rest) & ~np.isin(rest, ends)]
        low, high = (rest.min(), rest.max()) if len(rest) else (low, high)
    if not codes or not len(rest):
        return []
    varied = len(np.unique(rest[:10_000])) >= 10
    gaps = {code: max(low - code, code - high) for code in codes if varied or abs(code) >= 9999}
    return [code for code, gap in gaps.items() if gap > (0.05 if code < 0 <= low else 1) * (high - low)]


def find_stuck(values: Array) -> Mask:
    """The rows where a sensor that was moving repeats one value, to the last digit, for a long time.

    A plant that comes to rest slows down first, a coarse sensor repeats itself all along, and a
    saturated one sits at the end of its range. None of them is stuck.
    """
    stuck = np.zeros(len(values), bool)
    probes = values[:: _STUCK_ROWS // 3]
    if not np.any((probes[2:] == probes[1:-1]) & (probes[2:] == probes[:-2])):
        return stuck
    rows = np.flatnonzero(np.isfinite(values))
    x = values[rows]
    steps = np.abs(np.diff(x))
    starts, ends = stretches(steps == 0)
    long = (
        (ends - starts >= _STUCK_ROWS) & (starts >= _BEFORE) & (x[starts] > x.min()) & (x[starts] < x.max())
    )
    if not long.any() or not steps.any():
        return stuck
    usual = np.median(steps[steps > 0])
    for start, end in zip(starts[long], ends[long], strict=True):
        before = steps[start - _BEFORE : start]
        moving = np.mean(before > 0) > 0.8 and np.median(before[-6:]) > 0.1 * usual
        noisy = is_noisy(x[max(0, start - 2 * _BEFORE) : start + 1])
        catches_up = end + 3 < len(steps) and 0 < steps[end + 1 : end + 4].min() < steps[end] / 10
        # It had neither slowed down, nor leapt there as at the start of a run.
        catches_up &= 0.3 * np.median(before) < steps[start - 1] < 10 * np.median(before)
        habitual = np.mean(x[max(0, start - 200) : start] == x[start]) > 0.2
        stuck[rows[start + 1 : end + 1]] = moving and (noisy or catches_up) and not habitual
    return stuck


def find_decimal_slip(values: Array) -> int | None:
    """The first row of a steady signal that leaps by a power of ten and back: 10.07 logged as 100.7."""
    rows = np.flatnonzero(values[:5000] > 0)
    leaps = np.diff(np.log10(values[rows]))
    slips = (np.abs(leaps) > 0.9) & (np.abs(leaps - np.rint(leaps)) < 0.01)
    steady = np.abs(leaps[~slips]) < 0.02
    if (
        np.any(leaps[slips] > 0)
        and np.any(leaps[slips] < 0)
        and np.sum(leaps[~slips] != 0) > 10
        and steady.mean() > 0.95
    ):
        return int(rows[np.argmax(slips) + 1])
    return None
