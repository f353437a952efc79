"""The step of an echo state network."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from steadyplant.base.arrays import Weights
from steadyplant.engine import Value
from steadyplant.families.family import Architecture, Ports, Scope


class Esn(Architecture):
    """x+ = (1 - leak) x + leak tanh(Wx x + Wu u + Wy y + bx),   y = Wout1 x + Wout2 u_prev + by

    This is eq. 9 of Bonassi et al. with a leak and biases. The state is x, then u_prev. With feedthrough
    the model reports the y of the next state. Only Wout1, Wout2 and by are fitted.
    """

    family: Literal["esn"] = "esn"
    units: int | None = Field(None, ge=1, le=1000)
    leak: float | None = Field(None, gt=0, le=1)
    input_scaling: float | None = Field(None, gt=0, le=100)
    feedback_scaling: float | None = Field(None, ge=0, le=100)
    ridge: float | None = Field(None, gt=0)

    optional_weights = frozenset({"bx", "by"})

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        n, nu, ny = self.size("units"), ports.nu, ports.ny

        def readout(x: Value, u: Value) -> Value:
            return (
                scope.weight("Wout1", ny, n) @ x + scope.weight("Wout2", ny, nu) @ u + scope.weight("by", ny)
            )

        x = scope.state(n)
        y = readout(x, scope.past(u, 1)[1])
        driven = scope.weight("Wu", n, nu) @ u + scope.weight("Wy", n, ny) @ y + scope.weight("bx", n)
        following = x + self.size("leak") * (np.tanh(scope.weight("Wx", n, n) @ x + driven) - x)
        scope.update(x, following)
        return readout(following, u) if ports.feedthrough else y

    @classmethod
    def sizes_of(cls, weights: Weights, ports: Ports) -> dict[str, Any]:
        return {"units": len(weights["Wx"]), "leak": 1.0}
