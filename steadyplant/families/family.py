"""What a family of models provides: equations, a check, a search for witnesses, and a way to train."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field

from steadyplant.base.arrays import Weights
from steadyplant.base.schema import Schema
from steadyplant.engine import Graph, Value
from steadyplant.engine.graph import PastOutput
from steadyplant.errors import InputError
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof

if TYPE_CHECKING:
    from steadyplant.families.recipe import Recipe


@dataclass(frozen=True)
class Ports:
    """The normalised signals that a family's equations connect."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    feedthrough: bool
    """Whether an input may act on the outputs of its own row."""

    @property
    def nu(self) -> int:
        return len(self.inputs)

    @property
    def ny(self) -> int:
        return len(self.outputs)


@dataclass(frozen=True)
class Scope:
    """Where equations declare their weights and states. A part's weights are named "part.name"."""

    graph: Graph
    prefix: str = ""

    def part(self, name: str) -> "Scope":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def weight(self, name: str, *shape: int) -> Value:
        return self.graph.weight(self.prefix + name, *shape)

    def state(self, size: int) -> Value:
        return self.graph.state(size)

    def update(self, state: Value, following: Value) -> None:
        self.graph.update(state, following)

    def past(self, signal: Value, depth: int) -> list[Value]:
        """The signal now, a step ago, ... `depth` steps ago."""
        values = [signal]
        for _ in range(depth):
            values.append(self.state(len(signal)))
            self.update(values[-1], values[-2])
        return values

    def past_outputs(self, y: Value) -> list[PastOutput]:
        """The states that are nothing but copies of y from earlier steps."""
        found = [PastOutput(register, output, 0) for output, register in enumerate(y.registers.tolist())]
        copy_of = {following: state for state, following in self.graph.updates.items() if following != state}
        for past in found:
            if past.register in copy_of:
                found.append(PastOutput(copy_of.pop(past.register), past.output, past.lag + 1))
        return found[len(y) :]


def part_of(named: dict[str, Any], part: str) -> dict[str, Any]:
    """The entries of one part, without its prefix."""
    return {
        name.removeprefix(f"{part}."): entry for name, entry in named.items() if name.startswith(f"{part}.")
    }


def as_part(named: dict[str, Any], part: str) -> dict[str, Any]:
    return {f"{part}.{name}": entry for name, entry in named.items()}


class Architecture(Schema):
    """A family's name and sizes. A size left as None is for training to choose."""

    family: str = ""

    optional_weights: ClassVar[frozenset[str]] = frozenset()
    """Imported weights of these names may be left out, and are then zero."""

    def taps(self, ports: Ports) -> list[tuple[int, int]]:
        """(input, lag in samples) of each entry of the u that `step` reads, and of the box that `check` gets.

        The definition keeps the delay lines, one for each input, so a dead time is no state of a family.
        """
        return [(input, 0) for input in range(ports.nu)]

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        """Declares the states and their updates, and returns the outputs."""
        raise NotImplementedError

    @classmethod
    def sizes_of(cls, weights: Weights, ports: Ports) -> dict[str, Any]:
        """The fields that follow from the shapes of imported weights."""
        raise InputError("Weights of this family can only be imported as a model file.")

    def sized_like(self, weights: Weights, ports: Ports) -> Self:
        """With the sizes of imported weights, wherever none is given."""
        return self.model_validate(self.sizes_of(weights, ports) | self.model_dump(exclude_none=True))

    def size(self, name: str) -> Any:
        """A size that must have been chosen by now."""
        if (size := getattr(self, name)) is None:
            raise InputError(f"The architecture does not give {name!r}. Add it.")
        return size


class Continuous(Architecture):
    """A model in continuous time whose outputs are the plant's state. `step` is one control period."""

    control_period: float = Field(
        ge=1e-12, le=1e12, description="Seconds. Inputs jump only at its multiples."
    )
    hold: Literal["constant", "linear"] = Field("constant", description="How inputs move within a period.")

    def encode(self, scope: Scope, x: Value) -> Value:
        """From the plant's state to the hidden one."""
        raise NotImplementedError

    def advance(self, scope: Scope, h: Value, u: Value, change: Value, tau: Value) -> Value:
        """The hidden state after the share tau of a period, over all of which u moves by `change`."""
        raise NotImplementedError

    def decode(self, scope: Scope, ports: Ports, h: Value) -> Value:
        raise NotImplementedError


@dataclass(frozen=True)
class Family:
    """The search and the training are only named here, as "module:name" within the family's package, and
    are imported when first used. So checking a certificate loads neither."""

    architecture: type[Architecture]
    check: Callable[[Any, Ports, Weights, Weights, Box], Proof]
    """(architecture, ports, weights, witness, box of inputs). Part of the trusted checker."""
    recipe_at: str
    witness_at: str = "training:witness"
    peak_gain_at: str | None = None
    from_torch: Callable[[Weights], tuple[dict[str, Any], Weights] | None] | None = None
    """From a PyTorch state dict to (the architecture's fields, weights), or None if of another kind."""
    paths: Callable[[Any, Ports, Weights, Box], Any] | None = None
    """The checker's view of a family with taps of its own, which is too large for one sector system."""

    @property
    def recipe(self) -> type["Recipe"]:
        return self._imported(self.recipe_at)

    @property
    def witness(self) -> Callable[[Any, Ports, Weights, Box], Weights]:
        """(architecture, ports, weights, box of inputs)."""
        return self._imported(self.witness_at)

    @property
    def peak_gain(self) -> Callable[[Any, dict[str, Any], Box, Any], Any] | None:
        """(architecture, weights, box of inputs, |du|) to about the certified |dy|, differentiably."""
        return self._imported(self.peak_gain_at) if self.peak_gain_at else None

    def _imported(self, name: str) -> Any:
        return resolve_name(f"{_package(self.architecture)}.{name}")


def family_of_kind(kind: type[Architecture]) -> Family:
    """The FAMILY of the package whose equations these are."""
    return resolve_name(f"{_package(kind)}:FAMILY")


def _package(kind: type[Architecture]) -> str:
    return kind.__module__.rpartition(".")[0]
