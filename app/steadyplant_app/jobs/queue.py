"""The API's side of the queue. The worker's side is `steadyplant_worker.claims`."""

from typing import TypeVar

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from steadyplant_app.errors import ConflictError, QueueFullError
from steadyplant_app.jobs.broker import announce
from steadyplant_app.jobs.schemas import Accepted
from steadyplant_app.jobs.tables import CheckpointRow, JobRow, Lane, Outcome, Status, WorkerRow
from steadyplant_app.journal import note, request_id
from steadyplant_app.settings import settings
from steadyplant_app.store.columns import StoreClock, now
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import Idempotency, create, get, made_earlier
from steadyplant_app.store.tables import new_id

Made = TypeVar("Made", bound=Outcome)

NO_WORKER = "No worker is alive, so jobs wait. Start one with `steadyplant worker`."


def submit(row: Outcome, kind: str, lane: Lane, idempotency: Idempotency | None) -> Accepted:
    """Store the row together with a job for `steadyplant_worker.tasks.<kind>` to complete it."""
    stored = made_earlier(type(row), idempotency)
    if stored is None:
        _require_room()
        row.id = new_id()
        row.job = JobRow(
            kind=kind, lane=lane, resource=row.__tablename__, resource_id=row.id, request_id=request_id.get()
        )
        stored = create(row, idempotency)
        note("job queued", job_id=stored.job_id, kind=kind)
        announce(lane)
    return Accepted(id=stored.id, job_id=stored.job_id)


def get_finished(db: Session, table: type[Made], id: str) -> Made:
    """A row whose results are there."""
    row = get(db, table, id)
    if row.job and row.job.active:
        raise ConflictError(
            f"The {row.noun} {id} is not ready: its job is {row.status}. Poll GET /v1/jobs/{row.job_id}."
        )
    if row.status != Status.SUCCEEDED:
        reason = f"failed: {row.error}" if row.error else "was cancelled."
        raise ConflictError(f"The {row.noun} {id} has no result; submit it again. Its job {reason}")
    return row


def end_job(db: Session, id: str, status: Status, *only_if: ColumnElement[bool], **columns: object) -> bool:
    """Give a job its final status, if it meets the conditions."""
    change = (
        update(JobRow).where(JobRow.id == id, *only_if).values(status=status, finished_at=now(), **columns)
    )
    ended = db.connection().execute(change).rowcount == 1
    if ended:
        db.execute(delete(CheckpointRow).filter_by(job_id=id))
    return ended


def live_workers(db: Session) -> list[WorkerRow]:
    """Those that have been heard from within the lease."""
    alive = WorkerRow.heartbeat > StoreClock() - settings().lease_seconds
    return list(db.scalars(select(WorkerRow).where(alive).order_by(WorkerRow.id)))


def _require_room() -> None:
    with reading() as db:
        queued = db.execute(select(func.count()).where(JobRow.status == Status.QUEUED)).scalar_one()
    if queued >= settings().max_queued_jobs:
        raise QueueFullError(
            f"{queued} jobs are waiting, which is the limit. Try again later, cancel some, or add a worker."
        )
