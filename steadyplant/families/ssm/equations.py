"""The step of a structured state-space model."""

from typing import Literal

import numpy as np
from pydantic import Field

from steadyplant.engine import Value, concatenate
from steadyplant.families.family import Architecture, Ports, Scope


class Ssm(Architecture):
    """Each layer is a linear block and a static map, from v to the next layer's v:

        x+ = A x + B v,    s = (x+, v),    v+ = W2 tanh(W1 s + b1) + S s + b2

    Without feedthrough the first layer has s = x. Nothing feeds back around a nonlinearity, so the
    model is incrementally stable for every input as long as each A is stable, and it can resonate.
    """

    family: Literal["ssm"] = "ssm"
    layers: int | None = Field(None, ge=1, le=12)
    modes: int | None = Field(None, ge=1, le=64)
    """Pairs of poles in each layer."""
    hidden: int | None = Field(None, ge=1, le=256)
    """Neurons in each layer."""
    width: int | None = Field(None, ge=1, le=128)
    """Signals between two layers."""

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        n, hidden, v = 2 * self.size("modes"), self.size("hidden"), u
        for index, width in enumerate(self.widths(ports)[1:]):
            layer = scope.part(f"layers.{index}")
            x = layer.state(n)
            following = layer.weight("A", n, n) @ x + layer.weight("B", n, len(v)) @ v
            layer.update(x, following)
            s = concatenate([following, v]) if index or ports.feedthrough else x
            h = np.tanh(layer.weight("W1", hidden, len(s)) @ s + layer.weight("b1", hidden))
            v = (
                layer.weight("W2", width, hidden) @ h
                + layer.weight("S", width, len(s)) @ s
                + layer.weight("b2", width)
            )
        return v

    def widths(self, ports: Ports) -> list[int]:
        """Of v, from the inputs to the outputs."""
        return [ports.nu, *[self.size("width")] * (self.size("layers") - 1), ports.ny]
