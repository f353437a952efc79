"""From a spec to a full set of settings, with defaults that follow the model's scales."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from steadyplant.analysis.uncertainty import Uncertainty
from steadyplant.base.arrays import Array
from steadyplant.base.names import listing, match_names
from steadyplant.base.schema import Range, Schema
from steadyplant.base.signals import by_name, distinct
from steadyplant.control import tuning
from steadyplant.control.behaviour import Behaviour, require_room
from steadyplant.control.blocking import Blocking
from steadyplant.control.guarantee import Guarantees, guarantees, room_for_errors
from steadyplant.control.margin import LinearLoop
from steadyplant.control.settings import Settings
from steadyplant.control.spec import MAX_HORIZON, ControllerSpec, OpenRange
from steadyplant.control.target import Uncertain
from steadyplant.control.terminal import Terminal
from steadyplant.errors import InputError, LimitError
from steadyplant.estimation.observer import sensor_noise
from steadyplant.models.core import ModelCore
from steadyplant.models.report import Verdict
from steadyplant.stability.intervals import Box

_PLANNED = 20, 200
"""The default horizon is the dead time and two response times, which are kept within these."""
_PLANNED_FOR_LEVELS = 80
"""Samples over which a level's zone may be used to smooth a flow."""
_ASSUMED_NOISE = 1e-3
"""Of a span, where the model comes with no noise model."""


class Convergence(Schema):
    """Which observer it is, and what is certified of its error."""

    kind: Literal["open_loop", "corrected", "past_outputs"]
    """`open_loop`. The others are found in stored designs of earlier releases."""
    rate: float | None = None
    overshoot: float | None = None
    statement: str


class ModelFitness(Schema):
    verdict: Verdict
    reasons: list[str]


class Design(Schema):
    """Every setting of a controller, and what is proved of it."""

    inputs: list[str]
    """Those that it moves."""
    disturbances: list[str]
    outputs: list[str]
    integrating: list[str] = []
    sample_time: float
    horizon: int
    dead_time: dict[str, int]
    tail: int
    input_limits: dict[str, Range]
    rate_limits: dict[str, float]
    output_limits: dict[str, OpenRange]
    tightened_limits: dict[str, OpenRange]
    """The output limits that the controller works to."""
    ranks: dict[str, int] = {}
    input_targets: dict[str, float] = {}
    costs: dict[str, float] = {}
    error_bounds: dict[str, float] | None = None
    spans: dict[str, float]
    """What errors and moves are divided by before they are weighted."""
    speed: float = 1.0
    margin: float | None = None
    """The modulus margin on the worst plant that the tuning allows for: 1 at best, and 0 if unstable."""
    output_weights: dict[str, float]
    move_weights: dict[str, float]
    limit_weight: float
    bias_gain: float
    """The largest of `bias_gains`."""
    bias_gains: dict[str, float] = {}
    noise: dict[str, float] = {}
    """The standard deviation of each measurement."""
    max_missed: int
    time_limit: float
    jitter: float
    observer: Convergence
    guarantees: Guarantees
    fitness: ModelFitness | None = None
    notes: list[str] = []


@dataclass(frozen=True)
class Designed:
    """A design, and the arrays behind it."""

    design: Design
    behaviour: Behaviour
    settings: Settings
    blocking: Blocking
    tuning: tuning.Tuning
    terminal: Terminal
    gain_errors: Array
    """(draws, ny, nu), scaled like the behaviour's gain."""


