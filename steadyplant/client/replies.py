"""What the service answers. The fields that most callers need are typed; all others are attributes too."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Ranges = dict[str, tuple[float, float]]
Frame = Annotated[
    pl.DataFrame,
    PlainValidator(lambda columns: pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.Float64))),
    PlainSerializer(lambda frame: frame.to_dict(as_series=False)),
]


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class Stored(Reply):
    id: str


class Accepted(Stored):
    """`id` names the thing that the job is making."""

    job_id: str


class Progress(Reply):
    fraction: float
    stage: str
    validation_loss: float | None = None


class Job(Stored):
    resource: str
    resource_id: str
    status: Status
    progress: Progress
    error: str | None
    warning: str | None = None


class Column(Reply):
    name: str
    unit: str | None
    missing: int


class Dataset(Stored):
    rows: int
    sample_time: float | None
    columns: list[Column]
    notes: list[str]
    """Every guess that the reader made."""


class OutputScores(Reply):
    rmse: float | None
    fit: float | None


class Scores(Reply):
    fit: float | None
    """Of free-run simulation, in per cent; the mean over outputs."""
    outputs: dict[str, OutputScores]


class Evaluation(Scores):
    change: Reply | None


class ModelScores(Reply):
    training: Scores | None
    validation: Scores | None
    test: Scores | None


class Fitness(Reply):
    verdict: Literal["fit", "doubtful", "unfit"]
    reasons: list[str]


class Claim(Reply):
    certified: bool
    condition: str | None
    statement: str | None
    reason: str | None


class DeltaIss(Claim):
    rate: float | None
    overshoot: float | None
    settling_time: float | None
    gain: dict[str, dict[str, float]] | None
    """gain[output][input]: an unsigned peak-to-peak bound."""


class Certificate(Reply):
    iss: Claim
    delta_iss: DeltaIss
    input_range: Ranges
    any_input: bool
    """Whether the claims hold outside `input_range` as well."""
    model_sha256: str


class Trajectory(Reply):
    outputs: Frame
    within_certificate: bool
    within_data: bool


class Simulation(Trajectory):
    state: list[float]
    """After the last row. Pass it back to go on."""


class Prediction(Trajectory):
    estimate: dict[str, float]
    """Of the latest row, without its sensor noise."""
    low: Frame | None
    high: Frame | None
    state: str
    """After the history. Pass it back with the next rows."""


class Gain(Reply):
    gain: float | None
    dead_time: float | None
    settling_time: float | None
    response: list[float]


class Gains(Reply):
    time: list[float]
    """Of the step responses, in seconds."""
    gains: dict[str, dict[str, Gain]]
    """By output, then input."""


class Verification(Stored):
    scenarios: int
    bounds: Ranges
    statement: str
    """Exactly what is guaranteed."""
    safe: bool | None = None


class Move(Reply):
    input: dict[str, float]
    status: str
    notes: list[str]
    state: str


class Trial(Stored):
    scores: Reply
    trajectories: Reply
