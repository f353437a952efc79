"""What a prediction is asked for, and what it answers."""

from pydantic import Field

from steadyplant.base.schema import Range, Schema
from steadyplant.models.core import History

MAX_LATENESS = 10_000


class LateResult(Schema):
    """A measurement of a row that has been sent already, such as a laboratory's."""

    output: str
    rows_ago: int = Field(ge=0, description="0 is the latest row, this request's history included.")
    value: float


class PredictionRequest(Schema):
    history: History | None = Field(None, description="The rows since the last call. Outputs may be null.")
    inputs: dict[str, list[float]] = Field({}, description="Planned for the rows after the history.")
    late: list[LateResult] = Field([], max_length=MAX_LATENESS, description="Results of earlier rows.")
    state: str | None = Field(None, description="Of the last reply, or null at first.")
    level: float = Field(0.9, ge=0.5, le=0.99, description="The share of measurements that intervals hold.")
    max_lateness: int = Field(
        200, ge=0, le=MAX_LATENESS, description="The largest `rows_ago` that the reply's state can take."
    )

    @property
    def rows(self) -> int:
        tables = (self.inputs, self.history.inputs if self.history else {})
        return sum(max(map(len, table.values()), default=0) for table in tables)


class Prediction(Schema):
    estimate: dict[str, float]
    """Of the latest row, without its sensor noise. Empty until there has been a row."""
    estimate_interval: dict[str, Range] | None = None
    outputs: dict[str, list[float]]
    """The forecast, row for row with the planned inputs."""
    low: dict[str, list[float]] | None = None
    high: dict[str, list[float]] | None = None
    level: float | None = None
    """Null, as the intervals are, for a model with no held-out rows to calibrate them on."""
    state: str
    """After the history, not after the plan."""
    within_certificate: bool
    """Of the free run. No certificate covers the correction."""
    within_data: bool
    outside_data: dict[str, list[tuple[int, int]]]
    """Spans of rows, counted through the history and on through the plan."""
    notes: list[str] = []
