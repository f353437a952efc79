"""The checker's view of a stack: each layer is checked for the outputs of the one below."""

from collections.abc import Callable
from typing import Any

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.gated.equations import Gated
from steadyplant.stability.composition import cascade, readout
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Condition, Proof
from steadyplant.stability.rounding import Unproved, up


def check_stack(
    check_layer: Callable[[Any, Weights, Weights, Box], Proof],
    states_per_unit: int,
    architecture: Gated,
    _: Ports,
    weights: Weights,
    witness: Weights,
    inputs: Box,
) -> Proof:
    proofs = []
    for index, units in enumerate(architecture.size("units")):
        part = f"layers.{index}"
        try:
            proof = check_layer(architecture, part_of(weights, part), part_of(witness, part), inputs)
        except Unproved:
            no_box = Condition.below_one("invariant box", "iss", np.inf)
            proof = Proof(Box.around_zero(states_per_unit * units), Box.around_zero(units), None, (no_box,))
        proofs.append(proof.named(f"layer {index + 1}"))
        inputs = proof.outputs
    return cascade(*proofs, readout(weights["C"], weights["by"], inputs))


def argument(w: Weights, gate: str, inputs: Box, h: Box) -> Box:
    return w[f"W{gate}"] @ inputs + w[f"U{gate}"] @ h + w[f"b{gate}"]


def reach(w: Weights, gate: str, inputs: Box) -> Box:
    """[-n, n], with n = ||[Wa Ua ba]||_inf once the inputs are scaled to [-1, 1]: the paper's gate bound."""
    n = up(argument(w, gate, inputs, Box.around_zero(len(w[f"b{gate}"]), 1.0)).magnitude.max())
    return Box.around_zero(1, n)
