"""The checker of a linear model."""

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.linear.equations import Linear
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof
from steadyplant.stability.quadratic import LinearBlock


def block(ports: Ports, w: Weights) -> LinearBlock:
    return LinearBlock(
        w["A"], w["B"], w["C"], w["D"] if ports.feedthrough else np.zeros((ports.ny, ports.nu))
    )


def check(_: Linear, ports: Ports, weights: Weights, witness: Weights, __: Box) -> Proof:
    return block(ports, weights).check(part_of(witness, "lyapunov"))
