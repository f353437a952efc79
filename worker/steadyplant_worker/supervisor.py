"""Watching over one attempt at a job: heartbeats, progress, checkpoints, and how it ended."""

import os
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from threading import Event
from typing import Any

from sqlalchemy import select

from steadyplant_app.jobs.tables import JobRow
from steadyplant_app.journal import note
from steadyplant_app.store.database import OUTAGES, describe, reading
from steadyplant_worker import claims, process
from steadyplant_worker.claims import Claim

BEAT_SECONDS = 0.25
"""A cancelled job runs on for at most two."""

_CAUSES: dict[int | None, str] = {
    process.STORE_AWAY: "the store was away",
    -9: "its process was killed",  # By SIGKILL, a name that Windows lacks.
}
_CURVES = ("fraction", "training_loss", "validation_loss")
_POINTS = 200


def supervise(claim: Claim, threads: int, stopping: Event) -> None:
    """Run the job until it ends, is cancelled or given away, or the worker stops."""
    reports = _Reports(claim)
    child, pipe = process.start(claim, threads)
    note(
        "job started",
        kind=claim.kind,
        attempt=claim.attempt,
        threads=threads,
        pid=child.pid,
        worker_pid=os.getpid(),
    )
    try:
        # Succeeding ends the claim too, so a process that is storing its result is left to end by itself.
        holds = True
        while reports.collect(pipe) and (holds or reports.finishing) and not stopping.is_set():
            holds = reports.store()
        if reports.ended:
            child.join(1)
    finally:
        child.kill()
        child.join()
        code = child.exitcode
        child.close()
        pipe.close()

    # Each of these does nothing if the claim no longer holds, as when the job has succeeded.
    if failure := reports.failure:
        _insist(lambda: claims.fail(claim, failure), stopping)
    elif stopping.is_set():
        _insist(lambda: claims.hand_back(claim), stopping)
    else:
        cause = _CAUSES.get(code, f"its process ended with code {code}")
        _insist(lambda: claims.record_crash(claim, cause), stopping)
    note("job released")


class _Reports:
    """What the job's process has said, until the store has it."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.ended = self.finishing = False
        self.failure: str | None = None
        self.checkpoint: bytes | None = None
        self.columns: dict[str, Any] = {}
        with reading() as db:
            earlier = db.scalar(select(JobRow.history).filter_by(id=claim.job_id)) or {}
        self.history: dict[str, list[Any]] = {curve: earlier.get(curve, []) for curve in _CURVES}

    def collect(self, pipe: Connection) -> bool:
        """Listen for one beat, and say whether the process is still there."""
        deadline = time.monotonic() + BEAT_SECONDS
        try:
            while (left := deadline - time.monotonic()) > 0 and pipe.poll(left):
                self._take(*pipe.recv())
        except (EOFError, OSError):
            self.ended = True
        return not self.ended

    def store(self) -> bool:
        """Say whether the claim still holds. While the store is away the work goes on."""
        try:
            holds = claims.beat(self.claim, **self.columns)
            self.columns = {}
            if self.checkpoint is not None:
                claims.save_checkpoint(self.claim, self.checkpoint)
                self.checkpoint = None
        except OUTAGES as error:
            note("heartbeat failed", "debug", reason=describe(error))
            return True
        return holds

    def _take(self, subject: str, content: Any) -> None:
        if subject == "failure":
            self.failure = content
        elif subject == "finishing":
            self.finishing = True
        elif subject == "checkpoint":
            self.checkpoint = content
        else:
            self.columns["progress"] = content
            self._extend_history(content)

    def _extend_history(self, progress: dict[str, Any]) -> None:
        reached = self.history["fraction"]
        if progress["training_loss"] is None and progress["validation_loss"] is None:
            return
        if not reached or progress["fraction"] >= reached[-1] + 1 / _POINTS:
            for curve, values in self.history.items():
                values.append(progress[curve])
            self.columns["history"] = self.history


def _insist(write: Callable[[], None], stopping: Event) -> None:
    """Try until the store takes it. A worker that stops first leaves the job to be reclaimed."""
    while True:
        try:
            return write()
        except OUTAGES:
            if stopping.wait(1):
                return None
