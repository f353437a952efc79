"""What a task sees of its job, inside the job's own process."""

import math
import time
from multiprocessing.connection import Connection
from threading import Lock
from typing import Any, TypeVar

from sqlalchemy import select, update

from steadyplant.errors import SteadyplantError
from steadyplant_app.jobs.queue import end_job
from steadyplant_app.jobs.schemas import JobProgress
from steadyplant_app.jobs.tables import CheckpointRow, Outcome, Status
from steadyplant_app.journal import note
from steadyplant_app.store.database import OUTAGES, describe, is_full, reading, writing
from steadyplant_app.store.queries import fetch
from steadyplant_worker.claims import Claim

Made = TypeVar("Made", bound=Outcome)

PATIENCE_SECONDS = 120
"""How long a finished result waits for a store that is away or full."""


class Job:
    def __init__(self, claim: Claim, threads: int, supervisor: Connection) -> None:
        self.threads = threads
        """This job's share of the cores."""
        self._claim = claim
        self._supervisor = supervisor
        self._lock = Lock()
        self._progress: dict[str, Any] = {}

    def row(self, table: type[Made]) -> Made:
        """The row that this job completes."""
        return fetch(table, self._claim.resource_id)

    def report(self, fraction: float, stage: str = "", **figures: float | None) -> None:
        """Say how far the work is, with other fields of `JobProgress`. Cheap, and safe from any thread."""
        finite = {
            name: value for name, value in figures.items() if value is not None and math.isfinite(value)
        }
        self._progress = JobProgress.model_validate(
            {"fraction": fraction, "stage": stage, **finite}
        ).model_dump()
        self.tell("progress", self._progress)

    def save(self, checkpoint: bytes) -> None:
        """Leave something for the next attempt to go on from, should this one be cut short."""
        self.tell("checkpoint", checkpoint)

    def checkpoint(self) -> bytes | None:
        """The last thing that an earlier attempt saved."""
        with reading() as db:
            content = db.scalar(select(CheckpointRow.content).filter_by(job_id=self._claim.job_id))
        if content:
            note("job resumes from its checkpoint")
        return content

    def finish(self, table: type[Outcome], **columns: object) -> None:
        """Store the result and mark the job succeeded, both or neither."""
        self.tell("finishing", None)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self._store(table, columns)
            except OUTAGES as error:
                note("the store did not take the result", "warning", reason=describe(error))
                if time.monotonic() < deadline:
                    time.sleep(1)
                elif is_full(error):
                    raise SteadyplantError(
                        "The disk of the store is full. Free some space, then submit the job again."
                    ) from error
                else:
                    raise

    def tell(self, subject: str, content: object) -> None:
        with self._lock:
            self._supervisor.send((subject, content))

    def _store(self, table: type[Outcome], columns: dict[str, object]) -> None:
        claim = self._claim
        done = self._progress | {"fraction": 1, "stage": "done"}
        with writing() as db:
            held = end_job(db, claim.job_id, Status.SUCCEEDED, claim.holds, progress=done)
            if held:
                db.execute(update(table).filter_by(id=claim.resource_id).values(**columns))
        note("job succeeded" if held else "result dropped, as the job is no longer this attempt's")
