"""What one step hands to the next, through the caller, so that the controller itself keeps nothing.

Any controller on the same signals can read it. One on another model finds its own state from `history`.
"""

import json
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.control.screening import Feed, Sensor
from steadyplant.errors import InputError
from steadyplant.estimation import codec
from steadyplant.estimation.observer import Loads
from steadyplant.models.definition import Definition


class Carried(NamedTuple):
    model: Array
    """The first bytes of the model's hash. The next four are of use to that model alone."""
    x: Array
    target_x: Array
    target_y: Array
    watch: Array
    clock: Array
    """The step's time or NaN, and the steps since the last swap of model or tuning."""
    history: Array
    """(rows, nu) the latest applied inputs, oldest first."""
    plan: Array
    """(rows, nu) from the input that the step returned. The last row is the target."""
    feeds: Array
    """(fields, nu)."""
    move_weights: Array
    output_weights: Array
    modelled: Array
    """(2, ny) the model's outputs at the last measurement, and their changes since the one before."""
    loads: Array
    sensors: Array
    """Both are (fields, ny)."""


_OF_INPUTS = {"history": (None,), "plan": (None,), "feeds": (len(fields(Feed)),), "move_weights": ()}
_OF_OUTPUTS = {
    "output_weights": (),
    "modelled": (2,),
    "loads": (len(Loads._fields),),
    "sensors": (len(fields(Sensor)),),
}
"""The lengths of their other axes. None is any."""


class Carrier:
    """To and from text, in which the signals are in the order of their names."""

    def __init__(self, definition: Definition) -> None:
        inputs, outputs = definition.inputs, definition.outputs
        self._owner = json.dumps([sorted(inputs), sorted(outputs), f"{definition.sample_time:.4g}"]).encode()
        orders = dict.fromkeys(_OF_INPUTS, np.argsort(inputs)) | dict.fromkeys(
            _OF_OUTPUTS, np.argsort(outputs)
        )
        shapes: dict[str, tuple] = {"clock": (2,), "target_y": (len(outputs),)}
        shapes |= {field: (*axes, len(inputs)) for field, axes in _OF_INPUTS.items()}
        shapes |= {field: (*axes, len(outputs)) for field, axes in _OF_OUTPUTS.items()}
        self._shapes = [shapes.get(field, (None,)) for field in Carried._fields]
        self._sorting = [orders.get(field, slice(None)) for field in Carried._fields]
        self._restoring = [np.argsort(orders[f]) if f in orders else slice(None) for f in Carried._fields]

    def dumps(self, carried: Carried) -> str:
        parts = [part[..., order] for part, order in zip(carried, self._sorting, strict=True)]
        return codec.dumps(parts, self._owner)

    def loads(self, text: str) -> Carried:
        parts = codec.loads(text, self._owner)
        if parts is None or len(parts) != len(self._shapes) or not all(map(_fits, parts, self._shapes)):
            raise InputError(
                "The state is damaged, or is not from a controller with these signals and this sample time. "
                "Pass back the state of the last reply unchanged, or null to start afresh."
            )
        return Carried(*(part[..., order] for part, order in zip(parts, self._restoring, strict=True)))


def _fits(part: Array, shape: tuple) -> bool:
    if part.ndim != len(shape) or (part.ndim > 1 and not part.size):
        return False
    return all(length in (None, own) for own, length in zip(part.shape, shape, strict=True))
