"""How a family is trained: which sizes to try, where to start, and what keeps it certifiable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Literal, TypeVar

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.engine import Tensor, concatenate
from steadyplant.families.ensemble import Groups
from steadyplant.families.family import Architecture, Ports
from steadyplant.stability.intervals import Box

A = TypeVar("A", bound=Architecture)
Stability = Literal["delta_iss", "iss", "none"]
Optimiser = Literal["soap", "adam", "rmsprop", "levenberg_marquardt"]


@dataclass(frozen=True)
class Goal:
    stability: Stability
    inputs: Box
    """The normalised inputs to certify."""
    condition: str | None = None
    """One of the recipe's `conditions`, or None for the tightest."""


@dataclass(frozen=True)
class Survey:
    """What linear models say of the plant, before anything else is trained."""

    rows: int
    """With a measured output, in training."""
    memory: int
    """Samples that the plant takes to forget its state."""
    poles: Array
    """Complex, one of each conjugate pair, the slowest first."""
    extent: float = 1.0
    """The largest size of a normalised output."""

    def starting_poles(self, pairs: int, rng: np.random.Generator) -> Array:
        """One of each conjugate pair. Half are the linear model's, and the rest span its time scales."""
        decay = np.exp(rng.uniform(np.log(min(4 / self.memory, 0.3)), np.log(0.7), pairs))
        poles = np.exp(decay * (-1 + 1j * rng.uniform(0.2, 2.0, pairs)))
        known = self.poles[: -(-pairs // 2)]
        poles[: len(known)] = known
        return poles


@dataclass(frozen=True)
class Parametrised:
    """Weights as functions of free parameters, with the penalties on those."""

    weights: dict[str, Tensor]
    penalties: list[Tensor] = field(default_factory=list)
    """Their squares are added to the loss, in which the simulation error counts as 1."""
    loops: list[tuple[Tensor, int]] = field(default_factory=list)
    """([[A, B1], [C1, D11]], len(A)) of Lur'e blocks to be held to the circle criterion."""


class Recipe(Generic[A]):
    conditions: ClassVar[tuple[str, ...]] = ()
    """The conditions for incremental ISS that it can train against."""
    iss_condition: ClassVar[str | None] = None
    """One more, which shows ISS only."""
    looped: ClassVar[tuple[str, ...]] = ()
    """The weights to shrink if training ends outside the certified set."""
    places: ClassVar[int] = 1
    """How many of its candidates `auto` races."""
    races_free: ClassVar[bool] = False
    """Whether `auto` also races one with no certificate, to show what the certificate costs."""
    surely_certified: ClassVar[bool] = True
    """If not, the race checks each result, and shrinks it until it is."""
    usual_stability: ClassVar[Stability] = "delta_iss"
    learning_rate: ClassVar[float] = 1e-2

    def __init__(self, architecture: A, ports: Ports, goal: Goal) -> None:
        self.architecture, self.ports, self.goal = architecture, ports, goal

    def check(self) -> None:
        """Raises InputError if the architecture cannot be trained for these ports and this goal."""

    @property
    def optimiser(self) -> Optimiser | None:
        """None if `initial` is the whole fit."""
        return "soap"

    @property
    def plain(self) -> bool:
        """Whether it is a linear one-step fit, which slow disturbances mislead least."""
        return False

    def candidates(self, survey: Survey, error_of: Callable[[A], float]) -> list[A]:
        """Architectures to race, likeliest first, with every open size chosen.

        `error_of` gives the validation error of `initial`, for recipes in which that is a fit.
        """
        raise NotImplementedError

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        """The weights to start from. The records are normalised."""
        raise NotImplementedError

    def parameters(self, weights: Weights) -> Weights:
        """The free parameters that give these weights, as matrices: SOAP preconditions each as a whole."""
        return join_all(self.matrices(), weights)

    def parametrise(self, parameters: dict[str, Tensor]) -> Parametrised:
        return Parametrised(split_all(self.matrices(), parameters))

    def matrices(self) -> "Layout":
        """Which weights stand side by side in each matrix of parameters."""
        raise NotImplementedError

    def widened(self, members: int) -> A | None:
        """The architecture that holds the mean of that many such models, if one of a fair size does."""
        return None

    def axes(self) -> dict[str, Sequence[Groups]]:
        """How the members' weights stand in it: see `ensemble.merge`."""
        raise NotImplementedError

    def shrink(self, weights: Weights, factor: float) -> Weights:
        """Weights that are easier to certify, and surely certifiable as the factor goes to 0."""
        return {
            name: w * factor if name.rpartition(".")[2] in self.looped else w for name, w in weights.items()
        }

    def sized(self, **sizes: object) -> A:
        """The architecture, with these sizes wherever the user left them open."""
        return self.architecture.model_copy(
            update={name: size for name, size in sizes.items() if getattr(self.architecture, name) is None}
        )


Layout = dict[str, list[tuple[str, int | None]]]
"""Per matrix of parameters, (weight, columns) from left to right. A bias has None for its columns."""


def join_all(layout: Layout, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        matrix: concatenate(
            [weights[name] if columns is not None else weights[name][:, None] for name, columns in parts], 1
        )
        for matrix, parts in layout.items()
    }


def split_all(layout: Layout, parameters: dict[str, Tensor]) -> dict[str, Tensor]:
    weights = {}
    for matrix, parts in layout.items():
        start = 0
        for name, columns in parts:
            weights[name] = parameters[matrix][:, start if columns is None else slice(start, start + columns)]
            start += 1 if columns is None else columns
    return weights


def random_matrices(
    layout: Layout, rows: dict[str, int], rng: np.random.Generator, gain: float = 0.6
) -> Weights:
    """Weights with entries of size gain / sqrt(fan-in), and zero biases."""
    weights = {}
    for matrix, parts in layout.items():
        deviation = gain / np.sqrt(max(sum(columns or 0 for _, columns in parts), 1))
        for name, columns in parts:
            shape = (rows[matrix], columns or 0)
            weights[name] = np.zeros(rows[matrix]) if columns is None else rng.normal(0, deviation, shape)
    return weights


def norm2_bound(matrix: Tensor) -> Tensor:
    """Of the 2-norm, which is at most the mean of the largest row sum and the largest column sum."""
    size = abs(matrix)
    return 0.5 * (size.sum(1).max(0) + size.sum(0).max(0))
