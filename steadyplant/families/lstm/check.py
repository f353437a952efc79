"""The checker of one LSTM layer. Its witness is a box of (c, h), `low` and `high`, and a vector `v`."""

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.families.gated.check import argument, reach
from steadyplant.families.lstm.equations import Lstm
from steadyplant.stability.comparison import Comparison
from steadyplant.stability.intervals import Box, complement, sigmoid, sigmoid_slope, tanh, tanh_slope
from steadyplant.stability.proof import Condition, Proof, witnessed
from steadyplant.stability.rounding import Unproved, lengths, norm2


def check_layer(_: Lstm, w: Weights, witness: Weights, inputs: Box) -> Proof:
    """c+ lies between c and i g / (1 - f), so a box that holds those and o tanh(c) is invariant. Inside it,

        |dc+| <= f |dc| + (1 - f) (T(U) |dh| + T(W) |du|)
        |dh+| <= o |dc+| + Q(U) |dh| + Q(W) |du|

    Neither this comparison matrix nor A.4 contains the other, so either will do.
    """
    n = len(w["bf"])
    states = Box(witnessed(witness, "low", 2 * n), witnessed(witness, "high", 2 * n))
    c, h = states[:n], states[n:]
    f_argument, i_argument, o_argument, g_argument = (argument(w, gate, inputs, h) for gate in "fioc")
    f, i, o, g = sigmoid(f_argument), sigmoid(i_argument), sigmoid(o_argument), tanh(g_argument)
    opening = complement(f_argument)
    settled = i * g * Box.outward(1 / opening.high, 1 / opening.low)
    if not (
        0.0 in states and settled in c and (o * tanh(c)).clipped(-1, 1) in h and h in Box.around_zero(n, 1.0)
    ):
        raise Unproved

    def rows(factor: Array, name: str) -> Array:
        return factor[:, None] * np.abs(w[name])

    def T(M: str) -> Array:
        written = rows(g.magnitude * sigmoid_slope(i_argument), f"{M}i") + rows(
            i.high * tanh_slope(g_argument), f"{M}c"
        )
        return rows(c.magnitude * f.high, f"{M}f") + written / opening.low[:, None]

    def Q(M: str) -> Array:
        return rows(tanh(c).magnitude * sigmoid_slope(o_argument), f"{M}o")

    comparison = Comparison(
        K=np.block([[np.zeros((n, n)), T("U")], [np.diag(o.high), Q("U")]]),
        B=np.vstack([T("W"), Q("W")]),
        opening=np.r_[opening.low, np.ones(n)],
        readout=np.eye(2 * n)[n:],
    )
    tight = comparison.condition("comparison matrix", witnessed(witness, "v", 2 * n))
    a3, a4, by_norms = _published(w, inputs, c)
    basis, system = (tight, comparison) if tight.holds else (a4, by_norms)
    return Proof(
        states, h, system.response if basis.holds else None, (a3, a4, tight), (basis.name,), iss=a3.holds
    )


def _published(w: Weights, inputs: Box, c: Box) -> tuple[Condition, Condition, Comparison]:
    """A.3 and A.4 of Bonassi et al., and the comparison system on (||dc||_2, ||dh||_2) behind A.4.

    A.3:  O I ||Uc|| / (1 - F) < 1
    A.4:  O a(U) / (1 - F) + q(U) < 1
    """
    I, O = (sigmoid(reach(w, gate, inputs)).high[0] for gate in "io")  # noqa: E741
    G, opening = tanh(reach(w, "c", inputs)).high[0], complement(reach(w, "f", inputs)).low[0]
    largest_c = max(I * G / opening, c.magnitude.max())

    def a_and_q(size: dict[str, Array | float]) -> Array:
        return np.array(
            [
                largest_c * size["f"] / 4 + I * size["c"] + G * size["i"] / 4,
                np.tanh(largest_c) * size["o"] / 4,
            ]
        )

    a, q = a_and_q({gate: norm2(w[f"U{gate}"]) for gate in "fioc"})
    a_input, q_input = a_and_q({gate: lengths(w[f"W{gate}"], axis=0) for gate in "fioc"})
    system = Comparison(
        K=np.array([[0.0, a / opening], [O, q]]),
        B=np.array([a_input / opening, q_input]),
        opening=np.array([opening, 1.0]),
        readout=np.tile([0.0, 1.0], (len(c), 1)),
        start=np.sqrt(len(c)),
    )
    a3 = Condition.below_one("A.3", "iss", O * I * norm2(w["Uc"]) / opening)
    return a3, Condition.below_one("A.4", "delta_iss", O * a / opening + q), system
