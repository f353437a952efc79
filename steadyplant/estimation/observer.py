"""The observer of a controller: a copy of the model, and a Kalman filter for the load on each output.

The copy runs open loop, so its state converges at the model's certified rate whatever is measured. What
it leaves of an output is sensor noise v and the effect of loads, which are random walks. One is at the
plant's inputs, and reaches the output through that output's own lag. The other acts on it directly:

    slope[k] = pole slope[k-1] + w[k]
    bias[k] = bias[k-1] + slope[k] + d[k]
    residual[k] = bias[k] + v[k]

So the filter sees a load from its first effects, and foresees the rest. For a level the pole is 1, and a
load is a ramp. With the pole 0 it is a plain bias.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.estimation.calibration import correctors_of
from steadyplant.models.core import ModelCore

_AT_INPUTS = 0.4
"""The slope's gain, as a share of what it would be with no direct load. With 1 the filter overshoots."""


class Loads(NamedTuple):
    """Each is (ny,). The variances are in units of the noise's."""

    bias: Array
    slope: Array
    bias_variance: Array
    covariance: Array
    slope_variance: Array


@dataclass(frozen=True)
class LoadFilter:
    pole: Array
    gain: Array
    """The share of a surprise that goes to the bias, when every sample is measured. Below 1."""

    @cached_property
    def slope_gain(self) -> Array:
        return _AT_INPUTS * self.gain**2 / (1 + (1 - self.gain) * self.pole)

    @cached_property
    def _variances(self) -> tuple[Array, Array, Array]:
        """Of w and of d, for which these are the Kalman gains, and of the slope that they then leave."""
        kept, carried = 1 - self.gain, self.pole * self.slope_gain
        before = self.slope_gain / kept - carried
        after = before - self.slope_gain**2 / kept
        return before - self.pole**2 * after, self.gain**2 / kept - 2 * carried - before, after

    def settled(self, bias: Array, slope: Array) -> Loads:
        """With the variances that a long run of measurements leaves."""
        return Loads(bias, slope, self.gain, self.slope_gain, self._variances[2])

    def predicted(self, loads: Loads) -> Loads:
        """One sample on."""
        of_w, of_d, _ = self._variances
        slope, carried = self.pole * loads.slope, self.pole * loads.covariance
        spread = self.pole**2 * loads.slope_variance + of_w
        bias_variance = loads.bias_variance + 2 * carried + spread + of_d
        return Loads(loads.bias + slope, slope, bias_variance, carried + spread, spread)

    def corrected(self, loads: Loads, surprise: Array, used: Mask) -> Loads:
        """By the residuals less the predicted bias, where they are used."""
        weight, surprise = used / (loads.bias_variance + 1), np.where(used, surprise, 0.0)
        to_bias, to_slope = weight * loads.bias_variance, weight * loads.covariance
        return Loads(
            loads.bias + to_bias * surprise,
            loads.slope + to_slope * surprise,
            loads.bias_variance * (1 - to_bias),
            loads.covariance * (1 - to_bias),
            loads.slope_variance - to_slope * loads.covariance,
        )

    def growth(self, rows: int) -> Array:
        """(rows, ny) what a slope of 1 adds to the bias, from the next sample on."""
        return (self.pole ** np.arange(1, rows + 1)[:, None]).cumsum(axis=0)

    def lasting(self, bias: Array, slope: Array) -> Array:
        """The bias in the end or, for a level, its change at each sample."""
        level = self.pole == 1
        return np.where(level, slope, bias + slope * self.pole / (1 - self.pole + level))

    def frequency_response(self, omega: Array) -> tuple[Array, Array]:
        """(frequencies, ny) twice: from the residual to the bias, and to the slope."""
        back = np.exp(-1j * omega)[:, None]
        slope = self.slope_gain / (1 - self.pole * back)
        bias = (self.gain + self.pole * back * slope) / (1 - back)
        surprise = 1 / (1 + bias - self.gain)
        return bias * surprise, slope * surprise


def sensor_noise(model: ModelCore) -> Array | None:
    """(ny,) standard deviations: the level of each identified noise spectrum at high frequencies.

    None for weights that were trained elsewhere.
    """
    if not any(name.startswith("corrector.") for name in model.extras):
        return None
    z, variances = np.exp(1j * np.linspace(np.pi / 4, np.pi, 16))[:, None, None], []
    for corrector in correctors_of(model):
        A, C, Q, R = corrector.disturbance.state_space()
        rows = C @ np.linalg.inv(z * np.eye(len(A)) - A)
        variances.append(R + np.einsum("fi,ij,fj->", rows, Q, rows.conj()).real / len(z))
    return np.sqrt(variances) * model.definition.scaling(model.definition.outputs)[1]
