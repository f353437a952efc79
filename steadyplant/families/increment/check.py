"""The checker of an increment model: the Lur'e block of an NNARX model with one lag."""

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.increment.equations import Increment
from steadyplant.families.nnarx.check import block as nnarx_block
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof
from steadyplant.stability.quadratic import LureBlock


def block(increment: Increment, ny: int, w: Weights) -> LureBlock:
    """I + Ay is rounded once, which the check's allowance for its own rounding covers."""
    return nnarx_block(increment.as_nnarx(), ny, w | {"Ay": np.eye(ny) + w["Ay"]})


def check(increment: Increment, ports: Ports, weights: Weights, witness: Weights, _: Box) -> Proof:
    return block(increment, ports.ny, weights).check(part_of(witness, "lmi"))
