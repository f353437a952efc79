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


class Zone(Schema):
    """Any value from low to high is as good as another. An end may be left out."""

    low: Series | None = None
    high: Series | None = None


class LimitsSpec(Schema):
    input_limits: dict[str, Range] = Field({}, description="Never broken. By default the logged range.")
    rate_limits: dict[str, Annotated[Number, Field(gt=0)]] = Field(
        {}, description="The largest change of an input from one sample to the next."
    )
    output_limits: dict[str, OpenRange] = Field({}, description="Soft. An end may be null.")


class ControllerSpec(LimitsSpec):
    """What is left out is chosen from the model's step responses."""

    horizon: int | None = Field(None, ge=1, le=MAX_HORIZON, description="Samples, the dead time included.")
    tail: int | None = Field(
        None, ge=1, le=MAX_TAIL, description="Samples after the horizon that the terminal cost simulates."
    )
    disturbances: list[str] = Field([], description="The model's inputs that are measured but not moved.")
    output_weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]] = Field(
        {}, description="On (error / span)^2. By default 1."
    )
    move_weights: dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]] = Field(
        {}, description="On (change / span)^2. Larger is calmer and more robust."
    )
    limit_weight: float = Field(1000, gt=0, le=1e6, description="On (excess over an output limit / span)^2.")
    bias_gain: float | None = Field(
        None, ge=1e-6, le=1, description="The share of an unexplained error that each measurement corrects."
    )
    observer: Literal["auto", "open_loop"] = "auto"
    max_missed: int = Field(
        10, ge=0, le=1_000_000, description="Steps on end without a measurement before the inputs are held."
    )
    time_limit: Seconds = Field(1.0, description="Seconds after which the solver stops.")
    jitter: float = Field(
        0.25, gt=0, lt=1, description="The share of the sample time by which a step's `time` may be off."
    )


class StepRequest(LimitsSpec):
    """Limits given here replace the controller's, for this step only."""

    measurement: dict[str, Number | None] = Field(description="Null or left out where there is none.")
    applied: dict[str, Number] = Field(description="What acted since the last measurement.")
    reference: dict[str, Series | Zone] = Field(
        description="A set point, a trajectory from the next sample on, or a zone. Other outputs are free."
    )
    state: str | None = Field(None, description="Of the last reply, or null at first.")
    disturbances: dict[str, Series] = Field({}, description="The value now, or a forecast from now on.")
    manual: dict[str, Number | None] = Field(
        {}, description="Inputs that the operator sets: to this value or, if null, to what was applied."
    )
    time: float | None = Field(None, description="Seconds, on any clock.")
    time_limit: Seconds | None = None


Status = Literal["ok", "unreachable", "manual", "no_measurement", "holding", "time_limit", "solver_failed"]


class Target(Schema):
    """The steady state that the controller steers to."""

    inputs: dict[str, float]
    outputs: dict[str, float]
    reachable: bool
    """Whether it meets the reference. If not, it is the nearest that the limits allow."""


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
    cost: float
    iterations: int
    within_certificate: bool
    """Whether the applied inputs, the disturbances and the manual inputs are in the certified range."""
