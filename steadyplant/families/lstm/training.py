"""The LSTM's conditions as training and the witness search see them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.base.record import Record
from steadyplant.engine import Tensor, sigmoid
from steadyplant.families.gated.bounds import SEARCH_ROUNDS, LayerBounds, Span, stack_witness
from steadyplant.families.gated.training import TRAINING_ROUNDS, Demand, GatedRecipe
from steadyplant.families.lstm.equations import Lstm
from steadyplant.families.recipe import Survey, norm2_bound
from steadyplant.stability.search import positive_vector

_RECURRENT = ("Uf", "Ui", "Uo", "Uc")


class Bounds:
    """Boxes of c and h, tightened from h in [-1, 1], and the comparison matrix over them."""

    def __init__(self, layer: LayerBounds, rounds: int) -> None:
        self.layer = layer
        self._over(layer.unit_box)
        for _ in range(rounds):
            self._over(self.c.through(np.tanh).scaled(self.o.through(sigmoid)).with_zero(1.0))

    def _over(self, h: Span) -> None:
        self.h = h
        self.f, self.i, self.o, self.g = (self.layer.argument(gate, h) for gate in "fioc")
        # 1 / (1 - f) is 1 + exp of f's argument. The factor keeps a large box invariant under rounding.
        self.holding = self.f.through(lambda argument: 1 + np.exp(argument))
        written = self.g.through(np.tanh).scaled(self.i.through(sigmoid))
        self.c = written.scaled(self.holding.through(lambda holding: 1.000001 * holding)).with_zero(1e300)

    def times(self, v: Tensor) -> tuple[Tensor, Tensor]:
        """T(U) v and Q(U) v."""
        moved = {gate: self.layer.size[f"U{gate}"] @ v for gate in "fioc"}
        written = np.tanh(self.g.magnitude) * self.i.sigmoid_slope() * moved["i"]
        written += sigmoid(self.i.high) * self.g.tanh_slope() * moved["c"]
        kept = self.c.magnitude * sigmoid(self.f.high) * moved["f"]
        return kept + self.holding.high * written, np.tanh(self.c.magnitude) * self.o.sigmoid_slope() * moved[
            "o"
        ]


def layer_witness(lstm: Lstm, w: Weights, inputs: Span) -> tuple[Weights, Span]:
    bounds = Bounds(LayerBounds(w, lstm.gates, inputs), SEARCH_ROUNDS)
    n = len(w["bf"])
    T, Q = np.array([bounds.times(column) for column in np.eye(n)]).transpose(1, 2, 0)
    K = np.block([[np.zeros((n, n)), T], [np.diag(sigmoid(bounds.o.high)), Q]])
    low, high = np.r_[bounds.c.low, bounds.h.low], np.r_[bounds.c.high, bounds.h.high]
    return {"low": low, "high": high, "v": positive_vector(K)}, bounds.h


witness = partial(stack_witness, layer_witness)


class LstmRecipe(GatedRecipe[Lstm]):
    conditions = (
        "comparison matrix",
        "A.4",
    )
    iss_condition = "A.3"
    looped = ("Wf", "bf", *_RECURRENT)
    keeping_gate = "f"

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        weights = super().initial(records, survey, rng)
        for index in range(len(self.architecture.size("units"))):
            # With i near 1 - f a cell starts as a low-pass filter of gain 1, which is easy to certify.
            weights[f"layers.{index}.bi"] = -weights[f"layers.{index}.bf"]
        return weights

    def positive_vector(self, w: Weights, inputs: Span) -> tuple[Tensor, Span]:
        witness, outputs = layer_witness(self.architecture, w, inputs)
        return witness["v"][len(w["bf"]) :], outputs

    def demand(self, bounds: LayerBounds, v: Tensor) -> Demand:
        if self.goal.condition in (None, "comparison matrix"):
            tight = Bounds(bounds, TRAINING_ROUNDS)
            Tv, Qv = tight.times(v)
            return Demand((sigmoid(tight.o.high) * Tv + Qv) / v, _RECURRENT, tight.h, tight.f.high)
        f, I, O = bounds.reach("f"), sigmoid(bounds.reach("i")), sigmoid(bounds.reach("o"))  # noqa: E741
        Uf, Ui, Uo, Uc = (norm2_bound(bounds.w[name]) for name in _RECURRENT)
        holding, G = 1 + np.exp(f), np.tanh(bounds.reach("c"))
        if self.goal.condition == "A.3":
            return Demand(O * I * Uc * holding, ("Uc",), bounds.unit_box, f)
        largest_c = I * G * holding
        a = largest_c * Uf / 4 + I * Uc + G * Ui / 4
        return Demand(O * a * holding + np.tanh(largest_c) * Uo / 4, _RECURRENT, bounds.unit_box, f)
