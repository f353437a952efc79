"""Signed gains, dead times, step responses and the relative gain array, at an operating point."""

from typing import Literal

import numpy as np
from pydantic import Field

from steadyplant.analysis.steady import Equilibrium, normalised, peers_of, usual_inputs, without_dead_times
from steadyplant.base.arrays import Array, Indices
from steadyplant.base.schema import Range, Schema
from steadyplant.base.signals import by_name
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition

MAX_ROWS = 20_000
_MAX_WORK = 4e9
"""Rows times coefficients over all the responses, which is about a second."""
_POINTS, _ALL_POINTS = 400, 100_000
"""That are shown of one response, and of all together."""
_STEP = 0.1
_SETTLED = 0.05
_NO_EFFECT = 0.01
"""Of the largest response of the same output."""


class GainsRequest(Schema):
    operating_point: dict[str, float] = Field(
        {}, description="Constant inputs. By default their means in the training rows."
    )
    step: dict[str, float] = Field(
        {}, description="Of each input, in its unit. By default a tenth of its range, towards the middle."
    )
    horizon: int | None = Field(
        None, ge=2, le=MAX_ROWS, description="Samples of each response. By default until all have settled."
    )


class Gain(Schema):
    """From one input to one output. A spread is the least and the greatest over the model and its peers."""

    gain: float | None
    """The signed slope of the steady state, in the output's unit per the input's. Null if it never rests."""
    gain_spread: Range | None = None
    dead_time: float | None
    """Seconds, by the steepest tangent, beyond the sample that any response takes. Null for no effect."""
    dead_time_spread: Range | None = None
    settling_time: float | None
    """Seconds until the response stays within 5 % of its end. Null if that is not within the horizon."""
    response: list[float]
    """The change of the output at each of `time`."""
    response_low: list[float] | None = None
    response_high: list[float] | None = None


class Gains(Schema):
    operating_point: dict[str, float]
    outputs: dict[str, float]
    """At rest there."""
    step: dict[str, float]
    time: list[float]
    """Seconds since the step."""
    gains: dict[str, dict[str, Gain]]
    """By output, then input."""
    relative_gain_array: dict[str, dict[str, float]] | None
    """G times the transpose of its inverse, entry by entry. Null if G is singular."""
    spread_over: Literal["folds", "candidates"] | None
    """Null, as every spread is, for weights that were trained elsewhere."""
    within_data: bool
    """Whether the operating point, the steps and the outputs at rest lie in the training data's range."""


