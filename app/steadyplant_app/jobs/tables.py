from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, declared_attr, mapped_column, relationship

from steadyplant_app.store.tables import Base, Listed, Resource


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Lane(StrEnum):
    """A worker runs one job of each lane at a time, so that seconds of work never wait behind hours."""

    SHORT = "short"
    LONG = "long"


ACTIVE = (Status.QUEUED, Status.RUNNING)


class JobRow(Listed):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "status", "lane", "created_at"),)
    noun = "job"

    kind: Mapped[str]
    """The module of `steadyplant_worker.tasks` that does it."""
    lane: Mapped[str]
    resource: Mapped[str]
    """The table of what it makes."""
    resource_id: Mapped[str]
    request_id: Mapped[str | None]
    status: Mapped[str] = mapped_column(default=Status.QUEUED)
    error: Mapped[str | None]
    attempt: Mapped[int] = mapped_column(default=0)
    """Counts the claims. Every write of a worker is conditional on it, which shuts out an earlier holder."""
    crashes: Mapped[int] = mapped_column(default=0)
    """The attempts that ended without a word. Being handed back does not count."""
    heartbeat: Mapped[float | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    progress: Mapped[dict[str, Any]] = mapped_column(default=dict)
    history: Mapped[dict[str, Any]] = mapped_column(default=dict, deferred=True)

    @property
    def active(self) -> bool:
        return self.status in ACTIVE


class CheckpointRow(Base):
    """Where the next attempt at a job goes on from."""

    __tablename__ = "checkpoints"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    content: Mapped[bytes]


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    machine: Mapped[str]
    """Workers on one machine share its cores."""
    heartbeat: Mapped[float]


class Outcome(Resource):
    """A resource that a job makes. Its row exists from submission on; the job fills in the result."""

    __abstract__ = True

    job_id: Mapped[str | None] = mapped_column(
        ForeignKey("jobs.id", ondelete="SET NULL"), index=True, sort_order=-1
    )

    @declared_attr
    def job(cls) -> Mapped[JobRow | None]:
        return relationship(JobRow, lazy="joined")

    @property
    def status(self) -> Status:
        # Only what a job has finished outlives the deletion of that job.
        return Status(self.job.status) if self.job else Status.SUCCEEDED

    @property
    def error(self) -> str | None:
        return self.job.error if self.job else None
