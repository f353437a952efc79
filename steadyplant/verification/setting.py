"""A spec made ready for one model: names matched, defaults filled in, and whatever is wrong refused."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from steadyplant.base.schema import Range
from steadyplant.base.signals import by_name
from steadyplant.errors import InputError, LimitError
from steadyplant.models.certify import recertify
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box
from steadyplant.verification.counts import scenarios_needed
from steadyplant.verification.spec import (
    MAX_MAGNITUDE,
    MAX_SCENARIOS,
    MAX_STEPS,
    MAX_VALUES,
    InitialState,
    NearState,
    Ramps,
    RestUnder,
    ScenarioSpec,
    Signal,
)

S = TypeVar("S", bound=ScenarioSpec)


def as_box(ranges: Mapping[str, tuple[float | None, float | None] | None], names: Sequence[str]) -> Box:
    """An end that is null, or left out, is infinite."""
    low, high = np.array([ranges.get(name) or (None, None) for name in names], dtype=float).T
    return Box(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))


def as_ranges(box: Box, names: Sequence[str]) -> dict[str, Range]:
    return dict(zip(names, zip(box.low.tolist(), box.high.tolist(), strict=True), strict=True))


def hull(a: Box, b: Box) -> Box:
    return Box(np.minimum(a.low, b.low), np.maximum(a.high, b.high))


def overlap(a: Box, b: Box) -> Box:
    return Box(np.maximum(a.low, b.low), np.minimum(a.high, b.high))


def outside_data(model: ModelCore, inputs: Box, outputs: Box) -> dict[str, Range]:
    """The reach of each signal that leaves what training saw."""
    reach, names = Box.join([inputs, outputs]), model.definition.inputs + model.definition.outputs
    outside = (reach.low < model.data_set.low) | (reach.high > model.data_set.high)
    return {
        name: ends for (name, ends), out in zip(as_ranges(reach, names).items(), outside, strict=True) if out
    }


def inputs_used(model: ModelCore, spec: ScenarioSpec) -> Box:
    """All inputs of a completed spec, with those that the model rests under before it starts."""
    names, start = model.definition.inputs, spec.initial_state
    used = as_box(spec.signal.range, names)
    return hull(used, as_box(start.rest_under, names)) if isinstance(start, RestUnder) else used


def initial_states(model: ModelCore, start: InitialState) -> Box | None:
    """The box that initial states are drawn from, unless they are at rest."""
    if isinstance(start, NearState):
        state = model.state_from(start.state)
        return overlap(Box(state - start.radius, state + start.radius), model.state_set)
    return model.state_set if start == "state_set" else None


def completed(model: ModelCore, spec: S, free_parameters: int) -> S:
    signal = _completed_signal(model, spec.signal)
    start = _completed_start(model, spec.initial_state, signal)
    spec = spec.model_copy(update={"signal": signal, "initial_state": start})
    _check_size(model, spec, scenario_count(spec, free_parameters))
    require_bounded(model, inputs_used(model, spec))
    return spec


def scenario_count(spec: ScenarioSpec, free_parameters: int) -> int:
    needed = scenarios_needed(spec.epsilon, spec.beta, free_parameters)
    if needed > MAX_SCENARIOS:
        raise LimitError(
            f"This `epsilon` needs more than {MAX_SCENARIOS:,} scenarios, the limit. Raise `epsilon`."
        )
    if spec.scenarios is not None and spec.scenarios < needed:
        raise InputError(
            f"`epsilon` {spec.epsilon:g} and `beta` {spec.beta:g} need {needed} scenarios here, not "
            f"{spec.scenarios}. Leave `scenarios` out, or raise `epsilon` or `beta`."
        )
    return spec.scenarios or needed


def require_bounded(model: ModelCore, inputs: Box) -> None:
    """A sample says little of outputs that can grow without limit (Bonassi et al., Remark 1).

    A level whose rate is bounded is itself bounded over a horizon.
    """
    if inputs.magnitude.max() > MAX_MAGNITUDE:
        raise LimitError(f"An input goes beyond {MAX_MAGNITUDE:g}, the limit. Check its range and its unit.")
    inside = inputs in model.input_set
    ranges = as_ranges(inputs, model.definition.inputs)
    certificate = (model if inside else recertify(model, ranges)).certificate.of_rates
    if not (certificate.iss.certified or all(certificate.output_range.values())):
        mend = "Train it with a certificate" if inside else "Keep the inputs in its certified input_range"
        raise InputError(
            "The model is not shown to be bounded under these inputs, so scenarios cannot bound its "
            f"outputs. {mend}."
        )


def _completed_signal(model: ModelCore, signal: Signal) -> Signal:
    names = model.definition.inputs
    certified = as_box(model.definition.input_range, names)
    seen = as_ranges(overlap(certified, as_box(model.report.data_range, names)), names)
    default = model.definition.input_range | {name: ends for name, ends in seen.items() if ends[0] < ends[1]}
    ranges = default | by_name(signal.range, names, "input")
    signal = signal.model_copy(update={"range": ranges})
    if isinstance(signal, Ramps):
        tenths = {name: (high - low) / 10 for name, (low, high) in ranges.items() if high > low}
        return signal.model_copy(update={"rate": tenths | by_name(signal.rate, names, "input")})
    return signal


def _completed_start(model: ModelCore, start: InitialState, signal: Signal) -> InitialState:
    if isinstance(start, RestUnder):
        return RestUnder(
            rest_under=signal.range | by_name(start.rest_under, model.definition.inputs, "input")
        )
    if isinstance(start, NearState) and model.state_from(start.state) not in model.state_set:
        raise InputError(
            "The initial state is outside the certificate's state_set, so the model is not shown to be "
            "bounded from there. Use a state that simulate returned under inputs in the certified range."
        )
    if (box := initial_states(model, start)) is not None and box.magnitude.max(initial=0.0) > MAX_MAGNITUDE:
        raise InputError(
            "This set of initial states has no limits, or absurd ones, so nothing can be drawn from it. "
            'Use "rest", rest_under, or a state with a radius.'
        )
    return start


def _check_size(model: ModelCore, spec: ScenarioSpec, scenarios: int) -> None:
    longest = MAX_VALUES // (len(model.definition.inputs) + len(model.definition.outputs))
    if spec.horizon > longest:
        raise LimitError(f"With this many signals `horizon` can be at most {longest} samples. Shorten it.")
    if scenarios * spec.horizon > MAX_STEPS:
        raise LimitError(
            f"{scenarios:,} scenarios of {spec.horizon:,} samples are more than the limit of {MAX_STEPS:,} "
            "samples in all. Shorten the `horizon`, or raise `epsilon`."
        )
