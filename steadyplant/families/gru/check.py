"""The checker of one GRU layer. Its witness is a box of states, `low` and `high`, and a vector `v`."""

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.gated.check import argument, reach
from steadyplant.families.gru.equations import Gru
from steadyplant.stability.comparison import Comparison
from steadyplant.stability.intervals import Box, complement, sigmoid, sigmoid_slope, tanh, tanh_slope
from steadyplant.stability.proof import Condition, Proof, witnessed
from steadyplant.stability.rounding import Unproved


def check_layer(gru: Gru, w: Weights, witness: Weights, inputs: Box) -> Proof:
    """x+ lies between x and r, so a box that holds every r is invariant. Inside it,

        |dx+| <= z |dx| + (1 - z) (K |dx| + B |du|)

    where K and B bound the derivatives of r, plus z |x - r| |Uz| or |Wz|: the slope of z is z (1 - z).
    """
    n = len(w["bz"])
    x = Box(witnessed(witness, "low", n), witnessed(witness, "high", n))
    z_argument, f_argument = argument(w, "z", inputs, x), argument(w, "f", inputs, x)
    z, f = sigmoid(z_argument), sigmoid(f_argument)
    Ur = np.abs(w["Ur"])
    if gru.reset == "before":
        r_argument = argument(w, "r", inputs, f * x)
        by_state, by_gate = Ur * f.high, Ur * (x.magnitude * sigmoid_slope(f_argument))
    else:
        recalled = w["Ur"] @ x + w["bh"]
        r_argument = w["Wr"] @ inputs + f * recalled + w["br"]
        by_state, by_gate = f.high[:, None] * Ur, np.diag(recalled.magnitude * sigmoid_slope(f_argument))
    r = tanh(r_argument)
    if not (0.0 in x and r in x and x in Box.around_zero(n, 1.0)):
        raise Unproved

    slope = tanh_slope(r_argument)[:, None]
    switch = (z.high * np.maximum(x.high - r.low, r.high - x.low))[:, None]
    comparison = Comparison(
        K=slope * (by_state + by_gate @ np.abs(w["Uf"])) + switch * np.abs(w["Uz"]),
        B=slope * (np.abs(w["Wr"]) + by_gate @ np.abs(w["Wf"])) + switch * np.abs(w["Wz"]),
        opening=complement(z_argument).low,
        readout=np.eye(n),
    )
    tight = comparison.condition("comparison matrix", witnessed(witness, "v", n))
    published = _published(gru, w, inputs)
    response = comparison.response if tight.holds else None
    return Proof(x, x, response, (*published, tight), (tight.name,), iss=published[0].holds)


def _published(gru: Gru, w: Weights, inputs: Box) -> tuple[Condition, ...]:
    """A.5 and A.6 of Bonassi et al., with inf-norms. The comparison matrix contains A.6.

    A.5:  F ||Ur|| < 1
    A.6:  ||Ur|| (F + ||Uf|| / 4) + (1 + R) ||Uz|| / (4 (1 - Z)) < 1, which is unsound for reset-after
    """
    Ur, Uf, Uz = (np.linalg.norm(w[name], np.inf) for name in ("Ur", "Uf", "Uz"))
    F, R = sigmoid(reach(w, "f", inputs)).high[0], tanh(reach(w, "r", inputs)).high[0]
    a5 = Condition.below_one("A.5", "iss", F * Ur)
    if gru.reset == "after":
        return (a5,)
    kappa = Ur * (F + Uf / 4) + (1 + R) * Uz / (4 * complement(reach(w, "z", inputs)).low[0])
    return a5, Condition.below_one("A.6", "delta_iss", kappa)
