"""Everything about a model but its weights: its equations, and how they meet the plant's signals."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.base.names import listing
from steadyplant.base.schema import Range, Schema
from steadyplant.engine import Graph, Value, concatenate
from steadyplant.errors import InputError
from steadyplant.families.family import Continuous, Ports, Scope
from steadyplant.families.registry import AnyArchitecture
from steadyplant.models.constraints import Constraint, check_compatible, constrain

MAX_SIGNALS = 64
MAX_DELAY = 2000

Names = Annotated[list[str], Field(min_length=1, max_length=MAX_SIGNALS)]
Delay = Annotated[int, Field(ge=0, le=MAX_DELAY)]


class Scaler(Schema):
    """The weights see (signal - offset) / scale."""

    offset: float = 0.0
    scale: float = Field(1.0, gt=0)


class Definition(Schema):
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

    @property
    def ports(self) -> Ports:
        return Ports(tuple(self.inputs), tuple(self.outputs), self.feedthrough)

    @property
    def delays(self) -> Indices:
        return np.array([self.delay.get(name, 0) for name in self.inputs])

    def scaling(self, names: Sequence[str]) -> tuple[Array, Array]:
        """The offsets and the scales of these signals."""
        scalers = [self.scalers.get(name) or Scaler() for name in names]
        return np.array([s.offset for s in scalers]), np.array([s.scale for s in scalers])

    def graph(self) -> Graph:
        """One step of the whole model, in the plant's units."""
        graph = Graph()
        scope = Scope(graph)
        offset, scale = self.scaling(self.inputs)
        y = self._unconstrained(scope, (graph.input(len(self.inputs)) - offset) / scale)
        offset, scale = self.scaling(self.outputs)
        graph.output(constrain(y * scale + offset, self.constraints, self.outputs))
        graph.past_outputs = [
            replace(p, offset=offset[p.output], scale=scale[p.output]) for p in scope.past_outputs(y)
        ]
        return graph

    def normalised_graph(self) -> Graph:
        """The same step on normalised signals."""
        graph = Graph()
        graph.output(y := self.step(Scope(graph), graph.input(len(self.inputs))))
        graph.past_outputs = Scope(graph).past_outputs(y)
        return graph

    def step(self, scope: Scope, u: Value) -> Value:
        """From normalised inputs to normalised outputs."""
        y = self._unconstrained(scope, u)
        if not self.constraints:
            return y
        offset, scale = self.scaling(self.outputs)
        return (constrain(y * scale + offset, self.constraints, self.outputs) - offset) / scale

    def _unconstrained(self, scope: Scope, u: Value) -> Value:
        late = [scope.past(u[j : j + 1], delay)[-1] for j, delay in enumerate(self.delays)]
        return self.architecture.step(scope, self.ports, concatenate(late))

    def check_weights(self, weights: Weights) -> None:
        """Raises InputError unless these are exactly the weights that the equations use."""
        shapes = {name: slots.shape for name, slots in self.graph().weights.items()}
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
