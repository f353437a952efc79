"""What a verification finds, with all that it takes to repeat it."""

from typing import Annotated, Literal

from pydantic import Field, RootModel

from steadyplant.base.schema import Range, Schema
from steadyplant.models.mismatch import MismatchBound as MismatchBound
from steadyplant.verification.spec import Limits, MismatchSpec, ReachableSetSpec, RobustnessSpec

Verdict = Literal["proved", "probable", "undecided", "unsafe"]


class Replay(Schema):
    """A body for `simulate`."""

    inputs: dict[str, list[float]]
    state: list[float]


class Case(Schema):
    """One run, and the sample at which it is worst."""

    output: str
    step: int
    value: float = Field(description="The output there; with `perturbed`, that run's minus this run's.")
    simulate: Replay
    perturbed: Replay | None = None


class Envelope(Schema):
    """The least and greatest value seen from each step up to the next one listed."""

    note: str = "For plotting only. The guarantee is for `bounds`, over the whole horizon, and not for this."
    step: list[int]
    low: dict[str, list[float]]
    high: dict[str, list[float]]


class ScaledSet(Schema):
    """With z = (y - center) / semi_axes: max |z| <= scale, or z' inverse(correlation) z <= scale^2."""

    center: dict[str, float]
    semi_axes: dict[str, float]
    correlation: list[list[float]] | None = Field(description="Of an ellipsoid, in the order of the outputs.")
    scale: float


class Verification(Schema):
    statement: str = Field(description="Exactly what is guaranteed.")
    bounds: dict[str, Range]
    epsilon: float = Field(description="As asked for, or what the given scenarios or data support.")
    beta: float
    horizon: int
    scenarios: int
    free_parameters: int
    within_certificate: bool
    within_data: bool
    outside_data: dict[str, Range] = Field(
        description="The reach of each signal that leaves the data's range."
    )
    envelope: Envelope
    model_sha256: str
    version: str = Field(description="Of the program that made it.")


class Sampled(Verification):
    paper_scenarios: int = Field(
        description="(2 / epsilon) (ln(1 / beta) + 1), which is for one free number."
    )
    precision: Literal["float32", "float64"] = Field(description="Of the sweep. Cases are always in float64.")
    rounding: dict[str, float] = Field(description="What `bounds` allow for float32.")
    worst_scenario: Case = Field(description="Of the random scenarios.")
    worst_found: Case = Field(description="By the gradient search over admissible inputs.")
    found_bounds: dict[str, Range] = Field(description="What the search reached. The true reach is no less.")
    certified_bounds: dict[str, Limits] | None = Field(
        description="From the certificate: for all time, and for every input in the range."
    )


class ReachableSet(Sampled):
    kind: Literal["reachable_set"] = "reachable_set"
    spec: ReachableSetSpec = Field(description="With its defaults filled in.")
    scaled_set: ScaledSet | None = Field(description="The fitted template, which `bounds` encloses.")
    safe: bool | None = Field(description="Null without a safe set.")
    verdict: Verdict | None
    unsafe_scenarios: int | None
    mismatch: MismatchBound | None
    plant_bounds: dict[str, Range] | None = Field(description="`bounds` widened by the mismatch.")


class Robustness(Sampled):
    """Its bounds are on the perturbed output minus the unperturbed one, and are symmetric."""

    kind: Literal["robustness"] = "robustness"
    spec: RobustnessSpec = Field(description="With its defaults filled in.")


class Window(Schema):
    run: str
    time: float = Field(description="Of its first scored row, in seconds from the start of the run.")
    low: list[float] = Field(description="The least of plant minus model, for each output.")
    high: list[float]


class Mismatch(Verification):
    """Its bounds are on plant minus model, and its scenarios are windows of the data."""

    kind: Literal["mismatch"] = "mismatch"
    spec: MismatchSpec = Field(description="With its defaults filled in.")
    independence: Literal["runs", "separated_windows"]
    windows: list[Window]
    notes: list[str]
    data_sha256: str

    @property
    def bound(self) -> MismatchBound:
        return MismatchBound(bounds=self.bounds, epsilon=self.epsilon, beta=self.beta, horizon=self.horizon)


class AnyVerification(
    RootModel[Annotated[ReachableSet | Robustness | Mismatch, Field(discriminator="kind")]]
):
    """A verification of any kind, as it is stored."""
