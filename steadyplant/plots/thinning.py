"""From any number of points to a few thousand that draw the same picture."""

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.plots.chart import Role, Shape, Trace, View

COLUMNS = 900
"""About the width of a plot in pixels."""
MOST_BREAKS = 200


def thinned(
    name: str,
    role: Role,
    x: Array,
    y: Array,
    view: View,
    shape: Shape = "line",
    breaks: Mask | None = None,
) -> Trace:
    """The lowest and the highest point in each column of pixels, so that no peak is lost.

    x rises and y is finite. The line is broken after each point where `breaks` is true; if there are too many
    breaks to see, at the widest.
    """
    rows = in_view(x, view)
    x, y = x[rows], y[rows]
    cuts = np.flatnonzero(breaks[rows][:-1]) if breaks is not None else np.empty(0, int)
    kept = np.arange(len(x))
    if len(x) > 2 * COLUMNS:
        cuts = np.sort(cuts[np.argsort(x[cuts] - x[cuts + 1], kind="stable")[:MOST_BREAKS]])
        kept = np.unique(np.r_[0, _extremes(x, y), cuts, cuts + 1, len(x) - 1])
    after = np.searchsorted(kept, cuts) + 1
    return Trace(name, role, np.insert(x[kept], after, x[cuts]), np.insert(y[kept], after, np.nan), shape)


def in_view(x: Array, view: View) -> slice:
    """With one more point on either side, so that the line runs to the edge."""
    first, end = np.searchsorted(x, view.start), np.searchsorted(x, view.end, "right")
    return slice(max(int(first) - 1, 0), int(end) + 1)


def _extremes(x: Array, y: Array) -> Indices:
    # The two outer points may lie far out of view, so they do not set the width of a column.
    starts = np.unique(np.r_[0, np.searchsorted(x, np.linspace(x[1], x[-2], COLUMNS - 1))])
    sizes = np.diff(starts, append=len(x))
    found = []
    for extreme in (np.minimum, np.maximum):
        at_extreme = np.flatnonzero(y == extreme.reduceat(y, starts).repeat(sizes))
        found.append(at_extreme[np.searchsorted(at_extreme, starts)])
    return np.concatenate(found)


def shaded(name: str, starts: Array, ends: Array, view: View, extent: tuple[float, float]) -> Trace:
    """Spans of x as boxes of height 1. Each is at least a pixel wide, and those that touch are joined."""
    low, high = max(view.start, extent[0]), min(view.end, extent[1])
    visible = (ends >= low) & (starts <= high)
    starts, pixel = starts[visible], (high - low) / COLUMNS
    ends = np.maximum(ends[visible], starts + pixel)
    apart = np.flatnonzero(starts[1:] > ends[:-1] + pixel)
    starts, ends = np.r_[starts[:1], starts[apart + 1]], np.r_[ends[apart], ends[-1:]]
    corners = np.column_stack([starts, starts, ends, ends]).ravel()
    return Trace(name, "gap", corners, np.tile([0.0, 1, 1, 0], len(starts)), "area")
