"""Trained as an NNARX model with one lag and one row of inputs, from a linear fit to the increments."""

from collections.abc import Callable, Sequence

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.base.record import Record
from steadyplant.engine import Tensor
from steadyplant.families.arx import Arx, least_squares, regression, side_by_side
from steadyplant.families.family import Ports, as_part
from steadyplant.families.increment.check import block
from steadyplant.families.increment.equations import Increment
from steadyplant.families.nnarx.training import NnarxRecipe
from steadyplant.families.recipe import Goal, Layout, Parametrised, Recipe, Survey, random_matrices
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import lmi


def witness(increment: Increment, ports: Ports, weights: Weights, _: Box) -> Weights:
    return as_part(lmi(block(increment, ports.ny, weights)), "lmi")


class _OneRow(NnarxRecipe):
    """An NNARX model whose V is a single row of inputs."""

    def matrices(self) -> Layout:
        return {
            matrix: [(name, self.ports.nu if name in ("Uu", "Au") else columns) for name, columns in parts]
            for matrix, parts in super().matrices().items()
        }


class IncrementRecipe(Recipe[Increment]):
    conditions = ("LMI",)
    places = 0
    surely_certified = False

    def __init__(self, architecture: Increment, ports: Ports, goal: Goal) -> None:
        super().__init__(architecture, ports, goal)
        self._nnarx = _OneRow(architecture.as_nnarx(), ports, goal)

    def candidates(self, survey: Survey, error_of: Callable[[Increment], float]) -> list[Increment]:
        width = min((4 if survey.rows < 3000 else 6) + 2 * self.ports.ny, 48)
        return [self.sized(units=[units]) for units in (width, width + width // 3)]

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        layout, ny = self._nnarx.matrices(), self.ports.ny
        rows = dict(zip(layout, [*self.architecture.size("units"), ny], strict=True))
        weights = random_matrices(layout, rows, rng)
        y, past, u = regression(records, 1, 1)
        fit = least_squares(side_by_side(past, u[:, int(not self.ports.feedthrough)]), y).T
        arx = Arx(fit[None, :, :ny], np.zeros((2, ny, 0)), fit[:, -1]).stable(radius=1 - 1 / survey.memory)
        linear = {"Ay": arx.a[0] - np.eye(ny), "Au": fit[:, ny:-1], "b0": arx.c}
        return weights | linear | {"U0": 0.1 * weights["U0"] / survey.memory}

    def parameters(self, weights: Weights) -> Weights:
        return self._nnarx.parameters(self._with_state(weights, 1))

    def parametrise(self, parameters: dict[str, Tensor]) -> Parametrised:
        found = self._nnarx.parametrise(parameters)
        return Parametrised(self._with_state(found.weights, -1), found.penalties, found.loops)

    def shrink(self, weights: Weights, factor: float) -> Weights:
        return self._with_state(self._nnarx.shrink(self._with_state(weights, 1), factor), -1)

    def _with_state(self, weights: dict[str, Tensor], sign: int) -> dict[str, Tensor]:
        """From the increment's weights to those of the whole next state, or back if the sign is -1."""
        return weights | {"Ay": weights["Ay"] + sign * np.eye(self.ports.ny)}
