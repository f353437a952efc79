"""What the checker establishes about one block of a model, in a form that composes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.schema import Schema
from steadyplant.stability.intervals import Box
from steadyplant.stability.rounding import FLOOR, LARGEST, SLACK, Unproved

Claim = Literal["iss", "delta_iss"]


class Condition(Schema):
    """A sufficient condition that was tried."""

    name: str
    part: str = ""
    """The layer or subsystem that it was tried on."""
    claim: Claim
    holds: bool
    margin: float | None
    """1 minus the quantity that must stay below 1. Null where there is none to give."""

    @classmethod
    def below_one(cls, name: str, claim: Claim, quantity: float) -> "Condition":
        margin = float(1 - quantity) if np.isfinite(quantity) else None
        return cls(name=name, claim=claim, holds=margin is not None and margin > 10 * SLACK, margin=margin)


@dataclass(frozen=True)
class Response:
    """How far two runs can differ at step k, for a rate r <= 1. With X = max |dx[0]| and
    U_j = max over t <= k of r^-t |du_j[t]|:

        |dy[k]|      <= r^k (start X + gain @ U)
        max |dx[k]|  <= r^k (state_start X + state_gain @ U)

    At r = 1 the gains are peak-to-peak. At r < 1 with equal inputs, `state_start` is the overshoot.
    """

    start: Array
    gain: Array
    state_start: float
    state_gain: Array

    def __post_init__(self) -> None:
        # Each figure is a sum of products, any of which may have underflowed.
        for name, figure in list(vars(self).items()):
            object.__setattr__(self, name, figure + FLOOR)


@dataclass(frozen=True)
class Proof:
    states: Box
    """The state never leaves it while the inputs stay in their box. Every claim is for starts in it."""
    outputs: Box
    response: Callable[[float], Response] | None
    """From a rate to its bounds, or raises Unproved. None if incremental stability is not shown."""
    conditions: tuple[Condition, ...] = ()
    basis: tuple[str, ...] = ()
    """The names of the conditions that `response` rests on."""
    any_input: bool = False
    """Whether it all holds outside the box of inputs too."""
    iss: bool = False
    """Whether a condition for ISS alone holds. Incremental ISS implies it anyway."""

    @classmethod
    def unrestricted(
        cls, states: int, outputs: int, condition: Condition, response: Callable[[float], Response] | None
    ) -> "Proof":
        """For every state and input, if the condition holds."""
        everything = Box.around_zero(states), Box.around_zero(outputs)
        return cls(*everything, response if condition.holds else None, (condition,), (condition.name,), True)

    def named(self, part: str) -> "Proof":
        conditions = (
            c.model_copy(update={"part": f"{part}, {c.part}" if c.part else part}) for c in self.conditions
        )
        return replace(self, conditions=tuple(conditions))


def witnessed(witness: Weights, name: str, *shape: int) -> Array:
    """An entry of a witness, which comes from outside and may be anything."""
    if name not in witness or witness[name].shape != shape or not (np.abs(witness[name]) <= LARGEST).all():
        raise Unproved
    return witness[name]
