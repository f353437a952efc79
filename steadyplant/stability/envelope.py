"""The envelope: bounds from the absolute impulse response of a sector system, with no solver.

With H from (e, u) to (v, y), and |de| <= |dv|, induction on time and on the neurons' order gives

    |dv| <= |Hve| * |dv| + |Hvu| * |du|,      |dy| <= |Hye| * |dv| + |Hyu| * |du|      (* is convolution)

so |dy| <= h * |du| for the h that solves these as equations. It is finite if the loop through |Hve| closes.
"""

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.stability.impulses import Impulses
from steadyplant.stability.influence import Influence
from steadyplant.stability.intervals import Box
from steadyplant.stability.rounding import FLOOR, down, resolvent, up

_BINS = 160


def through_neurons(G: Array, q: int) -> Array:
    """What the neurons add to the gains G[q:, q:], for G >= 0 from (e, u) to (v, y). May raise Unproved."""
    return up(G[q:, :q] @ resolvent(G[:q, :q], G[:q, q:])) + FLOOR


def envelope(H: Impulses, q: int) -> Influence:
    """Raises Unproved unless the loop through the q neurons closes."""
    G, linear = H.peak_gain, H[np.s_[q:, q:]]
    added = through_neurons(G, q)
    width, early = _early_part(np.abs(H.steps), q)
    direct = linear.tails

    def tail(ages: Indices | int) -> Array:
        return up(_at(direct, ages) + added - _at(early, -(-ages // width)))

    l2_gain = up(linear.l2_gain + added)
    return Influence(tail, l2_gain, Box(-l2_gain, l2_gain))


def _at(table: Array, rows: Indices | int) -> Array:
    """Each entry from its own row, or from the last."""
    rows = np.broadcast_to(np.clip(rows, 0, len(table) - 1), table.shape[1:])
    return np.take_along_axis(table, rows[None], axis=0)[0]


def _early_part(size: Array, q: int) -> tuple[int, Array]:
    """The width of a bin of time; and for each b, at most what the neurons add to h before bin b.

    Each lag is rounded up to whole bins, so nothing is counted as earlier than it is. Every term is
    positive, so leaving any out only lowers the sum.
    """
    if not q:
        return 1, np.zeros((1, *size.shape[1:]))
    left = np.cumsum(size[::-1], axis=0)[::-1]
    length = int((left > 1e-3 * left[0] + FLOOR).any(axis=(1, 2)).sum())
    width = max(-(-2 * length // _BINS), 1)
    bins, starts = np.zeros((_BINS, *size.shape[1:])), np.r_[0, 1 : len(size) : width][:_BINS]
    bins[: len(starts)] = np.add.reduceat(size[: 1 + (_BINS - 1) * width], starts)
    at_once, power = np.eye(q), bins[0, :q, :q]
    for _ in range(q.bit_length()):
        at_once, power = at_once + power @ at_once, power @ power
    by_lag = np.hstack(list(bins[:, :, :q]))
    dv, added = np.zeros((_BINS * q, size.shape[2] - q)), [np.zeros(size[0, q:, q:].shape)]
    for b in range(_BINS):
        now = (_BINS - 1 - b) * q  # dv is filled from its end, so that the newest comes first
        dv[now : now + q] = at_once @ (bins[b, :q, q:] + by_lag[:q, q : (b + 1) * q] @ dv[now + q :])
        added.append(by_lag[q:, : (b + 1) * q] @ dv[now:])
    return width, down(0.999999 * np.cumsum(added, axis=0))
