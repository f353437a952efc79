"""What a family offers an observer: its step, corrected by measured outputs."""

from collections.abc import Callable
from dataclasses import dataclass

from steadyplant.base.arrays import Weights
from steadyplant.engine import Value
from steadyplant.families.family import Scope
from steadyplant.stability.proof import Proof

Innovation = Callable[[Value], Value]
"""From predicted outputs to the measured ones minus them, which is zero where nothing was measured."""


@dataclass(frozen=True)
class Gains:
    step: Callable[[Scope, Value, Innovation], Value]
    """Declares the model's states in the model's order, then any of its own, which start at zero.
    Takes normalised inputs, and returns the normalised outputs that it predicted for this row."""
    weights: Weights
    proof: Proof
    """The checker's, for two runs that are fed the same inputs and measurements. If the plant equals
    the model, its true state is one such run, so this bounds the error of the estimate."""
