"""The cell is trained, and if asked held stable, exactly as a GRU layer is."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.base.record import Record
from steadyplant.engine import Tensor
from steadyplant.families.family import Ports, as_part, part_of
from steadyplant.families.flow.check import cell_inputs
from steadyplant.families.flow.equations import CELL, Flow
from steadyplant.families.gated.bounds import LayerBounds, Span
from steadyplant.families.gated.training import held
from steadyplant.families.gru.training import Bounds
from steadyplant.families.recipe import Layout, Parametrised, Recipe, Survey, random_matrices, split_all
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import positive_vector


def _bounds(flow: Flow, weights: dict[str, Tensor], inputs: Box) -> Bounds:
    box = cell_inputs(flow, inputs)
    return Bounds(CELL, LayerBounds(part_of(weights, "cell"), CELL.gates, Span(box.low, box.high)), rounds=0)


def witness(flow: Flow, _: Ports, weights: Weights, inputs: Box) -> Weights:
    return {"cell.v": positive_vector(_bounds(flow, weights, inputs).matrix())}


class FlowRecipe(Recipe[Flow]):
    conditions = ("comparison matrix",)
    looped = ("Wz", "Uz", "bz", "Uf", "Ur")
    places = 0
    usual_stability = "none"

    def candidates(self, survey: Survey, error_of: Callable[[Flow], float]) -> list[Flow]:
        extra = 4 * ((self.ports.nu + self.ports.ny) // 4)
        return [self.sized(units=units + extra, hidden=[16 + extra]) for units in (24, 32)]

    def matrices(self) -> Layout:
        flow, ny = self.architecture, self.ports.ny
        units, driven = flow.size("units"), len(cell_inputs(flow, self.goal.inputs))
        layout: Layout = {
            f"cell.W{gate}": [(f"cell.W{gate}", driven), (f"cell.U{gate}", units), (f"cell.b{gate}", None)]
            for gate in CELL.gates
        }
        for part, first in (("encoder", ny), ("decoder", units)):
            sizes = [first, *flow.size("hidden")]
            for layer, below in enumerate(sizes[:-1], start=1):
                layout[f"{part}.W{layer}"] = [(f"{part}.W{layer}", below), (f"{part}.b{layer}", None)]
            layout[f"{part}.W0"] = [(f"{part}.W0", sizes[-1]), (f"{part}.S", first), (f"{part}.b0", None)]
        return layout

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        units = self.architecture.size("units")
        layers = {f"W{layer}": size for layer, size in enumerate(self.architecture.size("hidden"), start=1)}
        rows = as_part(layers | {"W0": units}, "encoder") | as_part(layers | {"W0": self.ports.ny}, "decoder")
        return random_matrices(self.matrices(), rows | {f"cell.W{gate}": units for gate in CELL.gates}, rng)

    def parameters(self, weights: Weights) -> Weights:
        parameters = super().parameters(weights)
        if self.goal.stability != "none":
            v = witness(self.architecture, self.ports, weights, self.goal.inputs)["cell.v"]
            parameters["cell.log_v"] = np.log(v)[:, None]
        return parameters

    def parametrise(self, parameters: dict[str, Tensor]) -> Parametrised:
        weights = split_all(self.matrices(), parameters)
        if self.goal.stability == "none":
            return Parametrised(weights)
        log_v = parameters["cell.log_v"][:, 0]
        demand = _bounds(self.architecture, weights, self.goal.inputs).demand(np.exp(log_v))
        cell = held(part_of(weights, "cell"), demand, log_v)
        return replace(cell, weights=weights | as_part(cell.weights, "cell"))
