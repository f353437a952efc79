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
from steadyplant.models.certificate import Certificate
from steadyplant.models.core import ModelCore
from steadyplant.models.report import Verdict

Claim = Literal["delta_iss", "iss", "none"]

_CLAIMS = {"delta_iss": "incrementally input-to-state stable", "iss": "input-to-state stable"}
_VERDICTS = {
    "fit": "Its fitness verdict is fit.",
    "doubtful": "Its fitness verdict is DOUBTFUL: read the reasons before you rely on it.",
    "unfit": "Its fitness verdict is UNFIT: it does not describe the plant.",
}


class Nameplate(Schema):
    generator: str = f"steadyplant {__version__}"
    model_sha256: str
    certified: Claim
    """The strongest claim of the certificate. A model with integrating outputs has none."""
    integrating: list[str]
    rates_certified: Claim
    """The same, with each integrating output's change per sample in its place."""
    input_range: dict[str, Range]
    any_input: bool
    """Whether those claims hold outside `input_range` as well."""
    fitness: Verdict
    fitness_reasons: list[str]
    inputs: list[str]
    outputs: list[str]
    units: dict[str, str | None]
    sample_time: float
    initial_input: list[float]
    initial_state: list[float]
    """At rest under `initial_input`, unless the model never rests or is in continuous time."""

    @classmethod
    def of(cls, model: ModelCore, start: Mapping[str, float] | None = None) -> "Nameplate":
        """`start` gives the first values of inputs, of integrating outputs, and of a flow's outputs."""
        definition, of_rates = model.definition, model.rates.certificate
        u, state = _start(model, start or {})
        return cls(
            model_sha256=model.certificate.model_sha256,
            certified=_strongest(model.certificate),
            integrating=definition.integrating or [],
            rates_certified=_strongest(of_rates),
            input_range={name: definition.input_range[name] for name in definition.inputs},
            any_input=of_rates.any_input,
            fitness=model.report.fitness.verdict,
            fitness_reasons=model.report.fitness.reasons,
            inputs=definition.inputs,
            outputs=definition.outputs,
            units={name: definition.units.get(name) for name in definition.inputs + definition.outputs},
            sample_time=definition.sample_time,
            initial_input=u.tolist(),
            initial_state=state.tolist(),
        )

    @property
    def limited(self) -> bool:
        """Whether there is a claim that an input outside `input_range` would void."""
        return self.rates_certified != "none" and not self.any_input

    @property
    def sentences(self) -> list[str]:
        """What is proved, and how well the model follows the plant. They hold no text of the user's."""
        if self.rates_certified == "none":
            return ["NOT CERTIFIED: nothing is proved about this model's stability.", _VERDICTS[self.fitness]]
        inputs = "any input" if self.any_input else "inputs in the stated range"
        claim = f"{_CLAIMS[self.rates_certified]}, for {inputs}."
        if not self.integrating:
            return [f"Certified {claim}", _VERDICTS[self.fitness]]
        return [
            "Its integrating outputs are sums, which never settle and keep every error.",
            f"Their rates and any other outputs are certified {claim}",
            _VERDICTS[self.fitness],
        ]

    @property
    def claim(self) -> str:
        return " ".join(self.sentences)


def _strongest(certificate: Certificate) -> Claim:
    return "delta_iss" if certificate.delta_iss.certified else "iss" if certificate.iss.certified else "none"


def _start(model: ModelCore, given: Mapping[str, float]) -> tuple[Array, Array]:
    """The first input and state. By default an input is mid-range, and an output at its mean."""
    definition = model.definition
    continuous = isinstance(definition.architecture, Continuous)
    outputs = definition.outputs if continuous else definition.integrating or []
    values = {name: low / 2 + high / 2 for name, (low, high) in definition.input_range.items()}
    values |= zip(outputs, definition.scaling(outputs)[0], strict=True)
    values |= by_name(given, list(values), "signal" if outputs else "input")
    for name, (low, high) in definition.input_range.items():
        if not low <= values[name] <= high:
            raise InputError(
                f"The export cannot start with {name!r} at {values[name]:g}. "
                f"Give a level in the model's input range, {low:g} to {high:g}."
            )
    u = np.array([values[name] for name in definition.inputs], dtype=float)
    if outputs:
        return u, model.initial_state(u, {name: values[name] for name in outputs})
    state = model.rest(u)
    return u, state if np.isfinite(state).all() else np.zeros_like(state)
