"""The checker of an echo state network. Its witness is the diagonal `d` of a scaling D."""

from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.families.esn.equations import Esn
from steadyplant.families.family import Ports
from steadyplant.stability.comparison import Comparison
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Condition, Proof, witnessed
from steadyplant.stability.rounding import SLACK, SMALLEST, Unproved, lengths, norm2


def check(esn: Esn, ports: Ports, w: Weights, witness: Weights, _: Box) -> Proof:
    """With y substituted, the loop matrix is W = Wx + Wy Wout1; the paper's A.2 prints a minus. Then

    ||D dx+|| <= (1 - leak) ||D dx|| + leak (||D W D^-1|| ||D dx|| + ||D Wu du|| + ||D Wy Wout2 du_prev||)
    """
    n, nu = len(w["Wx"]), ports.nu

    def loop_norm(d: Array) -> float:
        scaling = d[:, None] / d
        terms = np.abs(w["Wx"]) + np.abs(w["Wy"]) @ np.abs(w["Wout1"])
        return norm2(scaling * (w["Wx"] + w["Wy"] @ w["Wout1"])) + SLACK * float(
            np.linalg.norm(scaling * terms)
        )

    try:
        d = np.maximum(np.abs(witnessed(witness, "d", n)), SMALLEST)
    except Unproved:
        d = np.ones(n)
    scaled = Condition.below_one("scaled norm", "delta_iss", loop := loop_norm(d))
    fed_back = lengths(d[:, None] * w["Wy"], axis=0) @ np.abs(w["Wout2"])
    # The comparison state is ||D dx||, then |du_prev|.
    comparison = Comparison(
        K=np.vstack([np.r_[loop, fed_back], np.zeros((nu, 1 + nu))]),
        B=np.vstack([lengths(d[:, None] * w["Wu"], axis=0), np.eye(nu)]),
        opening=np.r_[esn.size("leak"), np.ones(nu)],
        readout=np.column_stack([lengths(w["Wout1"] / d, axis=1), np.abs(w["Wout2"])]),
        start=np.r_[np.linalg.norm(d), np.ones(nu)],
        spread=np.r_[1 / d.min(), np.ones(nu)],
    )
    proof = Proof.unrestricted(n + nu, ports.ny, scaled, comparison.response)
    return replace(proof, conditions=(Condition.below_one("A.2", "delta_iss", loop_norm(np.ones(n))), scaled))
