"""Modal blocks, stable whatever their parameters.

Each pair of poles is the Tustin image p = (1 + s) / (1 - s) of s = -exp(log_damping) + j frequency.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.engine import Tensor, concatenate
from steadyplant.families.ensemble import Groups, Shared
from steadyplant.families.family import Ports, as_part, part_of
from steadyplant.families.recipe import Layout, Parametrised, Recipe, Survey, random_matrices, split_all
from steadyplant.families.ssm.check import block
from steadyplant.families.ssm.equations import Ssm
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import lyapunov

_LEAST_DAMPING = 1e-5


def witness(ssm: Ssm, _: Ports, weights: Weights, __: Box) -> Weights:
    found: Weights = {}
    for index in range(ssm.size("layers")):
        found |= as_part(lyapunov(block(part_of(weights, f"layers.{index}"))), f"layers.{index}")
    return found


def _modal(poles: Tensor) -> tuple[Tensor, Tensor]:
    """A, and a gain for each row of B that keeps the state's size from depending on its pole.

    The second column of `poles` is asinh(frequency / damping), so that a step in it moves a pole by
    about the same share of its own bandwidth wherever it is.
    """
    root = np.exp(0.5 * poles[:, 0])
    damping = root * root + _LEAST_DAMPING
    ratio = np.exp(poles[:, 1])
    frequency = 0.5 * damping * (ratio - 1 / ratio)
    size = (1 + damping) * (1 + damping) + frequency * frequency
    real, imaginary = 2 * (1 + damping) / size - 1, 2 * frequency / size
    m = len(poles)
    entries = concatenate([real, imaginary, -imaginary, np.zeros(1)])
    places = np.full((2 * m, 2 * m), 3 * m)
    i = np.arange(m)
    places[i, i] = places[m + i, m + i] = i
    places[i, m + i], places[m + i, i] = m + i, 2 * m + i
    return entries[places], (root / (1 + damping))[np.tile(i, 2)][:, None]


def _pole_parameters(poles: Array) -> Array:
    s = (poles - 1) / (poles + 1)
    damping = np.maximum(-s.real, 2 * _LEAST_DAMPING)
    return np.column_stack([np.log(damping - _LEAST_DAMPING), np.arcsinh(s.imag / damping)])


class SsmRecipe(Recipe[Ssm]):
    conditions = ("Lyapunov",)
    looped = ("A",)
    places = 3
    learning_rate = 3e-2

    def candidates(self, survey: Survey, error_of: Callable[[Ssm], float]) -> list[Ssm]:
        signals = self.ports.nu + self.ports.ny
        extra = signals // 3
        deep, shallow = [(4, 4, 12, 4), (6, 2, 8, 4)], [(1, 3, 8, 3), (3, 2, 8, 3)]
        shapes = [*(deep if survey.rows > 3000 else shallow), (2, 3, 8, 3)]
        return [
            self.sized(layers=layers, modes=modes + extra, hidden=hidden + 2 * extra, width=width + 2 * extra)
            for layers, modes, hidden, width in shapes
        ]

    def matrices(self) -> Layout:
        ssm = self.architecture
        layout: Layout = {}
        for index, width in enumerate(ssm.widths(self.ports)[:-1]):
            B, W1, b1, W2, S, b2 = (f"layers.{index}.{name}" for name in ("B", "W1", "b1", "W2", "S", "b2"))
            s = 2 * ssm.size("modes") + (width if index or self.ports.feedthrough else 0)
            layout |= {B: [(B, width)], W1: [(W1, s), (b1, None)], W2: [(W2, ssm.hidden), (S, s), (b2, None)]}
        return layout

    def widened(self, members: int) -> Ssm | None:
        sizes = {name: members * self.architecture.size(name) for name in ("modes", "hidden", "width")}
        return self.architecture.model_copy(update=sizes) if max(sizes.values()) <= 64 else None

    def axes(self) -> dict[str, Sequence[Groups]]:
        ssm = self.architecture
        nu, *inner, ny = ssm.widths(self.ports)
        # The real parts of the state, and then the imaginary ones.
        x, h = [ssm.size("modes")] * 2, [ssm.size("hidden")]
        axes: dict[str, Sequence[Groups]] = {}
        for index, (v, out) in enumerate(pairwise([width] for width in (Shared(nu), *inner, Shared(ny)))):
            s = x + v if index or self.ports.feedthrough else x
            layer = {
                "A": (x, x),
                "B": (x, v),
                "W1": (h, s),
                "b1": (h,),
                "W2": (out, h),
                "S": (out, s),
                "b2": (out,),
            }
            axes |= {f"layers.{index}.{name}": groups for name, groups in layer.items()}
        return axes

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        ssm = self.architecture
        rows: dict[str, int] = {}
        modes = ssm.size("modes")
        for index, width in enumerate(ssm.widths(self.ports)[1:]):
            rows |= as_part({"B": 2 * modes, "W1": ssm.hidden, "W2": width}, f"layers.{index}")
        weights = random_matrices(self.matrices(), rows, rng)
        for index in range(ssm.size("layers")):
            poles = survey.starting_poles(modes, rng)
            parameters = _pole_parameters(poles) + rng.normal(0, 0.05, (modes, 2))
            weights[f"layers.{index}.A"], gain = _modal(parameters)
            weights[f"layers.{index}.B"] *= gain
        return weights

    def parameters(self, weights: Weights) -> Weights:
        parameters = super().parameters(weights)
        for index in range(self.architecture.size("layers")):
            A = weights[f"layers.{index}.A"]
            m = len(A) // 2
            parameters[f"layers.{index}.poles"] = poles = _pole_parameters(
                np.diag(A)[:m] + 1j * np.diag(A, m)
            )
            parameters[f"layers.{index}.B"] = weights[f"layers.{index}.B"] / _modal(poles)[1]
        return parameters

    def parametrise(self, parameters: dict[str, Tensor]) -> Parametrised:
        weights = split_all(self.matrices(), parameters)
        for index in range(self.architecture.size("layers")):
            weights[f"layers.{index}.A"], gain = _modal(parameters[f"layers.{index}.poles"])
            weights[f"layers.{index}.B"] = gain * weights[f"layers.{index}.B"]
        return Parametrised(weights)
