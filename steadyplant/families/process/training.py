"""A process model is fitted by `identification.process`, and so needs little of a recipe."""

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, as_part
from steadyplant.families.process.check import block
from steadyplant.families.process.equations import Process
from steadyplant.families.recipe import Optimiser, Recipe
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import lyapunov


def witness(process: Process, ports: Ports, weights: Weights, _: Box) -> Weights:
    return as_part(lyapunov(block(process, ports, weights)), "lyapunov")


class ProcessRecipe(Recipe[Process]):
    conditions = ("Lyapunov",)
    places = 0

    @property
    def optimiser(self) -> Optimiser | None:
        return None
