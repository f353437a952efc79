"""Stretches in which the plant was off while the historian went on logging.

They add variance that any model explains, so they lift a FIT without the model being any better. An
experiment also visits rest, so a stretch counts only if it lies far from a range in which the plant is
really being operated, or if the output falls to it faster than the plant can.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.logs.suspects import is_noisy, stretches

_LEAST_ROWS = 20
_LEAST_RUNNING = 50
"""Rows that show the operating range, where a shutdown fills most of the log."""
_LEAST_MOVES = 6
_LEAST_SWINGS = 4


def find_shutdowns(inputs: Array, outputs: Array, from_rest: Mask) -> Mask:
    """The rows of each shutdown with its run-down and start-up.

    `inputs` and `outputs` are (rows, signals) with NaN where missing. `from_rest` marks the rows at which
    an experiment may start from rest.
    """
    if len(inputs) < 5 * _LEAST_ROWS:
        return np.zeros(len(inputs), bool)
    drives, responses = _filled(inputs), _filled(outputs)
    down = _shutdowns(drives, responses, from_rest, 0.8)
    if not down.any() and len(inputs) > 5 * _LEAST_RUNNING:
        down = _shutdowns(drives, responses, from_rest, 1 - _LEAST_RUNNING / len(inputs))
        down &= down.mean() > 0.5
    if len(stretches(down)[0]) > 5:  # A plant that is off so often and so long is meant to be.
        return down & (down.mean() <= 0.35)
    # Most of a log may be a second load, at which the plant is operated too.
    operated = down.mean() > 0.5 and all(
        any(_swings(x[down]) >= _LEAST_SWINGS for x in signals) for signals in (drives, responses)
    )
    return down & (not operated)


def _shutdowns(drives: list[Array], responses: list[Array], from_rest: Mask, top: float) -> Mask:
    """`top` is a quantile of the signals that lies in their operating range."""
    down = np.zeros(len(from_rest), bool)
    # An input switches off promptly, while an output spends many rows on its way.
    levels = (
        _Levels.of(u * np.sign(np.quantile(u, [top, 1 - top]).sum()), top, on_its_way=0.1) for u in drives
    )
    causes = [
        cause for cause in levels if cause and cause.fallen and cause.distance >= (0.5 if cause.zero else 1.5)
    ]
    for y in responses:
        down |= _drop_outs(y, drives, top)
        for response in _Levels.of(y, top, on_its_way=0.5), _Levels.of(-y, top, on_its_way=0.5):
            if response and response.distance >= 1:
                # Only a stopped flow explains an output that rises, as when cooling is lost.
                clear = [cause for cause in causes if cause.zero or response.fallen]
                alone = [response] if response.fallen and response.distance >= 2 else []
                for cause in [*clear, *alone]:
                    down |= _far_stretches(cause, response, drives)

    starts, ends = stretches(down)
    for start, end in zip(starts, ends, strict=True):
        if from_rest[start] and not any(np.ptp(u[start : start + _LEAST_ROWS]) for u in drives):
            down[start:end] = False
    return down


@dataclass(frozen=True)
class _Levels:
    """A signal split into an operating range and a far level below it."""

    values: Array
    far: Mask
    outside: Mask
    """Below the operating range."""
    width: float
    """Of the operating range."""
    distance: float
    """From the operating range to the far level, in widths."""
    fallen: bool
    """Whether the far level is much nearer to zero than the operating range is."""
    zero: bool
    """Whether the far level is zero, as a flow is when it stops."""

    @classmethod
    def of(cls, x: Array, quantile: float, on_its_way: float) -> "_Levels | None":
        """Values within the share `on_its_way` of the climb from the far level do not count as operation."""
        floor, top = np.quantile(x, [min(0.01, _LEAST_ROWS / len(x)), quantile])
        operating = x[x > floor + on_its_way * (top - floor)]
        if top <= floor or not len(operating):
            return None
        low, high = np.quantile(operating, [0.05, 0.95])
        far = x <= floor + 0.3 * (low - floor)
        level, width = np.median(x[far]), high - low
        if width <= 1e-6 * (top - floor):
            return None
        # Zero means nothing to a signal that passes through it, such as a deviation.
        fallen = bool(abs(level) < 0.7 * low and floor > -0.15 * top)
        zero = bool(abs(level) < 0.05 * abs(top))
        return cls(x, far, x < low - 0.25 * width, width, float((low - level) / width), fallen, zero)


def _filled(signals: Array) -> list[Array]:
    columns = (pl.Series(column, nan_to_null=True).forward_fill().backward_fill() for column in signals.T)
    return [column.to_numpy() for column in columns if column.count()]


def _far_stretches(cause: _Levels, response: _Levels, drives: list[Array]) -> Mask:
    """Where an input and an output both sit at their far levels, from leaving their ranges to being back."""
    off, outside = cause.far & response.far, cause.outside | response.outside
    down = np.zeros(len(off), bool)
    if off.sum() < _LEAST_ROWS or not _is_operated(drives, response.values, ~outside):
        return down
    measured = is_noisy(response.values[~outside]) or is_noisy(cause.values[~outside])
    starts, ends = stretches(outside)
    long = ends - starts >= _LEAST_ROWS
    for start, end in zip(starts[long], ends[long], strict=True):
        core = start + np.flatnonzero(off[start:end])
        if len(core) >= _LEAST_ROWS:
            quiet = cause.zero or np.ptp(np.quantile(cause.values[core], [0.25, 0.75])) <= 0.5 * cause.width
            if cause is response:
                quiet = quiet and _is_unexplained(drives, core, outside)
            # A simulation without noise that comes to rest is a step test.
            down[start:end] = quiet and (measured or is_noisy(response.values[core]))
    return down


def _is_unexplained(drives: list[Array], core: Indices, outside: Mask) -> bool:
    """With no input clearly off: whether the inputs move as usual, or one lies still for unusually long.

    Otherwise the output is just the answer of a strongly nonlinear plant to one of many steps.
    """
    still, as_usual = [], []
    for u in drives:
        running, resting = (np.quantile(x, [0.1, 0.5, 0.9]) for x in (u[~outside], u[core]))
        hold = len(u) / (1 + np.sum(np.abs(np.diff(u)) > 0.05 * np.ptp(running)))
        still.append(np.ptp(resting) < 0.1 * np.ptp(running) and len(core) > 5 * hold)
        as_usual.append(resting[0] <= running[1] <= resting[2])
    return any(still) or all(as_usual)


def _drop_outs(y: Array, drives: list[Array], top: float) -> Mask:
    """Stretches at zero or at the lowest value, entered by a leap that the running plant never makes."""
    down = np.zeros(len(y), bool)
    steps = np.abs(np.diff(y))
    for still in np.abs(y) < 0.03 * np.quantile(np.abs(y), top), y == y.min():
        starts, ends = stretches(still)
        long = ends - starts >= _LEAST_ROWS
        running = steps[~still[1:] & ~still[:-1]]
        if not (
            long.any()
            and np.count_nonzero(running) > 1.25 * (1 - top) * len(y)
            and _is_operated(drives, y, ~still)
        ):
            continue
        fastest = np.quantile(running, 0.999)
        for start, end in zip(starts[long], ends[long], strict=True):
            # Halfway down in one row and the rest in the next is a fast plant, not a leap.
            edge, beside = (start - 1, start - 2) if start else (end - 1, end)
            down[start:end] |= steps[edge] > 2 * max(fastest, steps[beside % len(steps)])
    return down


def _is_operated(drives: list[Array], response: Array, running: Mask) -> bool:
    """Whether the inputs move while the plant runs, and not just by noise: one pulse is an experiment."""
    both = running[1:] & running[:-1]
    if not any(np.count_nonzero(np.diff(u)[both]) >= _LEAST_MOVES for u in drives):
        return False
    return any(_swings(x[running]) >= _LEAST_SWINGS for x in [*drives, response])


def _swings(x: Array) -> int:
    """How often a signal goes from one quartile to the other; 0 if it is only a level with noise."""
    low, high = np.quantile(x, [0.25, 0.75])
    # For white noise the quartiles lie 1.4 median steps apart.
    if high - low <= 1.7 * np.median(np.abs(np.diff(x))):
        return 0
    return int(np.count_nonzero(np.diff(x[(x <= low) | (x >= high)] >= high)))
