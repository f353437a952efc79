"""Training a stack so that it stays certifiable.

Each step shrinks the recurrent weights, inside the parametrisation, just enough for the condition to
hold. A penalty on the shrinking keeps the parameters near weights that need none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.base.record import Record
from steadyplant.engine import Tensor, relu
from steadyplant.families.ensemble import Groups, Shared
from steadyplant.families.family import as_part, part_of
from steadyplant.families.gated.bounds import LayerBounds, Span
from steadyplant.families.gated.equations import Gated
from steadyplant.families.recipe import Layout, Parametrised, Recipe, Survey, random_matrices, split_all

G = TypeVar("G", bound=Gated)

LIMIT = 0.9
"""What the quantity that must stay below 1 is held to."""
TRAINING_ROUNDS = 1
SLOWEST_GATE = 4.0
"""Beyond this argument a unit takes over 50 samples to forget. That is allowed, but at a price."""


@dataclass(frozen=True)
class Demand:
    """What a condition asks of a layer."""

    quantity: Tensor
    """Per unit, or one for all. It falls at least in proportion as those units' rows of `shrunk` shrink."""
    shrunk: tuple[str, ...]
    outputs: Span
    keeping: Tensor
    """The largest argument of the gate that keeps the old state."""


def held(w: dict[str, Tensor], demand: Demand, log_v: Tensor) -> Parametrised:
    """A layer's weights, shrunk as far as the demand needs."""
    factor = LIMIT / np.maximum(demand.quantity, LIMIT)
    # Each costs a per cent or so of the error, and buys a far better certified rate and gain.
    tidy = [0.2 * demand.quantity * factor, 0.05 * relu(demand.keeping - SLOWEST_GATE), 0.03 * log_v]
    penalties = [0.3 * (1 - factor), *(term / np.sqrt(np.prod(term.shape)) for term in tidy)]
    return Parametrised(w | {name: (w[name].T * factor).T for name in demand.shrunk}, penalties)


class GatedRecipe(Recipe[G]):
    keeping_gate: ClassVar[str]
    learning_rate = 2e-2

    def demand(self, bounds: LayerBounds, v: Tensor) -> Demand:
        raise NotImplementedError

    def positive_vector(self, w: Weights, inputs: Span) -> tuple[Tensor, Span]:
        """A v that suits these weights of a layer, and the layer's outputs."""
        raise NotImplementedError

    def candidates(self, survey: Survey, error_of: Callable[[G], float]) -> list[G]:
        signals, plenty = self.ports.nu + self.ports.ny, min(survey.rows / 1000, 10)
        width = 2 * round(1.5 + signals**0.6 * plenty**0.5 / 2)
        return [self.sized(units=units) for units in ([width] * 2, [2 * width], [width] * 3)]

    def matrices(self) -> Layout:
        layout: Layout = {}
        below = self.ports.nu
        for index, units in enumerate(self.architecture.size("units")):
            for gate in self.architecture.gates:
                W, U, b = (f"layers.{index}.{kind}{gate}" for kind in "WUb")
                layout[W] = [(W, below), (U, units), (b, None)]
            below = units
        return layout | {"C": [("C", below), ("by", None)]}

    def widened(self, members: int) -> G | None:
        units = [members * size for size in self.architecture.size("units")]
        return self.architecture.model_copy(update={"units": units}) if max(units) <= 64 else None

    def axes(self) -> dict[str, Sequence[Groups]]:
        axes: dict[str, Sequence[Groups]] = {}
        below: Groups = [Shared(self.ports.nu)]
        for index, units in enumerate(self.architecture.size("units")):
            own = [units]
            for gate in self.architecture.gates + "h":
                W, U, b = (f"layers.{index}.{kind}{gate}" for kind in "WUb")
                axes |= {W: (own, below), U: (own, own), b: (own,)}
            below = own
        outputs = [Shared(self.ports.ny)]
        return axes | {"C": (outputs, below), "by": (outputs,)}

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        layers = list(enumerate(self.architecture.size("units")))
        rows = {
            f"layers.{index}.W{gate}": units for index, units in layers for gate in self.architecture.gates
        }
        weights = random_matrices(self.matrices(), rows | {"C": self.ports.ny}, rng)
        for index, units in layers:
            # A gate with the argument log(T) keeps its state for about T samples.
            longest = max(survey.memory / (4 * len(layers)), 2.0)
            weights[f"layers.{index}.b{self.keeping_gate}"] = rng.uniform(-0.5, np.log(longest), units)
        return weights

    def parameters(self, weights: Weights) -> Weights:
        parameters = super().parameters(weights)
        if self.goal.stability != "none":
            span = Span(self.goal.inputs.low, self.goal.inputs.high)
            for index in range(len(self.architecture.size("units"))):
                v, span = self.positive_vector(part_of(weights, f"layers.{index}"), span)
                parameters[f"layers.{index}.log_v"] = np.log(v)[:, None]
        return parameters

    def parametrise(self, parameters: dict[str, Tensor]) -> Parametrised:
        weights = split_all(self.matrices(), parameters)
        penalties = []
        span = Span(self.goal.inputs.low, self.goal.inputs.high)
        for index in range(len(self.architecture.size("units")) if self.goal.stability != "none" else 0):
            part = f"layers.{index}"
            w = part_of(weights, part)
            log_v = parameters[f"{part}.log_v"][:, 0]
            demand = self.demand(LayerBounds(w, self.architecture.gates, span), np.exp(log_v))
            layer = held(w, demand, log_v)
            weights |= as_part(layer.weights, part)
            penalties += layer.penalties
            span = demand.outputs
        return Parametrised(weights, penalties)
