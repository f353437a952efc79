"""Output constraints that hold by construction: a last static map, after any family's equations.

It leaves outputs that already obey them as they are. Whatever order they are listed in, it first puts
outputs in order, then mends the sums, then clips, and each stage keeps what the earlier ones gave.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from steadyplant.base.arrays import Array
from steadyplant.base.names import listing, match_names
from steadyplant.base.schema import Schema
from steadyplant.engine import Tensor, concatenate
from steadyplant.stability.composition import cascade, static
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof
from steadyplant.stability.rounding import SLACK

Level = Annotated[float, Field(gt=-1e30, lt=1e30)]


class _Constraint(Schema):
    outputs: list[str] = Field(min_length=1, max_length=64)


class Bounded(_Constraint):
    """low <= y <= high."""

    kind: Literal["bounded"] = "bounded"
    low: Level | None = None
    high: Level | None = None

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        ends = [end for end in (self.low, self.high) if end is not None]
        if not ends or ends != sorted(set(ends)):
            raise ValueError("give low, high, or both with low below high")
        return self


class Positive(_Constraint):
    """y >= 0."""

    kind: Literal["positive"] = "positive"


class Ordered(_Constraint):
    """y[0] <= y[1] <= ..."""

    kind: Literal["ordered"] = "ordered"
    outputs: list[str] = Field(min_length=2, max_length=64)


class FixedSum(_Constraint):
    """sum(y) = total."""

    kind: Literal["sum"] = "sum"
    outputs: list[str] = Field(min_length=2, max_length=64)
    total: Level


Constraint = Annotated[Bounded | Positive | Ordered | FixedSum, Field(discriminator="kind")]


@dataclass(frozen=True)
class _Stage:
    """A map of some of the outputs, in the plant's units."""

    places: list[int]

    def apply(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def gain(self) -> Array:
        """|d apply(y)| <= gain @ |dy|."""
        raise NotImplementedError

    def image(self, y: Box) -> Box:
        """Where `apply` takes the box."""
        raise NotImplementedError


class _Ordering(_Stage):
    """Each becomes the mean of the largest up to it and the smallest from it on."""

    def apply(self, y: Tensor) -> Tensor:
        largest, smallest = [y[:1]], [y[-1:]]
        for i in range(1, len(y)):
            largest.append(np.maximum(largest[-1], y[i : i + 1]))
            smallest.insert(0, np.minimum(smallest[0], y[-i - 1 : -i]))
        return 0.5 * (concatenate(largest) + concatenate(smallest))

    def gain(self) -> Array:
        return 0.5 * (1 + np.eye(len(self.places)))

    def image(self, y: Box) -> Box:
        return Box.outward(self.apply(y.low), self.apply(y.high))


@dataclass(frozen=True)
class _Sharing(_Stage):
    """The nearest point with this total and no entry below its floor: max(y - excess, floor).

    The excess is the largest that any set of entries would have to share, were the others at their
    floors. Of the sets of each size, that of the entries furthest above their floors decides.
    """

    total: float
    floors: Array

    def apply(self, y: Tensor) -> Tensor:
        held, shifted = np.isfinite(self.floors), y - self._excess(y)
        return _replaced(shifted, np.flatnonzero(held), np.maximum(shifted[held], self.floors[held]))

    def _excess(self, y: Tensor) -> Tensor:
        """It rises with every entry."""
        held = np.isfinite(self.floors)
        free = int((~held).sum())
        above = y - np.where(held, self.floors, 0.0)
        sums = concatenate([np.array([self.floors[held].sum() - self.total]), above[~held]]).sum()[None]
        for i in np.flatnonzero(held):
            with_it = sums + above[i : i + 1]
            sums = concatenate([sums[:1], np.maximum(concatenate([sums[1:], with_it[-1:]]), with_it)])
        sizes = free + np.arange(len(sums))
        return (sums[sizes > 0] / sizes[sizes > 0]).max()

    def gain(self) -> Array:
        """The m entries that are above their floors move as I - 1/m does, and m may be as few as 2."""
        n = len(self.places)
        return np.where(np.eye(n), 1 - 1 / n, 0.5 if np.isfinite(self.floors).any() else 1 / n)

    def image(self, y: Box) -> Box:
        n = len(self.places)
        if not np.isfinite(self.floors).any():
            return (np.eye(n) - 1 / n) @ y + np.full(n, self.total / n)
        terms = y.magnitude.sum() + abs(self.total) + np.abs(self.floors[np.isfinite(self.floors)]).sum()
        shifted = Box.outward(y.low - self._excess(y.high), y.high - self._excess(y.low), SLACK * terms)
        ceilings = ((np.eye(n) - 1) @ Box(self.floors, self.floors) + np.full(n, self.total)).high
        return Box(*np.clip([shifted.low, shifted.high], self.floors, ceilings))


@dataclass(frozen=True)
class _Clipping(_Stage):
    """To the ends, from below if `side` is np.maximum and from above if it is np.minimum."""

    side: np.ufunc
    ends: Array

    def apply(self, y: Tensor) -> Tensor:
        return self.side(y, self.ends)

    def gain(self) -> Array:
        return np.eye(len(self.places))

    def image(self, y: Box) -> Box:
        return Box(self.apply(y.low), self.apply(y.high))


def _replaced(y: Tensor, places: Sequence[int] | Array, entries: Tensor) -> Tensor:
    order = np.arange(len(y))
    order[places] = len(y) + np.arange(len(places))
    return concatenate([y, entries])[order]


def limits(constraints: Sequence[Constraint], outputs: Sequence[str]) -> Box:
    """The bounds of each output, with those that an order passes on to its neighbours."""
    low, high = np.full(len(outputs), -np.inf), np.full(len(outputs), np.inf)
    for constraint in constraints:
        places = _places(constraint, outputs)
        floor = 0.0 if isinstance(constraint, Positive) else getattr(constraint, "low", None)
        if floor is not None:
            low[places] = np.maximum(low[places], floor)
        if isinstance(constraint, Bounded) and constraint.high is not None:
            high[places] = np.minimum(high[places], constraint.high)
    for places in (_places(c, outputs) for c in constraints if isinstance(c, Ordered)):
        low[places] = np.maximum.accumulate(low[places])
        high[places[::-1]] = np.minimum.accumulate(high[places[::-1]])
    return Box(low, high)


def _places(constraint: Constraint, outputs: Sequence[str]) -> list[int]:
    return [outputs.index(name) for name in constraint.outputs]


def _stages(constraints: Sequence[Constraint], outputs: Sequence[str]) -> list[_Stage]:
    box = limits(constraints, outputs)
    stages: list[_Stage] = [_Ordering(_places(c, outputs)) for c in constraints if isinstance(c, Ordered)]
    for constraint in constraints:
        if isinstance(constraint, FixedSum):
            places = _places(constraint, outputs)
            stages.append(_Sharing(places, constraint.total, box.low[places]))
    for side, ends in ((np.maximum, box.low), (np.minimum, box.high)):
        if places := np.flatnonzero(np.isfinite(ends)).tolist():
            stages.append(_Clipping(places, side, ends[places]))
    return stages


def check_compatible(constraints: Sequence[Constraint]) -> None:
    """Raises ValueError unless the constraints can all be kept by construction."""
    orders = [c for c in constraints if isinstance(c, Ordered)]
    sums = [c for c in constraints if isinstance(c, FixedSum)]
    for kind, alike in (("order", orders), ("sum", sums)):
        names = [name for constraint in alike for name in constraint.outputs]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(
                f"{repeated!r} is named twice in a constraint of kind {kind}, or is in two of them; "
                "keep one and state the other under inequalities"
            )
    outputs = list(dict.fromkeys(name for constraint in constraints for name in constraint.outputs))
    box = limits(constraints, outputs)
    if (crossed := box.low > box.high).any():
        raise ValueError(f"the constraints leave {outputs[crossed.argmax()]!r} no value; widen its bounds")
    for constraint in sums:
        _check_sum(constraint, orders, box[_places(constraint, outputs)])


def _check_sum(constraint: FixedSum, orders: Sequence[Ordered], box: Box) -> None:
    names = constraint.outputs
    for order in orders:
        if 0 < len(set(order.outputs) & set(names)) < len(order.outputs):
            raise ValueError(
                f"only some of the ordered outputs {listing(order.outputs)} are in a sum, which could "
                "undo the order; state the order under inequalities"
            )
    if box.low.sum() >= constraint.total:
        raise ValueError(f"the lower bounds of {listing(names)} leave no room below their total")
    for i, name in enumerate(names):
        if box.high[i] < constraint.total - np.delete(box.low, i).sum() - 1e-15 * abs(constraint.total):
            raise ValueError(
                f"{name!r} is in a sum, which keeps lower bounds and the upper bounds that follow from "
                "them, but no other; state its upper bound under inequalities"
            )


def matched(constraints: Sequence[Constraint], outputs: Sequence[str]) -> list[Constraint]:
    return [c.model_copy(update={"outputs": match_names(c.outputs, outputs, "output")}) for c in constraints]


def constrain(y: Tensor, constraints: Sequence[Constraint], outputs: list[str]) -> Tensor:
    """All outputs, in the plant's units, once the constraints are applied."""
    for stage in _stages(constraints, outputs):
        y = _replaced(y, stage.places, stage.apply(y[stage.places]))
    return y


def in_plant_units(
    proof: Proof, constraints: Sequence[Constraint], outputs: list[str], offset: Array, scale: Array
) -> Proof:
    """The proof of a model with normalised outputs, carried through scaling and the constraints."""
    gain, box = np.diag(scale), proof.outputs * Box(scale, scale) + offset
    for stage in _stages(constraints, outputs):
        gain[stage.places] = stage.gain() @ gain[stage.places]
        image = stage.image(box[stage.places])
        box.low[stage.places], box.high[stage.places] = image.low, image.high
    return cascade(proof, static(gain, box))
