"""The linear model's step."""

from typing import Any, Literal

from pydantic import Field

from steadyplant.base.arrays import Weights
from steadyplant.engine import Value
from steadyplant.families.family import Architecture, Ports, Scope


class Linear(Architecture):
    """x+ = A x + B u,   y = C x + D u + by. There is a D only with feedthrough."""

    family: Literal["linear"] = "linear"
    order: int | None = Field(None, ge=1, le=256)
    lags: int | None = Field(None, ge=1, le=64)
    """Of the least-squares ARX model that is reduced to that order to start from."""
    refine: bool | None = None
    """Whether the start is then refined on simulation error."""

    optional_weights = frozenset({"D", "by"})

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        n = self.size("order")
        x = scope.state(n)
        scope.update(x, scope.weight("A", n, n) @ x + scope.weight("B", n, ports.nu) @ u)
        y = scope.weight("C", ports.ny, n) @ x + scope.weight("by", ports.ny)
        return y + scope.weight("D", ports.ny, ports.nu) @ u if ports.feedthrough else y

    @classmethod
    def sizes_of(cls, weights: Weights, ports: Ports) -> dict[str, Any]:
        return {"order": len(weights["A"])}
