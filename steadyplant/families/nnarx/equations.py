"""The NNARX step."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from steadyplant.base.arrays import Weights
from steadyplant.engine import Value, concatenate, relu
from steadyplant.families.family import Architecture, Ports, Scope


class Perceptron(Architecture):
    """A feed-forward network with a linear bypass, on past outputs Y and inputs V."""

    units: Annotated[list[Annotated[int, Field(ge=1, le=64)]], Field(min_length=1, max_length=4)] | None = (
        None
    )
    activation: Literal["tanh", "relu"] = "tanh"

    optional_weights = frozenset({"Ay", "Au", "b0"})

    def feed_forward(self, scope: Scope, Y: Value, V: Value, ny: int) -> Value:
        """U0 psi(UM ... psi(Uy Y + Uu V + b1) ... + bM) + Ay Y + Au V + b0."""
        units, psi = self.size("units"), np.tanh if self.activation == "tanh" else relu
        w = psi(
            scope.weight("Uy", units[0], len(Y)) @ Y
            + scope.weight("Uu", units[0], len(V)) @ V
            + scope.weight("b1", units[0])
        )
        for layer, size in enumerate(units[1:], start=2):
            w = psi(scope.weight(f"U{layer}", size, len(w)) @ w + scope.weight(f"b{layer}", size))
        bypass = scope.weight("Ay", ny, len(Y)) @ Y + scope.weight("Au", ny, len(V)) @ V
        return scope.weight("U0", ny, len(w)) @ w + bypass + scope.weight("b0", ny)

    @classmethod
    def sizes_of(cls, weights: Weights, ports: Ports) -> dict[str, Any]:
        units = [len(weights["Uy"])]
        while f"U{len(units) + 1}" in weights:
            units.append(len(weights[f"U{len(units) + 1}"]))
        return {"units": units}


class Nnarx(Perceptron):
    """y = U0 psi(UM ... psi(Uy Y + Uu V + b1) ... + bM) + Ay Y + Au V + b0    (Bonassi et al., eq. 4)

    Y holds the `lags` outputs before this row and V the `lags` + 1 inputs before it, oldest first.
    With feedthrough V ends with this row's input. Ay and Au are a linear bypass, which the paper lacks.
    """

    family: Literal["nnarx"] = "nnarx"
    lags: int | None = Field(None, ge=1, le=32)

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        lags, ny = self.size("lags"), ports.ny
        V = concatenate(scope.past(u, lags + (not ports.feedthrough))[::-1][: lags + 1])
        Y = scope.state(lags * ny)
        y = self.feed_forward(scope, Y, V, ny)
        scope.update(Y, concatenate([Y[ny:], y]))
        return y

    @classmethod
    def sizes_of(cls, weights: Weights, ports: Ports) -> dict[str, Any]:
        return super().sizes_of(weights, ports) | {"lags": weights["Uy"].shape[-1] // ports.ny}
