"""Everything about a model but its weights: its equations, and how they meet the plant's signals."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.base.names import listing
from steadyplant.base.schema import Range, Schema
from steadyplant.engine import Graph, Value, concatenate
from steadyplant.engine.graph import PastOutput
from steadyplant.errors import InputError
from steadyplant.families.family import Continuous, Ports, Scope
from steadyplant.families.registry import AnyArchitecture
from steadyplant.models.constraints import Constraint, check_compatible, constrain
from steadyplant.models.taps import Taps

MAX_SIGNALS = 128
MAX_DELAY = 2000

Names = Annotated[list[str], Field(min_length=1, max_length=MAX_SIGNALS)]
Delay = Annotated[int, Field(ge=0, le=MAX_DELAY)]


class Scaler(Schema):
    """The weights see (signal - offset) / scale."""

    offset: float = 0.0
    scale: float = Field(1.0, gt=0)


class Layout(NamedTuple):
    """The parts of a model's state."""

    lines: slice
    core: slice
    sums: slice


class Definition(Schema):
    """Delay lines, the architecture's equations (the core), a sum for each level, and the constraints.

    The state is [lines, core, sums]. A sum is its level's last value, normalised like the output.
    """

    architecture: AnyArchitecture
    inputs: Names
    outputs: Names
    units: dict[str, str | None] = {}
    sample_time: float = Field(gt=0)
    feedthrough: bool
    delay: dict[str, Delay] = {}
    """Dead times in samples, on top of the one sample that a model without feedthrough always has."""
    scalers: dict[str, Scaler] = {}
    input_range: dict[str, Range]
    constraints: list[Constraint] = []
    integrating: Names | None = None
    """The levels: outputs with y[k] = y[k-1] + rate[k], where the architecture gives the rate."""
    rate_scalers: dict[str, Scaler] | None = None
    """Of each level's change per sample."""

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        signals = {*self.inputs, *self.outputs}
        if len(signals) < len(self.inputs) + len(self.outputs):
            raise ValueError("inputs and outputs must all have different names")
        if self.input_range.keys() != set(self.inputs):
            raise ValueError(
                f"input_range must have an entry for each of {listing(self.inputs)}, and no other"
            )
        if strays := [*(self.scalers.keys() - signals), *(self.delay.keys() - set(self.inputs))]:
            raise ValueError(f"scalers and delay name {listing(strays)}, which the model does not have")
        if isinstance(self.architecture, Continuous) and (self.delay or self.constraints):
            raise ValueError("a model in continuous time has no dead times and no output constraints")
        check_compatible(self.constraints)
        if any(name not in self.outputs for constraint in self.constraints for name in constraint.outputs):
            raise ValueError("a constraint names a signal that is not an output")
        return self

    @model_validator(mode="after")
    def _levels_agree(self) -> Self:
        levels = self.integrating or []
        if len(set(levels) & set(self.outputs)) < len(levels):
            raise ValueError(f"integrating must name some of the outputs {listing(self.outputs)}, each once")
        if strays := [name for name in self.rate_scalers or {} if name not in levels]:
            raise ValueError(f"rate_scalers names {listing(strays)}, which integrating does not")
        if levels and isinstance(self.architecture, Continuous):
            raise ValueError("a model in continuous time has no integrating outputs")
        if bound := [name for name in levels if any(name in c.outputs for c in self.constraints)]:
            raise ValueError(f"the integrating outputs {listing(bound)} cannot be in a constraint")
        return self

    @property
    def ports(self) -> Ports:
        return Ports(tuple(self.inputs), tuple(self.outputs), self.feedthrough)

    @property
    def delays(self) -> Indices:
        """(nu,) `delay` alone. The architecture may add dead times of its own: see `taps`."""
        return np.array([self.delay.get(name, 0) for name in self.inputs])

    @property
    def taps(self) -> Taps:
        """What the core reads: the architecture's taps, each later by its input's `delay`."""
        sources, lags = np.array(self.architecture.taps(self.ports), dtype=int).reshape(-1, 2).T
        if not ((sources >= 0) & (sources < len(self.inputs)) & (lags >= 0) & (lags <= MAX_DELAY)).all():
            raise InputError(f"Each path must start at an input, and be 0 to {MAX_DELAY} samples late.")
        return Taps(sources, lags + self.delays[sources], len(self.inputs))

    @property
    def levels(self) -> Indices:
        """The places of the integrating outputs among the outputs, in the order of their sums."""
        return np.flatnonzero([name in (self.integrating or ()) for name in self.outputs])

    @property
    def layout(self) -> Layout:
        lines = self.taps.size
        size = lines + len(self.core_graph().states)
        sums = size - len(self.levels)
        return Layout(slice(0, lines), slice(lines, sums), slice(sums, size))

    def of_rates(self) -> "Definition":
        """The model without its sums: each level's name then stands for its change per sample."""
        if not self.integrating:
            return self
        rates = {name: (self.rate_scalers or {}).get(name, Scaler()) for name in self.integrating}
        return self.model_copy(
            update={"integrating": None, "rate_scalers": None, "scalers": self.scalers | rates}
        )

    def scaling(self, names: Sequence[str]) -> tuple[Array, Array]:
        """The offsets and the scales of these signals."""
        scalers = [self.scalers.get(name) or Scaler() for name in names]
        return np.array([s.offset for s in scalers]), np.array([s.scale for s in scalers])

    def graph(self) -> Graph:
        """One step of the whole model, in the plant's units."""
        scope, (offset, scale) = Scope(Graph()), self.scaling(self.inputs)
        u = (scope.graph.input(len(self.inputs)) - offset) / scale
        return self._in_plant_units(scope, self.taps.step(scope, u))

    def core_graph(self) -> Graph:
        """The same without the delay lines: its inputs are the taps, and its state is [core, sums]."""
        scope, (offset, scale), sources = Scope(Graph()), self.scaling(self.inputs), self.taps.sources
        taps = (scope.graph.input(len(sources)) - offset[sources]) / scale[sources]
        return self._in_plant_units(scope, taps)

    def undelayed_graph(self) -> Graph:
        """The core with every tap on the present input. It has the whole model's steady states."""
        scope, (offset, scale) = Scope(Graph()), self.scaling(self.inputs)
        u = (scope.graph.input(len(self.inputs)) - offset) / scale
        return self._in_plant_units(scope, u[self.taps.sources])

    def _in_plant_units(self, scope: Scope, taps: Value) -> Graph:
        graph, y = scope.graph, self._unconstrained(scope, taps)
        offset, scale = self.scaling(self.outputs)
        graph.output(constrain(y * scale + offset, self.constraints, self.outputs))
        graph.past_outputs = [
            replace(p, offset=offset[p.output], scale=scale[p.output]) for p in self._past_outputs(graph, y)
        ]
        return graph

    def _past_outputs(self, graph: Graph, y: Value) -> list[PastOutput]:
        # A sum is a past output too, but measuring it does not give the rest of the state.
        return [] if self.integrating else Scope(graph).past_outputs(y)

    def normalised_graph(self) -> Graph:
        """The same step on normalised signals."""
        graph = Graph()
        graph.output(y := self.step(Scope(graph), graph.input(len(self.inputs))))
        graph.past_outputs = self._past_outputs(graph, y)
        return graph

    def step(self, scope: Scope, u: Value) -> Value:
        """From normalised inputs to normalised outputs."""
        return self.core_step(scope, self.taps.step(scope, u))

    def core_step(self, scope: Scope, taps: Value) -> Value:
        """The same from normalised taps."""
        y = self._unconstrained(scope, taps)
        if not self.constraints:
            return y
        offset, scale = self.scaling(self.outputs)
        return (constrain(y * scale + offset, self.constraints, self.outputs) - offset) / scale

    def _unconstrained(self, scope: Scope, taps: Value) -> Value:
        y, levels = self.architecture.step(scope, self.ports, taps), self.levels
        if not len(levels):
            return y
        scale = self.scaling(self.outputs)[1][levels]
        rate_offset, rate_scale = (part[levels] for part in self.of_rates().scaling(self.outputs))
        sums = scope.state(len(levels))
        following = sums + (y[levels] * (rate_scale / scale) + rate_offset / scale)
        scope.update(sums, following)
        order = np.arange(len(y))
        order[levels] = len(y) + np.arange(len(levels))
        return concatenate([y, following])[order]

    def check_weights(self, weights: Weights) -> None:
        """Raises InputError unless these are exactly the weights that the equations use."""
        shapes = {name: slots.shape for name, slots in self.core_graph().weights.items()}
        if missing := [name for name in shapes if name not in weights]:
            raise InputError(f"The weights {listing(missing)} are missing. Give them, as zeros if they are.")
        if unknown := [name for name in weights if name not in shapes]:
            raise InputError(f"This model has no weights {listing(unknown)}. It has {listing(list(shapes))}.")
        for name, shape in shapes.items():
            if weights[name].shape != shape:
                raise InputError(
                    f"The weight {name!r} must have the shape {shape}, not {weights[name].shape}."
                )
            if not (np.abs(weights[name]) < 1e30).all():
                raise InputError(f"The weight {name!r} has an entry that is not a finite number below 1e30.")

    def sha256(self, weights: Weights) -> str:
        """Of this definition as JSON with sorted keys, then each weight by name, as little-endian float64.

        Nulls are left out, so a field that a later release adds with the default None changes no hash.
        """
        fields = self.model_dump(mode="json", exclude_none=True)
        digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode())
        for name in sorted(weights):
            digest.update(name.encode() + weights[name].astype("<f8").tobytes())
        return digest.hexdigest()