def design(model: ModelCore, spec: ControllerSpec, mismatch: Mapping[str, tuple[float, float]]) -> Designed:
    _require_controllable(model)
    inputs, outputs = model.definition.inputs, model.definition.outputs
    disturbances = distinct(match_names(spec.disturbances, inputs, "input"), "disturbance")
    manipulated = [name for name in inputs if name not in disturbances]
    if not manipulated:
        raise InputError("Every input is listed in `disturbances`. Leave at least one for the controller.")
    behaviour, (certified, margins) = Behaviour.of(model), room_for_errors(model, spec.error_bounds, mismatch)
    usual = Box(*np.clip([behaviour.usual.low, behaviour.usual.high], certified.low, certified.high))
    settings = Settings.usual(model, manipulated, certified, margins, usual).changed(spec)
    moved = np.flatnonzero(settings.moved)

    def of_manipulated(values: Array) -> dict:
        return dict(zip(manipulated, values[moved].tolist(), strict=True))

    def of_outputs(values: Array) -> dict:
        return dict(zip(outputs, values.tolist(), strict=True))

    uncertainty = Uncertainty.of(model, behaviour.survey[0].u)
    errors = np.empty((0, *behaviour.gain.shape)) if uncertainty is None else uncertainty.gain_errors()
    errors = errors * behaviour.input_span / behaviour.steady_span[:, None]
    _require_signs(behaviour, settings, errors)
    uncertain = Uncertain.of(behaviour.gain[:, moved], errors[:, :, moved], settings.output_weights > 0)

    dead_time = of_manipulated(behaviour.dead_time)
    horizon, tail = _horizon(spec.horizon, dead_time, behaviour, settings), spec.tail or len(behaviour.steps)
    # A later move would show only after the horizon.
    moves = horizon - min(dead_time.values())
    blocking = Blocking(behaviour, moved, moves, moves + max(dead_time.values()) + tail)
    require_room(blocking.length, behaviour.gain.size, "The horizon and the tail are", "Shorten them")
    noise = sensor_noise(model)
    noise = _ASSUMED_NOISE * behaviour.output_span if noise is None else noise
    loop = LinearLoop(blocking, settings.output_weights, uncertain, uncertainty)
    tuned = tuning.tune(loop, settings, spec, noise / behaviour.output_span)

    terminal, hard = Terminal(model.rates), spec.error_bounds is not None
    output_limits = by_name(spec.output_limits, outputs, "output")
    tightened = of_outputs(np.column_stack([settings.outputs.low, settings.outputs.high]))
    spans = np.concatenate([behaviour.input_span, behaviour.output_span]).tolist()
    resolved = Design(
        inputs=manipulated,
        disturbances=[name for name in inputs if name not in manipulated],
        outputs=outputs,
        integrating=model.definition.integrating or [],
        sample_time=model.definition.sample_time,
        horizon=horizon,
        dead_time=dead_time,
        tail=tail,
        input_limits=of_manipulated(np.column_stack([settings.inputs.low, settings.inputs.high])),
        rate_limits=by_name(spec.rate_limits, manipulated, "input"),
        output_limits=output_limits,
        tightened_limits={name: _open(tightened[name]) for name in output_limits},
        ranks={name: rank for name, rank in of_outputs(settings.ranks).items() if name in output_limits},
        input_targets=by_name(spec.input_targets, manipulated, "input"),
        costs=by_name(spec.costs, inputs + outputs, "signal"),
        error_bounds=None
        if spec.error_bounds is None
        else by_name(spec.error_bounds, inputs + outputs, "signal"),
        spans=dict(zip(inputs + outputs, spans, strict=True)),
        margin=tuned.margin,
        output_weights=of_outputs(settings.output_weights),
        move_weights=of_manipulated(tuned.move_weights),
        bias_gain=tuned.gains.max(),
        bias_gains=of_outputs(tuned.gains),
        noise=of_outputs(noise),
        observer=_convergence(model),
        guarantees=guarantees(outputs, behaviour, terminal, tail, margins, hard),
        fitness=ModelFitness(verdict=model.report.fitness.verdict, reasons=model.report.fitness.reasons),
        notes=_notes(model, settings, uncertain, tuned.margin),
        **spec.model_dump(include={"speed", "limit_weight", "max_missed", "time_limit", "jitter"}),
    )
    settings = replace(settings, move_weights=tuned.move_weights)
    return Designed(resolved, behaviour, settings, blocking, tuned, terminal, errors)


def _require_controllable(model: ModelCore) -> None:
    if not model.rates.certificate.delta_iss.certified:
        raise InputError(
            "The model is not certified incrementally stable, and both the observer and the terminal cost "
            "rest on that. Train it with `stability=delta_iss`."
        )
    if model.report.fitness.verdict == "unfit":
        reasons = " ".join(model.report.fitness.reasons)
        raise InputError(
            f"The model is judged unfit. {reasons} Train a better one before you control with it."
        )


