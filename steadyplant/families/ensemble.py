"""The mean of several models of one shape, as one wider model of the same family.

The members stand side by side: they read the same inputs, share no state, and their outputs are averaged.
"""

from collections.abc import Sequence

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights


class Shared(int):
    """The size of a group of signals that all members have in common: the inputs, or the outputs."""


Groups = Sequence[int]
"""The sizes of the groups of signals along one axis of a weight. Each grows, unless it is shared."""


def _places(groups: Groups, members: int) -> Indices:
    """(members, signals): where each member's signals lie among those of the wider model."""
    parts, start = [], 0
    for size in groups:
        stride = 0 if isinstance(size, Shared) else size
        parts.append(start + stride * np.arange(members)[:, None] + np.arange(size))
        start += size + stride * (members - 1)
    return np.hstack(parts)


def _merged(weights: Sequence[Array], axes: Sequence[Groups]) -> Array:
    places = [_places(groups, len(weights)) for groups in axes]
    wide = np.zeros([axis.max() + 1 for axis in places])
    for weight, *own in zip(weights, *places, strict=True):
        wide[np.ix_(*own)] += weight
    return wide / len(weights) if isinstance(axes[0][0], Shared) else wide


def merge(members: Sequence[Weights], axes: dict[str, Sequence[Groups]]) -> Weights:
    """`axes` has, for each weight, the groups of its rows and, if it is a matrix, of its columns."""
    return {name: _merged([member[name] for member in members], axes[name]) for name in members[0]}
