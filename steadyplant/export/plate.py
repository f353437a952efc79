"""The nameplate that every export carries: what the model is, where it starts, and what is proved of it."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from steadyplant import __version__
from steadyplant.base.arrays import Array
from steadyplant.base.schema import Range, Schema
from steadyplant.base.signals import by_name
from steadyplant.errors import InputError
from steadyplant.families.family import Continuous
from steadyplant.models.core import ModelCore


class Plate(Schema):
    generator: str = f"steadyplant {__version__}"
    model_sha256: str
    certified: Literal["delta_iss", "iss", "none"]
    """The strongest claim of the certificate."""
    input_range: dict[str, Range]
    any_input: bool
    """Whether that claim holds outside `input_range` as well."""
    inputs: list[str]
    outputs: list[str]
    units: dict[str, str | None]
    sample_time: float
    initial_input: list[float]
    initial_state: list[float]
    """At rest under `initial_input`, unless the model never rests or is in continuous time."""

    @classmethod
    def of(cls, model: ModelCore, start: Mapping[str, float] | None = None) -> "Plate":
        """`start` gives the first levels of inputs and, for a model in continuous time, of outputs."""
        definition, certificate = model.definition, model.certificate
        u, state = _start(model, start or {})
        weaker: Literal["iss", "none"] = "iss" if certificate.iss.certified else "none"
        return cls(
            model_sha256=certificate.model_sha256,
            certified="delta_iss" if certificate.delta_iss.certified else weaker,
            input_range={name: definition.input_range[name] for name in definition.inputs},
            any_input=certificate.any_input,
            inputs=definition.inputs,
            outputs=definition.outputs,
            units={name: definition.units.get(name) for name in definition.inputs + definition.outputs},
            sample_time=definition.sample_time,
            initial_input=u.tolist(),
            initial_state=state.tolist(),
        )

    @property
    def claim(self) -> str:
        """One sentence, with no text of the user's in it."""
        if self.certified == "none":
            return "NOT CERTIFIED: nothing is proved about this model's stability."
        kind = (
            "incrementally input-to-state stable"
            if self.certified == "delta_iss"
            else "input-to-state stable"
        )
        return f"Certified {kind}, for {'any input' if self.any_input else 'inputs in the stated range'}."


def _start(model: ModelCore, given: Mapping[str, float]) -> tuple[Array, Array]:
    """The first input and state. By default an input is mid-range, and an output at its mean."""
    definition = model.definition
    continuous = isinstance(definition.architecture, Continuous)
    levels = {name: low / 2 + high / 2 for name, (low, high) in definition.input_range.items()}
    if continuous:
        levels |= zip(definition.outputs, definition.scaling(definition.outputs)[0], strict=True)
    levels |= by_name(given, list(levels), "signal" if continuous else "input")
    for name, (low, high) in definition.input_range.items():
        if not low <= levels[name] <= high:
            raise InputError(
                f"The export cannot start with {name!r} at {levels[name]:g}. "
                f"Give a level in the model's input range, {low:g} to {high:g}."
            )
    u = np.array([levels[name] for name in definition.inputs], dtype=float)
    if continuous:
        flow = model.flow_function
        return u, flow.encode(flow.initial({name: levels[name] for name in definition.outputs}))
    state = model.rest(u)
    return u, state if np.isfinite(state).all() else model.prior.mean
