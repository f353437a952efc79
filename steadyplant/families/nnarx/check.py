"""The checker of an NNARX model: a line of past inputs, then a Lur'e block whose state is Y."""

from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.nnarx.equations import Nnarx
from steadyplant.stability.composition import cascade, delays
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Condition, Proof
from steadyplant.stability.quadratic import LureBlock
from steadyplant.stability.rounding import norm2


def block(nnarx: Nnarx, ny: int, w: Weights) -> LureBlock:
    """From V to y, with the neurons of all layers in one vector."""
    units = nnarx.size("units")
    n, q, ends = w["Uy"].shape[1], sum(units), np.cumsum([0, *units])
    newest = np.eye(n)[:, -ny:]
    D11 = np.zeros((q, q))
    for layer in range(1, len(units)):
        D11[ends[layer] : ends[layer + 1], ends[layer - 1] : ends[layer]] = w[f"U{layer + 1}"]
    deeper = ((0, q - units[0]), (0, 0))
    return LureBlock(
        A=np.eye(n, k=ny) + newest @ w["Ay"],
        B1=newest @ np.pad(w["U0"], ((0, 0), (q - units[-1], 0))),
        B2=newest @ w["Au"],
        C1=np.pad(w["Uy"], deeper),
        D11=D11,
        D12=np.pad(w["Uu"], deeper),
        C=newest.T,
    )


def check(nnarx: Nnarx, ports: Ports, weights: Weights, witness: Weights, _: Box) -> Proof:
    """The LMI contains the paper's A.1, sqrt(lags) ||U0|| ||UM|| ... ||Uy|| < 1, which allows no Ay."""
    lags, nu = nnarx.size("lags"), ports.nu
    ages = np.arange(lags, -1, -1) + (not ports.feedthrough)
    line = delays(np.tile(np.arange(nu), lags + 1), np.repeat(ages, nu), Box.around_zero(nu))
    proof = cascade(line, block(nnarx, ports.ny, weights).check(part_of(witness, "lmi")))
    chain = ["Uy", "U0", *(f"U{layer}" for layer in range(2, len(nnarx.size("units")) + 1))]
    kappa = (
        np.inf if weights["Ay"].any() else np.sqrt(lags) * np.prod([norm2(weights[name]) for name in chain])
    )
    return replace(proof, conditions=(Condition.below_one("A.1", "delta_iss", kappa), *proof.conditions))
