"""The worker's side of the queue: every change that it makes to a job row."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, and_, select, update
from sqlalchemy.orm import Session

from steadyplant_app.jobs.queue import end_job
from steadyplant_app.jobs.tables import CheckpointRow, JobRow, Lane, Status
from steadyplant_app.journal import note
from steadyplant_app.settings import settings
from steadyplant_app.store.columns import StoreClock, now
from steadyplant_app.store.database import engine, reading, writing

_QUEUED_LANES = select(JobRow.lane).filter_by(status=Status.QUEUED).distinct()


@dataclass(frozen=True)
class Claim:
    """One attempt at a job. It can write only while the job has not been cancelled or given away."""

    job_id: str
    attempt: int
    kind: str
    lane: Lane
    resource_id: str
    request_id: str | None

    @classmethod
    def of(cls, row: JobRow) -> "Claim":
        return cls(row.id, row.attempt, row.kind, Lane(row.lane), row.resource_id, row.request_id)

    @property
    def holds(self) -> ColumnElement[bool]:
        return and_(JobRow.id == self.job_id, JobRow.attempt == self.attempt, JobRow.status == Status.RUNNING)


def claim_next(lane: Lane) -> Claim | None:
    """Take the oldest queued job of a lane. One that was interrupted is thus first in line."""
    oldest = select(JobRow).filter_by(status=Status.QUEUED, lane=lane).order_by(JobRow.created_at).limit(1)
    with writing() as db:
        row = db.scalar(oldest.with_for_update(skip_locked=True))
        if row is None:
            return None
        row.status, row.heartbeat = Status.RUNNING, StoreClock()
        row.attempt += 1
        row.started_at = row.started_at or now()
        return Claim.of(row)


def beat(claim: Claim, **columns: object) -> bool:
    """Renew the claim, and say whether it still holds."""
    with writing() as db:
        return _change(db, claim, heartbeat=StoreClock(), **columns)


def save_checkpoint(claim: Claim, content: bytes) -> None:
    with writing() as db:
        if _change(db, claim, heartbeat=StoreClock()):
            db.merge(CheckpointRow(job_id=claim.job_id, content=content))
    note("checkpoint saved", "debug", bytes=len(content))


def fail(claim: Claim, reason: str) -> None:
    with writing() as db:
        if end_job(db, claim.job_id, Status.FAILED, claim.holds, error=reason):
            note("job failed", "warning", reason=reason)


def hand_back(claim: Claim) -> None:
    """Queue the job again, through no fault of its own."""
    with writing() as db:
        if _change(db, claim, status=Status.QUEUED):
            note("job handed back")


def record_crash(claim: Claim, cause: str, *only_if: ColumnElement[bool]) -> None:
    """Queue the job again, unless it has crashed so often that it is likely the cause."""
    limit = settings().max_attempts
    reason = (
        f"The job was tried {limit} times and never came to an end; the last time {cause}. It may need more "
        "memory than the worker has: try a smaller model or fewer rows, and see the worker's log."
    )
    with writing() as db:
        if end_job(
            db, claim.job_id, Status.FAILED, claim.holds, JobRow.crashes + 1 >= limit, *only_if, error=reason
        ):
            note("job failed", "warning", job_id=claim.job_id, reason=reason)
        elif _change(db, claim, *only_if, status=Status.QUEUED, crashes=JobRow.crashes + 1):
            note("job queued again", "warning", job_id=claim.job_id, reason=cause)


def reclaim_silent_jobs() -> None:
    silent = JobRow.heartbeat < StoreClock() - settings().lease_seconds
    with reading() as db:
        lapsed = [
            Claim.of(row) for row in db.scalars(select(JobRow).where(JobRow.status == Status.RUNNING, silent))
        ]
    for claim in lapsed:
        record_crash(claim, "its worker fell silent", silent)


def lanes_with_work() -> list[Lane]:
    with engine().connect() as connection:
        return [Lane(lane) for lane in connection.scalars(_QUEUED_LANES).all()]


def _change(db: Session, claim: Claim, *only_if: ColumnElement[bool], **columns: object) -> bool:
    return (
        db.connection().execute(update(JobRow).where(claim.holds, *only_if).values(**columns)).rowcount == 1
    )
