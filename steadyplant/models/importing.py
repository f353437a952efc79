"""Certifying weights that were trained elsewhere."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import Field, ValidationError

from steadyplant import __version__
from steadyplant.base.arrays import Array, Weights
from steadyplant.base.names import listing
from steadyplant.base.schema import Range, Schema
from steadyplant.base.signals import by_name
from steadyplant.errors import InputError
from steadyplant.families.family import Ports
from steadyplant.families.network.subsystem import Subsystem
from steadyplant.families.registry import FAMILIES
from steadyplant.models.certify import certify
from steadyplant.models.checker import check_domain
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition, Delay, Names, Scaler
from steadyplant.models.file import checked, read_tensors
from steadyplant.models.initial_state import StatePrior
from steadyplant.models.report import Fitness, Report

UNJUDGED = Fitness(
    verdict="doubtful", reasons=["It was trained elsewhere. Score it on a log with an evaluation."]
)


class SignalsSpec(Schema):
    """What weights alone do not say."""

    inputs: Names
    outputs: Names
    sample_time: float = Field(1.0, gt=0)
    input_range: dict[str, Range] = Field(
        {}, description="To certify. By default -1 to 1 as the weights see it."
    )
    scalers: dict[str, Scaler] = Field({}, description="The weights see (signal - offset) / scale.")
    delay: dict[str, Delay] = {}
    feedthrough: bool | None = Field(
        None, description="Whether outputs read the state after the step. True for a state dict, else false."
    )


class WeightsSpec(SignalsSpec):
    family: str
    reset: Literal["before", "after"] | None = Field(None, description="Of a gru.")
    activation: Literal["tanh", "relu"] | None = Field(None, description="Of an nnarx.")
    leak: float | None = Field(None, gt=0, le=1, description="Of an esn.")
    subsystems: list[Subsystem] | None = Field(None, max_length=32, description="Of a network.")
    weights: dict[str, Any]


def from_weights(spec: WeightsSpec) -> ModelCore:
    return _certified(*read_weights(spec))


def from_state_dict(data: bytes, spec: SignalsSpec) -> ModelCore:
    """A `torch.nn.GRU` or `LSTM` with a linear head, saved as safetensors."""
    return _certified(*read_state_dict(data, spec))


def read_weights(spec: WeightsSpec) -> tuple[Definition, Weights]:
    """The quick part of `from_weights`, in which whatever is wrong with them shows."""
    if spec.family not in FAMILIES:
        raise InputError(f"There is no family {spec.family!r}. Choose from: {listing(list(FAMILIES))}.")
    fields = spec.model_dump(include={"reset", "activation", "leak", "subsystems"}, exclude_none=True)
    return _defined(spec, spec.family, fields, dict(_flattened(spec.weights, "")), bool(spec.feedthrough))


def read_state_dict(data: bytes, spec: SignalsSpec) -> tuple[Definition, Weights]:
    """The quick part of `from_state_dict`."""
    tensors = {name: array.astype(float) for name, array in read_tensors(data)[0].items()}
    for name, family in FAMILIES.items():
        if family.from_torch and (found := family.from_torch(tensors)):
            return _defined(spec, name, *found, feedthrough=spec.feedthrough is not False)
    raise InputError(
        f"The state dict is not of a plain torch.nn.GRU or LSTM. It has: {listing(list(tensors))}."
    )


def from_file(data: bytes) -> ModelCore:
    """A model file, once every claim of its certificate has been checked again."""
    return checked(data)[0]


def _flattened(nested: dict[str, Any], prefix: str) -> Iterator[tuple[str, Array]]:
    for name, entry in nested.items():
        listed = isinstance(entry, list) and all(isinstance(part, dict) for part in entry)
        if listed and name in ("layers", "subsystems") and f"{name}." not in prefix:
            for index, part in enumerate(entry):
                yield from _flattened(part, f"{prefix}{name}.{index}.")
            continue
        try:
            yield prefix + name, np.array(entry, dtype=float, ndmin=1)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"The weight {prefix + name!r} must be a list of numbers, or of equal lists of them."
            ) from None


def _defined(
    spec: SignalsSpec, family: str, fields: dict[str, Any], weights: Weights, feedthrough: bool
) -> tuple[Definition, Weights]:
    kind = FAMILIES[family].architecture
    scalers = by_name(spec.scalers, spec.inputs + spec.outputs, "signal")
    unit_ranges = {
        name: (s.offset - s.scale, s.offset + s.scale)
        for name in spec.inputs
        for s in [scalers.get(name, Scaler())]
    }
    try:
        ports = Ports(tuple(spec.inputs), tuple(spec.outputs), feedthrough)
        definition = Definition(
            architecture=kind(**fields).sized_like(weights, ports),
            inputs=spec.inputs,
            outputs=spec.outputs,
            sample_time=spec.sample_time,
            feedthrough=feedthrough,
            delay=by_name(spec.delay, spec.inputs, "input"),
            scalers=scalers,
            input_range=unit_ranges | by_name(spec.input_range, spec.inputs, "input"),
        )
    except KeyError as error:
        raise InputError(f"The weight {error} is missing. Give it, as zeros if it is.") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"This is not a valid {family} model: {'.'.join(map(str, first['loc']))} {first['msg']}."
        ) from None
    zeros = {
        name: np.zeros(slots.shape)
        for name, slots in definition.core_graph().weights.items()
        if name.rpartition(".")[2] in kind.optional_weights
    }
    weights = zeros | weights
    check_domain(definition, weights)
    return definition, weights


def _certified(definition: Definition, weights: Weights) -> ModelCore:
    certificate = certify(definition, weights)
    core = definition.layout.core
    prior = StatePrior.vague(core.stop - core.start, definition.scaling(definition.outputs)[1])
    return ModelCore(definition, weights, certificate, prior, Report(version=__version__, fitness=UNJUDGED))