def _require_signs(behaviour: Behaviour, settings: Settings, errors: Array) -> None:
    """Feedback through a gain of the wrong sign steers away, however slow it is."""
    used = settings.output_weights > 0
    gain, deviation = (
        np.abs(behaviour.gain[used]),
        np.sqrt((errors**2).sum(axis=0) / max(len(errors), 1))[used],
    )
    acts = settings.moved & (behaviour.effect[used] > 1e-9).any(axis=0)
    if not acts.any():
        raise InputError(
            "No manipulated input has any effect on the outputs in this model. Train a better one."
        )
    if (unsettled := acts & (gain < 2 * deviation).all(axis=0, where=gain > 0)).any() and len(errors):
        names = listing(np.compress(unsettled, settings.model.definition.inputs).tolist())
        raise InputError(
            f"The log does not settle the sign of any gain of {names}, so a controller might steer the wrong "
            "way. Test with larger or longer steps, or list it in `disturbances` so that it is not moved."
        )


def _horizon(asked: int | None, dead_time: dict[str, int], behaviour: Behaviour, settings: Settings) -> int:
    slowest = max(dead_time, key=lambda name: dead_time[name])
    longest = dead_time[slowest]
    if longest >= MAX_HORIZON:
        raise LimitError(
            f"The dead time of {slowest!r} is {longest:,} samples, and a horizon may be at most "
            f"{MAX_HORIZON:,}. Train the model at a longer sample time."
        )
    response_time = tuning.typical(behaviour, settings, behaviour.lag + behaviour.delay)[1][
        settings.moved
    ].max()
    planned = max(np.clip(2 * response_time, *_PLANNED), _PLANNED_FOR_LEVELS * behaviour.level.any())
    usual = min(longest + round(planned), MAX_HORIZON)
    if (horizon := asked or usual) <= longest:
        raise InputError(
            f"A horizon of {horizon} samples ends inside the dead time of {slowest!r}, which is {longest}. "
            f"Give a longer one, such as {usual}, or leave it out."
        )
    return horizon


def _convergence(model: ModelCore) -> Convergence:
    claim = model.rates.certificate.delta_iss
    statement = (
        "The model's state runs open loop, and measurements correct only the loads. If the plant equals the "
        "model, the largest error of that state after k samples is at most overshoot * rate^k times the "
        "largest at the start, whatever is measured."
    )
    if model.definition.integrating:
        statement += " The levels themselves are no part of that state."
    return Convergence(kind="open_loop", rate=claim.rate, overshoot=claim.overshoot, statement=statement)


def _notes(model: ModelCore, settings: Settings, uncertain: Uncertain, margin: float) -> list[str]:
    notes, nu = [], len(settings.moved)
    if model.report.fitness.verdict != "fit":
        notes.append(
            f"The model is judged {model.report.fitness.verdict}. {' '.join(model.report.fitness.reasons)}"
        )
    wider = (settings.inputs.low < model.data_set.low[:nu]) | (
        settings.inputs.high > model.data_set.high[:nu]
    )
    if names := np.compress(wider & settings.moved, model.definition.inputs).tolist():
        notes.append(f"The limits of {listing(names)} reach beyond the data, where the model is untested.")
    for direction in np.abs(uncertain.directions):
        names = np.compress(direction > 0.3 * direction.max(), settings.manipulated).tolist()
        notes.append(
            f"The model is too uncertain about one combination of {listing(names)}. With a set point for "
            "every output, that combination is not moved. A test that moves them together would settle it."
        )
    if margin < tuning.MARGIN / 2:
        notes.append(
            f"The margin is only {margin:.2g}, so the loop may oscillate on a plant within the errors that "
            "are allowed for. Lower `speed`, leave the weights to the tuning, or train a better model."
        )
    return notes


def _open(ends: Sequence[float]) -> OpenRange:
    low, high = (float(end) if np.isfinite(end) else None for end in ends)
    return low, high
