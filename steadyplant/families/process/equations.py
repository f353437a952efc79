"""The step of a process model: low-order transfer functions with dead times, between static curves."""

from typing import Literal

import numpy as np
from pydantic import Field

from steadyplant.base.schema import Schema
from steadyplant.engine import Tensor, Value, concatenate
from steadyplant.errors import InputError
from steadyplant.families.family import Architecture, Ports, Scope

DEGREE = 5
"""Of the polynomial in a curve."""


class Section(Schema):
    """A transfer function of order two from one input to one output, which are given by their places."""

    output: int = Field(ge=0)
    input: int = Field(ge=0)
    lag: int = Field(ge=0)
    """The whole samples of its dead time."""
    curved: bool = False
    """Whether the input passes through a curve first."""


class Process(Architecture):
    """Each output is offset + g(the sum of its sections), with g the identity unless the output is curved.

    A section, with f the identity unless it is curved, is

        w         = (1 - fraction) f(u[k - lag]) + fraction f(u[k - lag - 1])
        velocity+ = (1 - damping) velocity + stiffness (w - position)
        position+ = position + velocity+

    and adds gain position + lead velocity, taken after the step if there is feedthrough. Its poles p and q
    have damping = 1 - p q and stiffness = (1 - p) (1 - q). The state is [positions, velocities].
    """

    family: Literal["process"] = "process"
    sections: list[Section] | None = Field(None, min_length=1, max_length=20_000)
    curved_outputs: list[int] | None = Field(None, max_length=1000)
    curves: bool | None = None
    """False keeps the model linear. By default there is a curve wherever the log shows one."""

    def taps(self, ports: Ports) -> list[tuple[int, int]]:
        """Every section's newer tap, and then every section's older one."""
        if self.sections is None:
            return super().taps(ports)
        return [(section.input, section.lag + older) for older in (0, 1) for section in self.sections]

    def sums(self, ports: Ports) -> np.ndarray:
        """(ny, sections), with a 1 where a section adds to an output."""
        places = [section.output for section in self.size("sections")]
        curved = self.curved_outputs or []
        if not all(0 <= place < ports.ny for place in places + curved) or len(set(curved)) < len(curved):
            raise InputError(f"Sections and curves must name outputs 0 to {ports.ny - 1}, a curve each once.")
        return np.eye(ports.ny)[:, places]

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        n = len(self.size("sections"))
        curved = [s for s, section in enumerate(self.size("sections")) if section.curved]
        newer, older = (_with_curves(scope.part("input"), taps, curved) for taps in (u[:n], u[n:]))
        w = newer + scope.weight("fraction", n) * (older - newer)
        position, velocity = scope.state(n), scope.state(n)
        next_velocity = (
            velocity - scope.weight("damping", n) * velocity + scope.weight("stiffness", n) * (w - position)
        )
        next_position = position + next_velocity
        scope.update(position, next_position)
        scope.update(velocity, next_velocity)
        if ports.feedthrough:
            position, velocity = next_position, next_velocity
        parts = scope.weight("gain", n) * position + scope.weight("lead", n) * velocity
        total = parts.sum_by(self.sums(ports).argmax(axis=0), ports.ny)
        y = _with_curves(scope.part("output"), total, self.curved_outputs or [])
        return y + scope.weight("offset", ports.ny)


def curve(coefficients: Tensor, low: Tensor, high: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The value and slope of sum_m coefficients[m] x^m, which beyond low and high goes on straight."""
    inside = np.minimum(np.maximum(x, low), high)
    value, slope = coefficients[DEGREE] * inside + coefficients[DEGREE - 1], coefficients[DEGREE]
    for power in range(DEGREE - 2, -1, -1):
        value, slope = value * inside + coefficients[power], slope * inside + value
    return value + slope * (x - inside), slope


def _with_curves(scope: Scope, x: Value, places: list[int]) -> Value:
    if not places:
        return x
    count = len(places)
    limits = scope.weight("low", count), scope.weight("high", count)
    values, _ = curve(scope.weight("curve", DEGREE + 1, count), *limits, x[places])
    order = np.arange(len(x))
    order[places] = len(x) + np.arange(count)
    return concatenate([x, values])[order]
