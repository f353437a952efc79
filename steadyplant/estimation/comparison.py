"""A free run beside what was measured, in the normalised units that disturbances are modelled in."""

from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.estimation.disturbance import Trace, driving_signals
from steadyplant.models.definition import Definition

_DIVERGED = 1e6


@dataclass(frozen=True)
class Comparison:
    inputs: Array
    simulated: Array
    measured: Array
    feedthrough: bool

    @classmethod
    def of(cls, definition: Definition, record: Record, simulated: Array) -> "Comparison":
        """From signals in the plant's units."""
        u_offset, u_scale = definition.scaling(definition.inputs)
        offset, scale = definition.scaling(definition.outputs)
        simulated = np.nan_to_num((simulated - offset) / scale, nan=_DIVERGED).clip(-_DIVERGED, _DIVERGED)
        inputs, measured = (record.inputs - u_offset) / u_scale, (record.outputs - offset) / scale
        return cls(inputs, simulated, measured, definition.feedthrough)

    def trace(self, output: int) -> Trace:
        simulated = self.simulated[:, output]
        signals = driving_signals(self.inputs, simulated, self.feedthrough)
        return Trace(self.measured[:, output] - simulated, signals)
