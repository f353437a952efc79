"""The GRU's conditions as training and the witness search see them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.engine import Tensor, sigmoid
from steadyplant.errors import InputError
from steadyplant.families.gated.bounds import SEARCH_ROUNDS, LayerBounds, Span, stack_witness
from steadyplant.families.gated.training import TRAINING_ROUNDS, Demand, GatedRecipe
from steadyplant.families.gru.equations import Gru
from steadyplant.families.recipe import Layout, Survey
from steadyplant.stability.search import positive_vector


class Bounds:
    """A box of states, tightened from [-1, 1] by x <- hull(0, r(x)), and the comparison matrix over it."""

    def __init__(self, gru: Gru, layer: LayerBounds, rounds: int) -> None:
        self.gru, self.layer = gru, layer
        self._over(layer.unit_box)
        for _ in range(rounds):
            self._over(self.r.through(np.tanh).with_zero(1.0))
        self.z = layer.argument("z", self.x)

    def _over(self, x: Span) -> None:
        layer = self.layer
        self.x, self.f = x, layer.argument("f", x)
        if self.gru.reset == "before":
            self.r = layer.argument("r", x.scaled(self.f.through(sigmoid)))
        else:
            self.recalled = layer.image("Ur", x).shifted(layer.w["bh"])
            self.r = layer.driven["r"] + self.recalled.scaled(self.f.through(sigmoid))

    def times(self, v: Tensor) -> Tensor:
        """K v."""
        size, x, r = self.layer.size, self.x, self.r.through(np.tanh)
        f_high, df = sigmoid(self.f.high), self.f.sigmoid_slope() * (size["Uf"] @ v)
        if self.gru.reset == "before":
            recalled = size["Ur"] @ (f_high * v + x.magnitude * df)
        else:
            recalled = f_high * (size["Ur"] @ v) + self.recalled.magnitude * df
        switch = sigmoid(self.z.high) * np.maximum(x.high - r.low, r.high - x.low)
        return self.r.tanh_slope() * recalled + switch * (size["Uz"] @ v)

    def matrix(self) -> Array:
        """K, for weights that are numbers."""
        return np.column_stack([self.times(column) for column in np.eye(len(self.x.low))])

    def demand(self, v: Tensor) -> Demand:
        return Demand(self.times(v) / v, ("Ur", "Uz"), self.x, self.z.high)


def layer_witness(gru: Gru, w: Weights, inputs: Span) -> tuple[Weights, Span]:
    bounds = Bounds(gru, LayerBounds(w, gru.gates, inputs), SEARCH_ROUNDS)
    return {"low": bounds.x.low, "high": bounds.x.high, "v": positive_vector(bounds.matrix())}, bounds.x


witness = partial(stack_witness, layer_witness)


class GruRecipe(GatedRecipe[Gru]):
    conditions = (
        "comparison matrix",
        "A.6",
    )
    iss_condition = "A.5"
    places = 2
    races_free = True
    looped = ("Wz", "Uz", "bz", "Uf", "Ur")
    keeping_gate = "z"

    def check(self) -> None:
        if self.goal.condition == "A.6" and self.architecture.reset == "after":
            raise InputError('A.6 is unsound for "reset": "after". Leave the condition out, or reset before.')

    def matrices(self) -> Layout:
        return super().matrices() | {name: [(name, None)] for name in self._inner_biases()}

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        paper = GruRecipe(self.architecture.model_copy(update={"reset": "before"}), self.ports, self.goal)
        biases = {name: np.zeros(units) for name, units in self._inner_biases().items()}
        return GatedRecipe.initial(paper, records, survey, rng) | biases

    def _inner_biases(self) -> dict[str, int]:
        layers = self.architecture.size("units") if self.architecture.reset == "after" else []
        return {f"layers.{index}.bh": units for index, units in enumerate(layers)}

    def positive_vector(self, w: Weights, inputs: Span) -> tuple[Tensor, Span]:
        witness, outputs = layer_witness(self.architecture, w, inputs)
        return witness["v"], outputs

    def demand(self, bounds: LayerBounds, v: Tensor) -> Demand:
        condition = self.goal.condition or ("A.5" if self.goal.stability == "iss" else "comparison matrix")
        if condition == "comparison matrix":
            if self.architecture.reset == "before":
                return Bounds(self.architecture, bounds, TRAINING_ROUNDS).demand(v)
            # Here f multiplies bh too, so bh shrinks with Ur. That moves r, so none of its bounds is used.
            z = bounds.argument("z", bounds.unit_box).high
            gate = (bounds.size["Ur"].sum(1) + abs(bounds.w["bh"])) * (bounds.size["Uf"] @ v) / 4
            Kv = bounds.size["Ur"] @ v + gate + 2 * sigmoid(z) * (bounds.size["Uz"] @ v)
            return Demand(Kv / v, ("Ur", "Uz", "bh"), bounds.unit_box, z)
        Ur, Uf, Uz = (bounds.size[name].sum(1).max(0) for name in ("Ur", "Uf", "Uz"))
        F, z = sigmoid(bounds.reach("f")), bounds.reach("z")
        if condition == "A.5":
            return Demand(F * Ur, ("Ur",), bounds.unit_box, z)
        kappa = Ur * (F + Uf / 4) + (1 + np.tanh(bounds.reach("r"))) * Uz / (4 * sigmoid(-z))
        return Demand(kappa, ("Ur", "Uz"), bounds.unit_box, z)
