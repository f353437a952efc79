"""The stack. Each layer reads the new output of the one below."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from steadyplant.base.arrays import Weights
from steadyplant.engine import Value
from steadyplant.families.family import Architecture, Ports, Scope

Units = Annotated[list[Annotated[int, Field(ge=1, le=256)]], Field(min_length=1, max_length=8)]


class Gated(Architecture):
    """y = C h + by, where h is the top layer's output before the step, or after it with feedthrough."""

    units: Units | None = None
    """One entry a layer."""

    gates: ClassVar[str]
    """A letter for each affine map `a` of a layer, whose weights are Wa, Ua and ba."""

    def layer(self, scope: Scope, u: Value, units: int) -> tuple[Value, Value]:
        """The layer's output before and after the step."""
        raise NotImplementedError

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        for index, units in enumerate(self.size("units")):
            before, u = self.layer(scope.part(f"layers.{index}"), u, units)
        h = u if ports.feedthrough else before
        return scope.weight("C", ports.ny, len(h)) @ h + scope.weight("by", ports.ny)

    @classmethod
    def sizes_of(cls, weights: Weights, ports: Ports) -> dict[str, Any]:
        units: list[int] = []
        while units == [] or f"layers.{len(units)}.Wf" in weights:
            units.append(len(weights[f"layers.{len(units)}.Wf"]))
        return {"units": units}


def argument(scope: Scope, gate: str, u: Value, h: Value) -> Value:
    """Wa u + Ua h + ba."""
    n = len(h)
    return (
        scope.weight(f"W{gate}", n, len(u)) @ u
        + scope.weight(f"U{gate}", n, n) @ h
        + scope.weight(f"b{gate}", n)
    )
