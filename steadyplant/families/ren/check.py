"""The checker of a REN. It takes the weights as stored, and relies on nothing in how they were trained."""

from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.ren.equations import Ren
from steadyplant.stability.composition import cascade, delays
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof
from steadyplant.stability.quadratic import LureBlock


def block(w: Weights) -> LureBlock:
    """With the outputs as further states that nothing reads, so that y = C x+."""
    ny, n = w["C2"].shape
    unread = ((0, 0), (0, ny))
    return LureBlock(
        A=np.pad(np.vstack([w["A"], w["C2"]]), unread),
        B1=np.vstack([w["B1"], w["D21"]]),
        B2=np.vstack([w["B2"], w["D22"]]),
        C1=np.pad(w["C1"], unread),
        D11=np.tril(w["D11"], -1),
        D12=w["D12"],
        C=np.eye(n + ny)[n:],
    )


def check(ren: Ren, ports: Ports, weights: Weights, witness: Weights, _: Box) -> Proof:
    loop = replace(block(weights).check(part_of(witness, "lmi")), states=Box.around_zero(ren.size("order")))
    lags = np.full(ports.nu, int(not ports.feedthrough))
    return cascade(delays(np.arange(ports.nu), lags, Box.around_zero(ports.nu)), loop)
