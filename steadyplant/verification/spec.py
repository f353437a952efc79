"""What to verify. Signals are in the plant's units, and horizons, holds and periods in samples."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from steadyplant.base.schema import Range, Schema
from steadyplant.logs import Selection

MAX_HORIZON = 100_000
MAX_SCENARIOS = 20_000_000
MAX_STEPS = 2 * 10**10
"""Scenarios times horizon."""
MAX_VALUES = 10**6
"""Horizon times the number of inputs and outputs."""
MAX_MAGNITUDE = 1e30
"""Of an input or a state."""
MAX_WINDOWS = 5000
"""Of a mismatch. Where more would fit, the gaps between them grow."""
SCREENED = {"shutdowns": "shutdowns", "spikes": "spikes", "suspect_values": "stuck sensors"}
"""The fields of a selection that leave out rows for looking wrong, and what those rows look like."""


def _ordered(ends: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = ends
    if low is not None and high is not None and low > high:
        raise ValueError(f"the ends are [low, high], but {low:g} is above {high:g}")
    return ends


Probability = Annotated[float, Field(ge=1e-100, lt=1)]
Samples = Annotated[int, Field(ge=1, le=MAX_HORIZON)]
Positive = Annotated[float, Field(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Number = Annotated[float, Field(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Period = Annotated[float, Field(ge=2, le=100 * MAX_HORIZON)]
Hold = Annotated[tuple[Samples, Samples], AfterValidator(_ordered)]
Limits = Annotated[tuple[float | None, float | None], AfterValidator(_ordered)]
"""[low, high], where null is no limit."""


class _Signal(Schema):
    range: dict[str, Range] = Field(
        {}, description="By default, what training saw of the certified range. Equal ends fix an input."
    )


class Steps(_Signal):
    """Each input on its own takes levels uniform in its range, each for a uniform whole number of samples."""

    kind: Literal["steps"] = "steps"
    hold: Hold = (10, 50)


class Ramps(_Signal):
    """Steps, which each input follows no faster than its rate."""

    kind: Literal["ramps"] = "ramps"
    hold: Hold = (10, 50)
    rate: dict[str, Annotated[float, Field(gt=0)]] = Field(
        {}, description="Per sample. By default a tenth of the range."
    )


class Multisine(_Signal):
    """Sines with uniform amplitudes and phases, about the middle of the range, scaled to just fit in it."""

    kind: Literal["multisine"] = "multisine"
    period: Annotated[tuple[Period, Period], AfterValidator(_ordered)] = (10, 200)
    tones: int = Field(8, ge=1, le=64, description="Their periods are evenly spaced on a log scale.")


class Noise(_Signal):
    """Every sample of every input is uniform in its range, and independent of all others."""

    kind: Literal["noise"] = "noise"


Signal = Annotated[Steps | Ramps | Multisine | Noise, Field(discriminator="kind")]


class RestUnder(Schema):
    """At rest under a constant input that is uniform in these ranges, which default to the signal's."""

    rest_under: dict[str, Range]


class NearState(Schema):
    """Each entry is uniform within `radius` of a state from `simulate`, and inside the certified set."""

    state: list[float]
    radius: float = Field(0.0, ge=0)


InitialState = Literal["rest", "state_set"] | RestUnder | NearState


class ScenarioSpec(Schema):
    epsilon: Probability = Field(0.01, description="The probability that a new scenario may break the bound.")
    beta: Probability = Field(1e-6, description="The confidence is 1 - beta.")
    horizon: Samples = Field(500, description="Samples in each scenario.")
    signal: Signal = Field(Steps(), description="The class of random inputs.")
    initial_state: InitialState = Field(
        "rest",
        description="`rest` is under each scenario's own first input; `state_set` is uniform in the "
        "certificate's box of states.",
    )
    scenarios: int | None = Field(
        None, ge=1, le=MAX_SCENARIOS, description="More than epsilon needs, which then comes out smaller."
    )
    seed: int = Field(0, ge=0, lt=2**53, description="Of the scenarios. Choose it before you see the result.")


class ReachableSetSpec(ScenarioSpec):
    """Where the outputs stay."""

    kind: Literal["reachable_set"] = "reachable_set"
    template: Literal["free_box", "box", "ellipsoid"] = Field(
        "free_box", description="A free box has two free numbers an output. The others have one, their scale."
    )
    center: dict[str, Number] = Field({}, description="Of a scaled template. By default from a pilot run.")
    semi_axes: dict[str, Positive] = Field({}, description="Of the same, at scale 1.")
    safe_set: dict[str, Limits] = Field({}, description="For each output [low, high]. An end may be null.")
    initial: dict[str, Number] = Field(
        {}, description="Where each integrating output starts. By default at its mean in the training rows."
    )


class RobustnessSpec(ScenarioSpec):
    """How far the outputs move when the inputs are perturbed."""

    kind: Literal["robustness"] = "robustness"
    perturbation: dict[str, Annotated[float, Field(ge=0)]] = Field(
        min_length=1, description="The largest change of each input. Inputs left out are not perturbed."
    )
    perturbation_hold: Hold = Field((1, 50), description="Random perturbations are steps, held this long.")


class AllErrors(Selection):
    """Rows as in training, but nothing is left out for looking wrong: those may be the largest errors."""

    shutdowns: Literal["leave_out", "keep"] = "keep"
    spikes: Literal["leave_out", "keep"] = "keep"
    suspect_values: Literal["leave_out", "keep"] = Field(
        "keep", description="What to do with a stuck output. A code such as -9999 is always missing."
    )


def _as_given(selection: Any) -> Any:
    return selection.model_dump(exclude_unset=True) if type(selection) is Selection else selection


class MismatchSpec(Schema):
    """How far the plant is from the model, on data that the model has not seen."""

    kind: Literal["mismatch"] = "mismatch"
    epsilon: Probability | None = Field(None, description="Refuse data that do not support this much.")
    beta: Probability = Field(0.01, description="The confidence is 1 - beta.")
    horizon: Samples | None = Field(
        None, description="By default whole runs if there are ten or more, and otherwise 100."
    )
    lead: Samples | None = Field(
        None, description="Rows before a window that give its initial state. By default 50 and the dead time."
    )
    gap: int | None = Field(
        None, ge=0, le=10**7, description="Rows between windows. By default the model's settling time."
    )
    one_per_run: bool = Field(False, description="Take only the first window of each run.")
    template: Literal["box", "free_box"] = Field(
        "box", description="A box about zero, shaped like the validation errors, needs far fewer windows."
    )
    selection: Annotated[AllErrors, BeforeValidator(_as_given)] = Field(
        AllErrors(), description="Which rows to use."
    )


Spec = Annotated[ReachableSetSpec | RobustnessSpec | MismatchSpec, Field(discriminator="kind")]
