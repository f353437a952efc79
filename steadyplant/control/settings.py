"""The settings that a step may replace, as arrays in the order of the model's signals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import cached_property
from typing import Any

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.base.signals import by_name
from steadyplant.control.spec import Adjustable, OpenRange
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box

_FIELDS = tuple(Adjustable.model_fields)


@dataclass(frozen=True)
class Settings:
    """Arrays of inputs are (nu,), and mean nothing for a disturbance."""

    model: ModelCore
    manipulated: list[str]
    certified: Box
    """Where input limits may lie."""
    margins: Mapping[str, tuple[float, float]]
    """Bounds on plant minus model, by which output limits are tightened."""
    inputs: Box
    rates: Array
    outputs: Box
    """(ny,), tightened."""
    ranks: Array
    input_targets: Array
    """NaN where there is none."""
    costs: Array
    """(nu + ny,)."""
    output_weights: Array
    move_weights: Array

    @classmethod
    def usual(
        cls,
        model: ModelCore,
        manipulated: list[str],
        certified: Box,
        margins: Mapping[str, tuple[float, float]],
        inputs: Box,
    ) -> "Settings":
        """Before any spec, and before the tuning has chosen the move weights."""
        nu, ny = len(model.definition.inputs), len(model.definition.outputs)
        return cls(
            model,
            manipulated,
            certified,
            margins,
            inputs,
            rates=np.full(nu, np.inf),
            outputs=Box.around_zero(ny),
            ranks=np.ones(ny),
            input_targets=np.full(nu, np.nan),
            costs=np.zeros(nu + ny),
            output_weights=np.ones(ny),
            move_weights=np.full(nu, np.nan),
        )

    @cached_property
    def moved(self) -> Mask:
        return np.isin(self.model.definition.inputs, self.manipulated)

    @cached_property
    def limited(self) -> Mask:
        return np.isfinite(self.outputs.low) | np.isfinite(self.outputs.high)

    @cached_property
    def optimises(self) -> bool:
        """Whether the target has more to do than to meet the reference."""
        return bool(self.costs.any() or np.isfinite(self.input_targets).any())

    def changed(self, spec: Adjustable) -> "Settings":
        if not any(getattr(spec, field) for field in _FIELDS):
            return self
        definition = self.model.definition
        inputs, outputs = definition.inputs, definition.outputs
        settling = [name for name in outputs if name not in (definition.integrating or ())]

        def of_inputs(given: Mapping[str, Any]) -> dict[str, Any]:
            return by_name(given, self.manipulated, "manipulated input")

        def of_outputs(given: Mapping[str, Any]) -> dict[str, Any]:
            return by_name(given, outputs, "output")

        limits = {name: self._certified(name, *ends) for name, ends in of_inputs(spec.input_limits).items()}
        tightened = {
            name: self._tightened(name, ends) for name, ends in of_outputs(spec.output_limits).items()
        }
        costs = by_name(spec.costs, self.manipulated + settling, "manipulated input or settling output")
        weights = _with(self.output_weights, outputs, of_outputs(spec.output_weights))
        if not weights.any():
            raise InputError(
                "Every output has the weight 0, so there is nothing to control. Raise one of them."
            )
        return replace(
            self,
            inputs=Box(*_with(np.array([self.inputs.low, self.inputs.high]), inputs, limits)),
            rates=_with(self.rates, inputs, of_inputs(spec.rate_limits)),
            outputs=Box(*_with(np.array([self.outputs.low, self.outputs.high]), outputs, tightened)),
            ranks=_with(self.ranks, outputs, of_outputs(spec.ranks)),
            input_targets=_with(self.input_targets, inputs, of_inputs(spec.input_targets)),
            costs=_with(self.costs, inputs + outputs, costs),
            output_weights=weights,
            move_weights=_with(self.move_weights, inputs, of_inputs(spec.move_weights)),
        )

    def _certified(self, name: str, low: float, high: float) -> tuple[float, float]:
        place = self.model.definition.inputs.index(name)
        least, most = self.certified.low[place], self.certified.high[place]
        if low < least or high > most:
            raise InputError(
                f"The limits [{low}, {high}] of {name!r} leave its certified range, {_inwards(least, most)}. "
                "Narrow them, or recertify the model for a wider range."
            )
        return low, high

    def _tightened(self, name: str, ends: OpenRange) -> tuple[float, float]:
        """A mismatch of one sign loosens nothing: the bias has allowed for that already."""
        below, above = self.margins.get(name, (0.0, 0.0))
        low = -np.inf if ends[0] is None else ends[0] - min(below, 0.0)
        high = np.inf if ends[1] is None else ends[1] - max(above, 0.0)
        if low > high:
            raise InputError(
                f"The model's error in {name!r}, from {below:g} to {above:g}, leaves no room between its "
                f"limits {ends[0]:g} and {ends[1]:g}. Widen them, or train a better model."
            )
        return low, high


def _with(values: Array, names: list[str], given: Mapping[str, Any]) -> Array:
    """A copy, with these entries of its last axis replaced."""
    values = values.copy()
    for name, value in given.items():
        values[..., names.index(name)] = value
    return values


def _inwards(low: float, high: float) -> str:
    """To six digits, such that what is printed is accepted."""
    ends = zip((low, high), (ROUND_CEILING, ROUND_FLOOR), strict=True)
    return str([float(Context(6, rounding).create_decimal(repr(float(end)))) for end, rounding in ends])
