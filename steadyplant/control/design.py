"""From a spec to a full set of settings, with defaults that follow the model's scales."""

from collections.abc import Mapping, Sequence

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.names import match_names
from steadyplant.base.schema import Range, Schema
from steadyplant.base.signals import by_name, distinct
from steadyplant.control.behaviour import Behaviour
from steadyplant.control.guarantee import TOLERANCE, Fading, Guarantees, guarantees
from steadyplant.control.limits import Limits
from steadyplant.control.spec import MAX_HORIZON, MAX_TAIL, ControllerSpec, OpenRange
from steadyplant.errors import InputError, LimitError
from steadyplant.estimation.observer import Convergence
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box

MAX_MOVES = 600
"""Planned samples times manipulated inputs: the variables of the QP."""
MAX_PREDICTIONS = 1500
"""Planned samples times outputs, each of which may add a slack variable."""

_PLANNED = 20, 60
"""The default horizon is the dead time and a response time, which is kept within these."""
_AFFORDABLE = 600
"""The certified tail is the default if it is at most this long, or at most four settling times."""


class Design(Schema):
    """Every setting of a controller, and what is proved of it."""

    inputs: list[str]
    """Those that it moves."""
    disturbances: list[str]
    outputs: list[str]
    sample_time: float
    horizon: int
    dead_time: dict[str, int]
    tail: int
    input_limits: dict[str, Range]
    rate_limits: dict[str, float]
    output_limits: dict[str, OpenRange]
    tightened_limits: dict[str, OpenRange]
    """The output limits that the controller works to."""
    spans: dict[str, float]
    """What errors and moves are divided by before they are weighted."""
    output_weights: dict[str, float]
    move_weights: dict[str, float]
    limit_weight: float
    bias_gain: float
    max_missed: int
    time_limit: float
    jitter: float
    observer: Convergence
    guarantees: Guarantees


def require_controllable(model: ModelCore) -> None:
    if not model.certificate.delta_iss.certified:
        raise InputError(
            "The model is not certified incrementally stable, and both the observer and the terminal cost "
            'rest on that. Train it with "stability": "delta_iss".'
        )
    if model.report.fitness.verdict == "unfit":
        reasons = " ".join(model.report.fitness.reasons)
        raise InputError(
            f"The model is judged unfit. {reasons} Train a better one before you control with it."
        )


def first_limits(
    model: ModelCore, spec: ControllerSpec, usual: Box, mismatch: Mapping[str, tuple[float, float]]
) -> Limits:
    definition = model.definition
    disturbances = distinct(match_names(spec.disturbances, definition.inputs, "input"), "disturbance")
    manipulated = [name for name in definition.inputs if name not in disturbances]
    if not manipulated:
        raise InputError("Every input is listed as a disturbance. Leave at least one for the controller.")
    no_rates, anywhere = np.full(len(definition.inputs), np.inf), Box.around_zero(len(definition.outputs))
    return Limits(definition, manipulated, mismatch, usual, no_rates, anywhere).changed(spec)


def bias_gain(spec: ControllerSpec, behaviour: Behaviour, limits: Limits) -> float:
    """By default it follows a disturbance a few times faster than the plant can be moved against it."""
    moved = [limits.definition.inputs.index(name) for name in limits.manipulated]
    delay = (behaviour.response_time + behaviour.dead_time)[moved].min()
    return spec.bias_gain or _rounded(min(4 / delay, 0.3))


def design(
    model: ModelCore, spec: ControllerSpec, behaviour: Behaviour, limits: Limits, observer: Convergence
) -> Design:
    definition, manipulated = model.definition, limits.manipulated
    inputs, outputs = definition.inputs, definition.outputs

    def of_manipulated(values: Array) -> dict:
        return {name: values[inputs.index(name)].tolist() for name in manipulated}

    output_weights = dict.fromkeys(outputs, 1.0) | by_name(spec.output_weights, outputs, "output")
    if not any(output_weights.values()):
        raise InputError("Every output has the weight 0, so there is nothing to control. Raise one of them.")

    fading = Fading(model)
    certified_tail = fading.samples_until(TOLERANCE * behaviour.output_span)
    affordable = certified_tail <= min(max(4 * behaviour.settling, _AFFORDABLE), MAX_TAIL)
    tail = spec.tail or min(max(behaviour.settling, certified_tail if affordable else 1), MAX_TAIL)

    dead_time = of_manipulated(behaviour.dead_time)
    response_time = max(of_manipulated(behaviour.response_time).values())
    output_limits = by_name(spec.output_limits, outputs, "output")
    tightened = dict(zip(outputs, zip(limits.outputs.low, limits.outputs.high, strict=True), strict=True))
    spans = np.concatenate([behaviour.input_span, behaviour.output_span]).tolist()
    return Design(
        inputs=manipulated,
        disturbances=[name for name in inputs if name not in manipulated],
        outputs=outputs,
        sample_time=definition.sample_time,
        horizon=_horizon(spec.horizon, dead_time, response_time, len(outputs)),
        dead_time=dead_time,
        tail=tail,
        input_limits=of_manipulated(np.column_stack([limits.inputs.low, limits.inputs.high])),
        rate_limits=by_name(spec.rate_limits, manipulated, "input"),
        output_limits=output_limits,
        tightened_limits={name: _open(tightened[name]) for name in output_limits},
        spans=dict(zip(inputs + outputs, spans, strict=True)),
        output_weights=output_weights,
        move_weights=of_manipulated(_move_weights(behaviour))
        | by_name(spec.move_weights, manipulated, "manipulated input"),
        bias_gain=bias_gain(spec, behaviour, limits),
        observer=observer,
        guarantees=guarantees(outputs, fading.after(tail), tail, certified_tail),
        **spec.model_dump(include={"limit_weight", "max_missed", "time_limit", "jitter"}),
    )


def _move_weights(behaviour: Behaviour) -> Array:
    """In proportion to the response time squared, they ask the same of a plant at any sample time.

    The constant keeps a fast plant from dead-beat control, which one more sample of delay would upset.
    """
    effect = np.maximum(np.linalg.norm(behaviour.effect, axis=0), 0.01)
    return np.array([_rounded(weight) for weight in ((0.3 + 0.05 * behaviour.response_time) * effect) ** 2])


def _horizon(asked: int | None, dead_time: dict[str, int], response_time: float, outputs: int) -> int:
    slowest = max(dead_time, key=lambda name: dead_time[name])
    longest, shortest = dead_time[slowest], min(dead_time.values())
    most = min(shortest + min(MAX_MOVES // len(dead_time), MAX_PREDICTIONS // outputs), MAX_HORIZON)
    usual = max(min(longest + round(np.clip(response_time, *_PLANNED)), most), longest + 1)
    horizon = asked or usual
    if horizon <= longest:
        raise InputError(
            f"A horizon of {horizon} samples ends inside the dead time of {slowest!r}, which is {longest}. "
            f"Give a longer one, such as {usual}, or leave it out."
        )
    if horizon > most:
        raise LimitError(
            f"For these signals the horizon may be at most {most} samples, not {horizon}. Shorten it, since "
            "the tail covers the plant's settling anyway, or train the model at a longer sample time."
        )
    return horizon


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")


def _open(ends: Sequence[float]) -> OpenRange:
    low, high = (float(end) if np.isfinite(end) else None for end in ends)
    return low, high
