"""Limits as arrays, from a controller's spec or from one step's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.signals import by_name
from steadyplant.control.spec import LimitsSpec, OpenRange
from steadyplant.errors import InputError
from steadyplant.models.definition import Definition
from steadyplant.stability.intervals import Box


@dataclass(frozen=True)
class Limits:
    definition: Definition
    manipulated: list[str]
    mismatch: Mapping[str, tuple[float, float]]
    """Bounds on plant minus model, by which output limits are tightened."""
    inputs: Box
    rates: Array
    """This and `inputs` are (nu,), and mean nothing for a disturbance."""
    outputs: Box
    """(ny,), tightened."""

    def changed(self, spec: LimitsSpec) -> "Limits":
        if not (spec.input_limits or spec.rate_limits or spec.output_limits):
            return self
        definition, rates = self.definition, self.rates.copy()
        inputs, outputs = (np.array([box.low, box.high]) for box in (self.inputs, self.outputs))
        for name, ends in by_name(spec.input_limits, self.manipulated, "manipulated input").items():
            inputs[:, definition.inputs.index(name)] = self._certified(name, *ends)
        for name, rate in by_name(spec.rate_limits, self.manipulated, "manipulated input").items():
            rates[definition.inputs.index(name)] = rate
        for name, open_ends in by_name(spec.output_limits, definition.outputs, "output").items():
            outputs[:, definition.outputs.index(name)] = self._tightened(name, open_ends)
        return replace(self, inputs=Box(*inputs), rates=rates, outputs=Box(*outputs))

    def _certified(self, name: str, low: float, high: float) -> tuple[float, float]:
        least, most = self.definition.input_range[name]
        if low < least or high > most:
            raise InputError(
                f"The limits [{low}, {high}] of {name!r} leave its certified range, [{least}, {most}]. "
                "Narrow them, or recertify the model for a wider range."
            )
        return low, high

    def _tightened(self, name: str, ends: OpenRange) -> tuple[float, float]:
        """A mismatch of one sign loosens nothing: the bias has allowed for that already."""
        below, above = self.mismatch.get(name, (0.0, 0.0))
        low = -np.inf if ends[0] is None else ends[0] - min(below, 0.0)
        high = np.inf if ends[1] is None else ends[1] - max(above, 0.0)
        if low > high:
            raise InputError(
                f"The model's error in {name!r}, from {below:g} to {above:g}, leaves no room between its "
                f"limits {ends[0]:g} and {ends[1]:g}. Widen them, or train a better model."
            )
        return low, high
