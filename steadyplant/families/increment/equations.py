"""The step of an increment model."""

from typing import Literal

from steadyplant.engine import Value
from steadyplant.families.family import Ports, Scope
from steadyplant.families.nnarx.equations import Nnarx, Perceptron


class Increment(Perceptron):
    """x+ = x + U0 psi(UM ... psi(Uy x + Uu u + b1) ... + bM) + Ay x + Au u + b0   (Bonassi et al., 5.2.1 i)

    The outputs are the state: x, or x+ with feedthrough. The paper has no linear term. Without Ay the
    model is an integrator wherever its neurons saturate, and no certificate can hold.
    """

    family: Literal["increment"] = "increment"

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        x = scope.state(ports.ny)
        following = x + self.feed_forward(scope, x, u, ports.ny)
        scope.update(x, following)
        return following if ports.feedthrough else x

    def as_nnarx(self) -> Nnarx:
        """The same feedback loop, once x is taken into the linear term."""
        return Nnarx(lags=1, units=self.units, activation=self.activation)
