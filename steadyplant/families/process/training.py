"""A process model is fitted by `identification.process`, and so needs little of a recipe."""

from steadyplant.base.arrays import Weights
from steadyplant.families.process.equations import Process
from steadyplant.families.recipe import Optimiser, Recipe


def witness(*_: object) -> Weights:
    """The check needs none."""
    return {}


class ProcessRecipe(Recipe[Process]):
    conditions = ("poles",)
    places = 0

    @property
    def optimiser(self) -> Optimiser | None:
        return None