@np.errstate(all="ignore")
def gains(model: ModelCore, request: GainsRequest | None = None) -> Gains:
    request = request or GainsRequest()
    definition = model.definition
    u, steps = _operating_point(model, request)
    model.rest(u)  # Refuses a kind of model that has no rest to speak of.
    simulators = [without_dead_times(definition, model.weights), *peers_of(model)]
    points = [Equilibrium(simulator, u) for simulator in simulators]
    affordable = int(_MAX_WORK / (len(u) * sum(s.coefficients.size + 100 for s in simulators)))
    rows = request.horizon or _rows_to_settle(points[0], steps) + int(definition.delays.max())
    rows = max(min(rows, MAX_ROWS, affordable), 2)
    shown = np.arange(0, rows, -(-rows // min(_POINTS, _ALL_POINTS // points[0].gain.size)))
    slopes = np.array([point.gain for point in points])
    ends = np.array([Equilibrium(simulators[0], stepped).outputs for stepped in u + np.diag(steps)])
    ends -= points[0].outputs
    entries: dict[str, dict[str, Gain]] = {name: {} for name in definition.outputs}
    for j, (name, delay) in enumerate(zip(definition.inputs, definition.delays, strict=True)):
        responses = np.array([point.step_response(j, steps[j], rows) for point in points])
        if not np.abs(responses[0]).max() < 1e100:
            raise InputError(
                f"The model diverges after a step in {name!r}. Check the operating point's units, shorten "
                "the horizon, or use a certified model."
            )
        # A peer that diverges has no say.
        responses = responses[np.abs(responses).max(axis=(1, 2)) < 1e100]
        responses = np.pad(responses, ((0, 0), (delay, 0), (0, 0)))[:, :rows]
        for i, output in enumerate(definition.outputs):
            acts = np.abs(responses[0, :, i]).max() > _NO_EFFECT * np.abs(ends[:, i]).max()
            end = ends[j, i] if acts else None
            entries[output][name] = _gain(definition, slopes[:, i, j], responses[:, :, i], end, shown)
    visited = np.vstack([u, u + np.diag(steps)])
    return Gains(
        operating_point=dict(zip(definition.inputs, u.tolist(), strict=True)),
        outputs=dict(zip(definition.outputs, points[0].outputs.tolist(), strict=True)),
        step=dict(zip(definition.inputs, steps.tolist(), strict=True)),
        time=(shown * definition.sample_time).tolist(),
        gains=entries,
        relative_gain_array=_relative_gains(model, slopes[0]),
        spread_over=model.report.peers and model.report.peers.kind,
        within_data=not model.outside_data(visited, np.tile(points[0].outputs, (len(visited), 1))),
    )


def _operating_point(model: ModelCore, request: GainsRequest) -> tuple[Array, Array]:
    """The inputs and their steps, (nu,) each."""
    names, ranges = model.definition.inputs, model.definition.input_range | model.report.data_range
    asked, sizes = by_name(request.operating_point, names, "input"), by_name(request.step, names, "input")
    u = np.array([asked.get(name, usual) for name, usual in zip(names, usual_inputs(model), strict=True)])
    low, high = np.array([ranges[name] for name in names]).T
    usual = _STEP * np.where(high > low, high - low, 1.0)
    usual = np.where(u + usual > high, -usual, usual)
    steps = np.array([sizes.get(name, size) for name, size in zip(names, usual, strict=True)])
    if (lost := np.flatnonzero(u + steps == u)).size:
        raise InputError(
            f"The step of {names[lost[0]]!r} does not move it. Give a larger one, or leave it out."
        )
    return u, steps


def _rows_to_settle(point: Equilibrium, steps: Array) -> int:
    """Enough for every response to come within 2 % of its output's largest, with room to see that."""
    size = np.maximum(np.abs(point.gain * steps), np.abs(point.still_to_come(1) * steps)).max(axis=1)
    rows = 8
    while rows < MAX_ROWS and (np.abs(point.still_to_come(rows) * steps).max(axis=1) > 0.02 * size).any():
        rows += rows // 4
    return rows * 3 // 2 if point.settles else _POINTS


def _gain(definition: Definition, slopes: Array, responses: Array, end: float | None, shown: Indices) -> Gain:
    """From (fits,) and (fits, rows), the model's first. `end` is where its response ends, if it has any."""
    seconds, several = definition.sample_time, len(responses) > 1
    dead_times = seconds * np.array([_delay(response, definition.feedthrough) for response in responses])
    return Gain(
        gain=slopes[0] if np.isfinite(slopes[0]) else None,
        gain_spread=_spread(slopes),
        dead_time=None if end is None else dead_times[0],
        dead_time_spread=None if end is None else _spread(dead_times),
        settling_time=None if end is None else _settling_time(responses[0], end, seconds),
        response=responses[0, shown].tolist(),
        response_low=responses[:, shown].min(axis=0).tolist() if several else None,
        response_high=responses[:, shown].max(axis=0).tolist() if several else None,
    )


def _delay(response: Array, feedthrough: bool) -> float:
    """Whole samples until the steepest tangent towards the peak leaves zero. An inverse response counts."""
    rising = response * np.sign(response[np.abs(response).argmax()])
    moves = np.diff(rising, prepend=0.0)
    row = moves.argmax()
    return float(np.maximum(np.round(row - rising[row] / moves[row]) + feedthrough, 0.0))


def _settling_time(response: Array, end: float, seconds: float) -> float | None:
    # A response that returns to where it began is measured against its peak.
    band = _SETTLED * max(abs(end), 0.2 * np.abs(response).max())
    rows = np.flatnonzero(np.abs(response - end) > band).max(initial=-1) + 1
    return float(rows * seconds) if rows < len(response) else None


def _spread(values: Array) -> Range | None:
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if len(values) > 1 else None


def _relative_gains(model: ModelCore, gain: Array) -> dict[str, dict[str, float]] | None:
    """With the pseudo-inverse if G is not square. That depends on the units, so signals are normalised."""
    definition = model.definition
    G = normalised(definition, gain)
    if not np.isfinite(G).all() or np.linalg.matrix_rank(G, rtol=1e-10) < min(G.shape):
        return None
    rows = (dict(zip(definition.inputs, row, strict=True)) for row in (G * np.linalg.pinv(G).T).tolist())
    return dict(zip(definition.outputs, rows, strict=True))
