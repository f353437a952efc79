from datetime import datetime

from pydantic import Field

from steadyplant.base.schema import Schema
from steadyplant_app.http.schemas import Stored
from steadyplant_app.jobs.tables import Lane, Status


class Accepted(Schema):
    id: str = Field(description="The thing being made.")
    job_id: str | None = Field(description="The job to poll; null only in a repeat, if it was deleted since.")


class StoredOutcome(Stored):
    """The fields that everything made by a job has. Its results are null until it has succeeded."""

    name: str | None
    status: Status
    job_id: str | None
    error: str | None


class JobProgress(Schema):
    fraction: float = Field(0, description="From 0 to 1.")
    stage: str = ""
    step: int | None = None
    training_loss: float | None = None
    validation_loss: float | None = None


class LossHistory(Schema):
    """The losses reported so far, thinned evenly to a few hundred points."""

    fraction: list[float] = Field([])
    training_loss: list[float | None] = Field([])
    validation_loss: list[float | None] = Field([])


class Job(Stored):
    kind: str
    lane: Lane
    resource: str = Field(description="The collection of the thing being made.")
    resource_id: str
    status: Status
    progress: JobProgress
    error: str | None = Field(description="Why it failed, and what to do about it.")
    attempt: int = Field(description="How often a worker has taken it up.")
    started_at: datetime | None
    finished_at: datetime | None


class JobDetail(Job):
    history: LossHistory
    warning: str | None = Field(None, description="Says so if no worker is alive to run it.")
