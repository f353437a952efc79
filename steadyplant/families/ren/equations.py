"""The step of a recurrent equilibrium network."""

from typing import Literal

import numpy as np
from pydantic import Field

from steadyplant.engine import Value, concatenate
from steadyplant.families.family import Architecture, Ports, Scope


class Ren(Architecture):
    """A linear system in feedback with neurons (Revay, Wang and Manchester):

        w = tanh(C1 x + D11 w + D12 u + bv)
        x+ = A x + B1 w + B2 u + bx,    y = C2 x + D21 w + D22 u + by

    Each neuron reads only those before it, so D11 counts only below its diagonal. Without feedthrough,
    u is the input of the row before, which is then the first part of the state.
    """

    family: Literal["ren"] = "ren"
    order: int | None = Field(None, ge=1, le=32)
    """Of x."""
    neurons: int | None = Field(None, ge=1, le=64)

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        n, q, nu, ny = self.size("order"), self.size("neurons"), ports.nu, ports.ny
        u = scope.past(u, int(not ports.feedthrough))[-1]
        x, weight = scope.state(n), scope.weight
        v, D11 = weight("C1", q, n) @ x + weight("D12", q, nu) @ u + weight("bv", q), weight("D11", q, q)
        w = np.tanh(v[:1])
        for i in range(1, q):
            w = concatenate([w, np.tanh(D11[i : i + 1, :i] @ w + v[i : i + 1])])
        scope.update(
            x, weight("A", n, n) @ x + weight("B1", n, q) @ w + weight("B2", n, nu) @ u + weight("bx", n)
        )
        return (
            weight("C2", ny, n) @ x + weight("D21", ny, q) @ w + weight("D22", ny, nu) @ u + weight("by", ny)
        )
