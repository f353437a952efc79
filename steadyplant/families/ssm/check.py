"""The checker of a structured state-space model. It does not assume that A is in modal form."""

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.ssm.equations import Ssm
from steadyplant.stability.composition import cascade, static
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof
from steadyplant.stability.quadratic import LinearBlock


def block(w: Weights) -> LinearBlock:
    """From v to (W1 s, S s). Taking W1 and S into the linear block lets their terms cancel."""
    A, B, readout = w["A"], w["B"], np.vstack([w["W1"], w["S"]])
    if readout.shape[1] == len(A):
        return LinearBlock(A, B, readout, np.zeros((len(readout), B.shape[1])))
    return LinearBlock(A, B, readout[:, : len(A)], readout[:, len(A) :], advanced=True)


def check(ssm: Ssm, _: Ports, weights: Weights, witness: Weights, __: Box) -> Proof:
    proofs = []
    for index in range(ssm.size("layers")):
        w = part_of(weights, f"layers.{index}")
        proofs.append(block(w).check(part_of(witness, f"layers.{index}")).named(f"layer {index + 1}"))
        proofs.append(static(np.hstack([np.abs(w["W2"]), np.eye(len(w["W2"]))])))
    return cascade(*proofs)
