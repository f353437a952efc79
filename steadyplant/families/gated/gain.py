"""The gain that the checker will find for a stack, in a form that training can differentiate."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyplant.engine import Tensor
from steadyplant.families.family import part_of
from steadyplant.families.gated.bounds import LayerBounds, Span
from steadyplant.families.gated.equations import Gated
from steadyplant.stability.intervals import Box

GAIN_ROUNDS = 3
"""Of tightening the box of states. Whatever slack is left, a loop multiplies."""
_TERMS = 6


@dataclass(frozen=True)
class LayerGain:
    """Once the start is forgotten, a layer's outputs differ by at most g, where g = K g + B |du|."""

    K: Callable[[Tensor], Tensor]
    B: Callable[[Tensor], Tensor]
    outputs: Span


def stack_gain(
    layer_gain: Callable[[Any, LayerBounds], LayerGain],
    architecture: Gated,
    weights: dict[str, Tensor],
    inputs: Box,
    moved: Tensor,
) -> Tensor:
    """About gain @ moved: the first terms of the series of K^t B, and a geometric tail."""
    span = Span(inputs.low, inputs.high)
    for index in range(len(architecture.size("units"))):
        bounds = LayerBounds(part_of(weights, f"layers.{index}"), architecture.gates, span)
        layer = layer_gain(architecture, bounds)
        moved = term = layer.B(moved)
        for _ in range(_TERMS):
            before, term = term, layer.K(term)
            moved = moved + term
        ratio = np.minimum(term.sum() / (before.sum() + 1e-30), 0.99)
        moved, span = moved + term * (ratio / (1 - ratio)), layer.outputs
    return abs(weights["C"]) @ moved
