"""The flow function of Aguiar, Das and Johansson, around a GRU cell."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from steadyplant.engine import Graph, Value, concatenate
from steadyplant.families.family import Continuous, Ports, Scope
from steadyplant.families.gru import Gru

CELL = Gru()
Layers = Annotated[list[Annotated[int, Field(ge=1, le=256)]], Field(min_length=1, max_length=4)]


class Flow(Continuous):
    """From the state x0, at the share tau of control period n:

        h[0] = tanh(encoder(x0)),    h[k+1] = cell(h[k], u[k], 1)
        x = decoder(h[n] + tau (cell(h[n], u[n], tau) - h[n])) + (1 - tau) e[n]

    e[0] = x0 - decoder(h[0]) and every later e is zero, so x is x0 at time 0 and is continuous. The
    cell also reads each input's change over the period, if inputs are piecewise linear.
    """

    family: Literal["flow"] = "flow"
    units: int | None = Field(None, ge=1, le=256)
    hidden: Layers | None = Field(None, description="The tanh layers of the encoder, and of the decoder.")

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        """One whole period under a constant input. The output is the state at its start."""
        h, e = scope.state(self.size("units")), scope.state(ports.ny)
        no_change, whole = scope.graph.lift(np.zeros(ports.nu)), scope.graph.lift(np.ones(1))
        scope.update(h, self.advance(scope, h, u, no_change, whole))
        # The encoder acts before the first step, but its weights are the model's too.
        encoder = Graph()
        self.encode(Scope(encoder), encoder.input(ports.ny))
        for name, slots in encoder.weights.items():
            scope.weight(name, *slots.shape)
        scope.update(e, scope.graph.lift(np.zeros(ports.ny)))
        return self.decode(scope, ports, h) + e

    def encode(self, scope: Scope, x: Value) -> Value:
        return np.tanh(_perceptron(scope.part("encoder"), x, self.size("hidden"), self.size("units")))

    def advance(self, scope: Scope, h: Value, u: Value, change: Value, tau: Value) -> Value:
        drive = concatenate([u, change, tau] if self.hold == "linear" else [u, tau])
        return h + tau * (CELL.cell(scope.part("cell"), drive, h) - h)

    def decode(self, scope: Scope, ports: Ports, h: Value) -> Value:
        return _perceptron(scope.part("decoder"), h, self.size("hidden"), ports.ny)


def _perceptron(scope: Scope, x: Value, hidden: list[int], outputs: int) -> Value:
    """Layers W1, W2, ... with tanh, then W0 of the last and S of x."""
    w = x
    for layer, size in enumerate(hidden, start=1):
        w = np.tanh(scope.weight(f"W{layer}", size, len(w)) @ w + scope.weight(f"b{layer}", size))
    return (
        scope.weight("W0", outputs, len(w)) @ w
        + scope.weight("S", outputs, len(x)) @ x
        + scope.weight("b0", outputs)
    )
