"""What a user asks of a controller, and what one step takes and gives. All is in the plant's units."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from steadyplant.base.schema import Range, Schema

MAX_HORIZON = 2500
MAX_TAIL = 20_000
MAX_SERIES = 100_000
LARGEST = 1e30
"""No signal is larger, and squares of numbers below it do not overflow."""


def _ordered(ends: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = ends
    if low is not None and high is not None and low > high:
        raise ValueError(f"limits are [low, high], but {low:g} is above {high:g}")
    return ends


Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Series = Number | Annotated[list[Number], Field(min_length=1, max_length=MAX_SERIES)]
"""A constant, or a value for each sample, of which the last is held."""
OpenRange = Annotated[tuple[Number | None, Number | None], AfterValidator(_ordered)]
Seconds = Annotated[float, Field(gt=0, le=60)]
Speed = Annotated[float, Field(ge=0.1, le=10)]


class Zone(Schema):
    """Any value from low to high is as good as another. An end may be left out."""

    low: Series | None = None
    high: Series | None = None


class Adjustable(Schema):
    """The settings that a step may replace."""

    input_limits: dict[str, Range] = Field({}, description="Never broken. By default the logged range.")
    rate_limits: dict[str, Annotated[Number, Field(gt=0)]] = Field(
        {}, description="The largest change of an input from one sample to the next."
    )
    output_limits: dict[str, OpenRange] = Field(
        {}, description="Soft, unless `error_bounds` is given. An end may be null."
    )
    ranks: dict[str, Annotated[int, Field(ge=1, le=10)]] = Field(
        {}, description="Of each output's limits. Rank 2 gives way, wholly, before rank 1 does. By default 1."
    )
    input_targets: dict[str, Number] = Field(
        {}, description="Where an input should rest, as far as the limits and the reference leave room."
    )
    costs: dict[str, Number] = Field(
        {}, description="Of one unit of a signal, minimised with the room that is left. Negative to maximise."
    )
    output_weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]] = Field(
        {}, description="On (error / span)^2. By default 1."
    )
    move_weights: dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]] = Field(
        {}, description="On (change / span)^2. Larger is calmer and more robust. By default from the tuning."
    )


class ControllerSpec(Adjustable):
    """What is left out is chosen from the model's step responses, its noise and its uncertainty."""

    disturbances: list[str] = Field([], description="The model's inputs that are measured but not moved.")
    speed: Speed = Field(1.0, description="2 is about twice as quick, with more movement and less margin.")
    horizon: int | None = Field(None, ge=1, le=MAX_HORIZON, description="Samples, the dead time included.")
    tail: int | None = Field(
        None, ge=1, le=MAX_TAIL, description="Samples after the horizon that the terminal cost simulates."
    )
    error_bounds: dict[str, Annotated[Number, Field(ge=0)]] | None = Field(
        None,
        description="The most by which each signal of the plant may be off from the model's. "
        "Given these, the output limits are hard.",
    )
    limit_weight: float = Field(1000, gt=0, le=1e6, description="On (excess over an output limit / span)^2.")
    bias_gain: float | None = Field(
        None, ge=1e-6, le=1, description="The share of an unexplained error that each measurement corrects."
    )
    observer: Literal["auto", "open_loop"] = Field(
        "auto", description="`auto` foresees how a load will go on growing. `open_loop` holds the bias."
    )
    max_missed: int = Field(
        10, ge=0, le=1_000_000, description="Steps on end without a measurement before an output is lost."
    )
    time_limit: Seconds = Field(1.0, description="Seconds after which the solver stops.")
    jitter: float = Field(
        0.25, gt=0, lt=1, description="The share of the sample time by which a step's `time` may be off."
    )


class StepRequest(Adjustable):
    """Settings given here replace the controller's, for this step only."""

    measurement: dict[str, Number | None] = Field(description="Null or left out where there is none.")
    applied: dict[str, Number | None] = Field(
        description="What acted since the last measurement. Null where that is not known."
    )
    reference: dict[str, Series | Zone] = Field(
        description="A set point, a trajectory from the next sample on, or a zone. Other outputs are free."
    )
    state: str | None = Field(None, description="Of the last reply, or null at first.")
    disturbances: dict[str, Series | None] = Field(
        {}, description="The value now, or a forecast from now on. Null where there is none."
    )
    manual: dict[str, Number | None] = Field(
        {}, description="Inputs that the operator sets: to this value or, if null, to what was applied."
    )
    speed: Speed | None = Field(None, description="In place of the controller's.")
    time: float | None = Field(None, description="Seconds, on any clock.")
    time_limit: Seconds | None = Field(None, description="In place of the controller's.")


Status = Literal[
    "holding", "solver_failed", "time_limit", "output_lost", "no_measurement", "manual", "unreachable", "ok"
]
"""The gravest first."""
Objective = Literal["balance", "output_limits", "reference", "input_targets", "costs"]
"""What a target is chosen for, the most important first."""


class Binding(Schema):
    """A limit that keeps the target from being better."""

    signal: str
    limit: Literal["low", "high"]
    objective: Objective
    gain: float
    """What relaxing the limit by one unit would save: in cost, or else in spans of distance."""


class Target(Schema):
    """The steady state that the controller steers to."""

    inputs: dict[str, float]
    outputs: dict[str, float]
    reachable: bool
    """Whether it meets the reference and the output limits. If not, it is the nearest that can be had."""
    binding: list[Binding]


class Predicted(Schema):
    inputs: dict[str, list[float]]
    """From this sample on."""
    outputs: dict[str, list[float]]
    """From the next measurement on."""


class ActiveLimit(Schema):
    signal: str
    limit: Literal["low", "high", "rate"]
    sample: int
    """The first entry of the signal's prediction that meets it."""


Doubt = Literal["implausible", "frozen", "missing"]


class Ignored(Schema):
    """A value that the step went without."""

    signal: str
    reason: Doubt


class Step(Schema):
    input: dict[str, float]
    """To apply now. Whatever the status, it is inside the input limits."""
    status: Status
    notes: list[str]
    """Everything that is amiss, of which `status` names the gravest."""
    state: str
    target: Target
    predicted: Predicted
    active_limits: list[ActiveLimit]
    bias: dict[str, float]
    """The estimate of measured minus modelled outputs."""
    ignored: list[Ignored]
    dropped: list[str]
    """The outputs that are lost, whose references are not followed."""
    cost: float
    iterations: int
    within_certificate: bool
    """Whether the applied inputs, the disturbances and the manual inputs are in the certified range."""
    within_data: bool
    """Whether the inputs and outputs, now and at the target, are in the range of the model's data."""
    plant_changed: bool
    """Whether the loop's own signals show that the plant no longer follows the model. A note says how."""
    limits_guaranteed: bool | None
    """With `error_bounds`: whether this plan is proved to keep the output limits for ever."""
