"""What a verification finds, with all that it takes to repeat it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, RootModel, computed_field, model_validator

from steadyplant.base.schema import Range, Schema
from steadyplant.models.mismatch import MismatchBound as MismatchBound
from steadyplant.models.report import Verdict as FitnessVerdict
from steadyplant.stability.intervals import Box
from steadyplant.verification import wording
from steadyplant.verification.setting import as_box, hull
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
    """Its sentences and verdicts are derived from its figures whenever they are read, and never stored."""

    fitness: FitnessVerdict | None = Field(None, description="The model's verdict of fitness for use.")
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

    @model_validator(mode="before")
    @classmethod
    def _without_derived(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if name not in cls.model_computed_fields}

    @computed_field(description="Exactly what is guaranteed.")  # type: ignore[prop-decorator]
    @property
    def statement(self) -> str:
        return " ".join([*wording.of_fitness(self.fitness), *self._sentences()])

    def _sentences(self) -> list[str]:
        raise NotImplementedError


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
    unsafe_scenarios: int | None
    mismatch: MismatchBound | None
    plant_bounds: dict[str, Range] | None = Field(description="`bounds` widened by the mismatch.")

    @computed_field(description="Null without a safe set.")  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict | None:
        if all(end is None for ends in self.spec.safe_set.values() for end in ends):
            return None
        safe_set = self._box(self.spec.safe_set)
        bounds, found = self._box(self.bounds), self._box(self.found_bounds)
        if found not in safe_set:
            return "unsafe"
        if self.fitness == "unfit":
            return "undecided"
        if self.mismatch:
            plant = hull(bounds, found) + self._box(self.mismatch.bounds)
            return "probable" if plant in safe_set else "undecided"
        if self._box(self.certified_bounds or {}) in safe_set:
            return "proved"
        return "probable" if bounds in safe_set else "undecided"

    @computed_field(description="Whether the verdict is proved or probable.")  # type: ignore[prop-decorator]
    @property
    def safe(self) -> bool | None:
        return self.verdict and self.verdict in ("proved", "probable")

    def _box(self, ranges: Mapping[str, Limits]) -> Box:
        return as_box(ranges, list(self.bounds))

    def _sentences(self) -> list[str]:
        return wording.of_reachable_set(self, self._box(self.bounds) in self._box(self.spec.safe_set))


class Robustness(Sampled):
    """Its bounds are on the perturbed output minus the unperturbed one, and are symmetric."""

    kind: Literal["robustness"] = "robustness"
    spec: RobustnessSpec = Field(description="With its defaults filled in.")
    clipped: bool = Field(True, description="Whether perturbed inputs may be cut off at the certified range.")

    def _sentences(self) -> list[str]:
        return wording.of_robustness(self)


class Window(Schema):
    run: str
    time: float = Field(description="Of its first scored row, in seconds from the start of the run.")
    low: list[float] = Field(description="The least of plant minus model, for each output.")
    high: list[float]


class Mismatch(Verification):
    """Its bounds are on plant minus model, and its scenarios are windows of the data."""

    kind: Literal["mismatch"] = "mismatch"
    spec: MismatchSpec = Field(description="With its defaults filled in.")
    windows: list[Window] = Field(min_length=1)
    data_sha256: str

    @model_validator(mode="after")
    def _windows_fit(self) -> Self:
        if any(not len(window.low) == len(window.high) == len(self.bounds) for window in self.windows):
            raise ValueError("each window needs one error for each output")
        if not (0 < self.beta < 1 and 0 < self.free_parameters <= len(self.windows)):
            raise ValueError("beta must be a probability, and the windows are too few")
        return self

    @computed_field  # type: ignore[prop-decorator]
    @property
    def independence(self) -> Literal["runs", "separated_windows"]:
        separate = len({window.run for window in self.windows}) == len(self.windows)
        return "runs" if separate else "separated_windows"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> list[str]:
        return wording.doubts(self)

    def _sentences(self) -> list[str]:
        return wording.of_mismatch(self)

    @property
    def bound(self) -> MismatchBound:
        return MismatchBound(bounds=self.bounds, epsilon=self.epsilon, beta=self.beta, horizon=self.horizon)


class AnyVerification(
    RootModel[Annotated[ReachableSet | Robustness | Mismatch, Field(discriminator="kind")]]
):
    """A verification of any kind, as it is stored."""
