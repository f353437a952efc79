"""Ranges of gates in plain arithmetic, for training to differentiate and for the witness search.

The checker has its own, rounded outward, and shares no code with these.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.engine import Tensor, relu, sigmoid
from steadyplant.families.family import Ports, as_part, part_of
from steadyplant.families.gated.equations import Gated
from steadyplant.stability.intervals import Box

WIDENING = 1e-7
"""Added to each side of a box of states, so that it stays invariant under the checker's rounding."""
SEARCH_ROUNDS = 40


@dataclass(frozen=True)
class Span:
    low: Tensor
    high: Tensor

    @property
    def magnitude(self) -> Tensor:
        return np.maximum(-self.low, self.high)

    @property
    def distance(self) -> Tensor:
        """From zero."""
        return relu(np.maximum(self.low, -self.high))

    def __add__(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    def shifted(self, offset: Tensor) -> "Span":
        return Span(self.low + offset, self.high + offset)

    def through(self, rising: Callable[[Tensor], Tensor]) -> "Span":
        return Span(rising(self.low), rising(self.high))

    def scaled(self, factor: "Span") -> "Span":
        """Times a factor that is never negative."""
        return Span(
            np.minimum(self.low * factor.low, self.low * factor.high),
            np.maximum(self.high * factor.low, self.high * factor.high),
        )

    def with_zero(self, limit: float) -> "Span":
        """The hull with 0, a little wider, inside [-limit, limit]."""
        return Span(
            -np.minimum(relu(-self.low) + WIDENING, limit), np.minimum(relu(self.high) + WIDENING, limit)
        )

    def sigmoid_slope(self) -> Tensor:
        gate = sigmoid(-self.distance)
        return gate - gate * gate

    def tanh_slope(self) -> Tensor:
        return 4 * Span(2 * self.low, 2 * self.high).sigmoid_slope()


class LayerBounds:
    """One layer's weights, with what does not change while its box of states is tightened."""

    def __init__(self, w: dict[str, Tensor], gates: str, inputs: Span) -> None:
        self.w = w
        self.size = {name: abs(w[name]) for gate in gates for name in (f"W{gate}", f"U{gate}")}
        self.driven = {gate: self.image(f"W{gate}", inputs).shifted(w[f"b{gate}"]) for gate in gates}
        ones = np.ones(len(w[f"b{gates[0]}"]))
        self.unit_box = Span(-ones, ones)

    def image(self, name: str, span: Span) -> Span:
        middle = self.w[name] @ (0.5 * (span.high + span.low))
        radius = self.size[name] @ (0.5 * (span.high - span.low))
        return Span(middle - radius, middle + radius)

    def argument(self, gate: str, h: Span) -> Span:
        return self.driven[gate] + self.image(f"U{gate}", h)

    def reach(self, gate: str) -> Tensor:
        """The paper's bound on a gate's argument, one number for all units."""
        return self.argument(gate, self.unit_box).magnitude.max(0)


def stack_witness(
    layer_witness: Callable[[Any, Weights, Span], tuple[Weights, Span]],
    architecture: Gated,
    _: Ports,
    weights: Weights,
    inputs: Box,
) -> Weights:
    witness: Weights = {}
    span = Span(inputs.low, inputs.high)
    for index in range(len(architecture.size("units"))):
        found, span = layer_witness(architecture, part_of(weights, f"layers.{index}"), span)
        witness |= as_part(found, f"layers.{index}")
    return witness
