"""A worker: two lanes, woken by the broker or by a look at the store, and a sweep for lost jobs."""

import gc
import os
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock, Thread

from celery.utils.sysinfo import cpu_budget
from sqlalchemy import delete

from steadyplant_app import journal
from steadyplant_app.errors import SetupError
from steadyplant_app.jobs.broker import TASK, celery_app
from steadyplant_app.jobs.queue import live_workers
from steadyplant_app.jobs.tables import Lane, WorkerRow
from steadyplant_app.journal import note
from steadyplant_app.settings import settings
from steadyplant_app.store.columns import StoreClock
from steadyplant_app.store.database import OUTAGES, describe, reading, writing
from steadyplant_app.store.tables import new_id
from steadyplant_worker import claims, process
from steadyplant_worker.supervisor import supervise

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
"""The same in all containers of one machine, unlike the host name."""

_TICK_SECONDS = 0.05


class Worker:
    def __init__(self) -> None:
        self.id = f"{socket.gethostname()}:{os.getpid()}:{new_id()[:6]}"
        self.machine = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else socket.gethostname()
        self.stopping = Event()
        self.busy = {lane: Lock() for lane in Lane}
        self.waiting = {lane: Event() for lane in Lane}
        self.last_heard = self.reclaim_from = 0.0

    def run(self) -> None:
        """Work until SIGINT or SIGTERM, then hand the running jobs back."""
        process.prepare()
        self.last_heard = time.time()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: Thread(target=self.stopping.set).start())
        lanes = [Thread(target=self._serve, args=(lane,), daemon=True) for lane in Lane]
        has_broker = settings().broker_url is not None
        consumers = [Thread(target=self._consume, args=(lane,), daemon=True) for lane in Lane if has_broker]
        for thread in lanes + consumers:
            thread.start()
        gc.freeze()
        gc.enable()
        note("worker started", worker_id=self.id)
        next_sweep = 0.0
        try:
            while not self.stopping.wait(_TICK_SECONDS):
                if not all(thread.is_alive() for thread in lanes):
                    raise SetupError("A lane of the worker has failed, as its log says. Start it again.")
                if due := time.monotonic() >= next_sweep:
                    self._sweep()
                    next_sweep = time.monotonic() + settings().lease_seconds / 8
                if due or not has_broker:
                    self._look_for_work()
        finally:
            self._leave()

    def _serve(self, lane: Lane) -> None:
        while self.waiting[lane].wait():
            self.waiting[lane].clear()
            self._run_jobs(lane)

    def _consume(self, lane: Lane) -> None:
        # The solo pool fetches nothing while its task runs, so a busy lane leaves messages to idle workers.
        app = celery_app()
        app.set_current()

        @app.task(name=TASK, shared=False)
        def run_jobs() -> None:
            self._run_jobs(lane)

        app.WorkController(
            hostname=f"{lane}@{self.id}",
            queues=[lane.value],
            pool_cls="solo",
            concurrency=1,
            use_eventloop=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()

    def _run_jobs(self, lane: Lane) -> None:
        """Run the jobs of a lane, oldest first, until none is left."""
        with self.busy[lane]:
            try:
                while not self.stopping.is_set():
                    threads = self._threads(lane)
                    if (claim := claims.claim_next(lane)) is None:
                        break
                    journal.job_id.set(claim.job_id)
                    journal.request_id.set(claim.request_id)
                    supervise(claim, threads, self.stopping)
            except OUTAGES as error:
                note("the store failed", "error", reason=describe(error))
            finally:
                journal.job_id.set(None)
                journal.request_id.set(None)

    def _threads(self, lane: Lane) -> int:
        """Workers on a machine split its cores. Beside a long job, which yields, a short job gets one."""
        if lane == Lane.SHORT and self.busy[Lane.LONG].locked():
            return 1
        if cores := settings().cores:
            return cores
        with reading() as db:
            others = sum(other.machine == self.machine and other.id != self.id for other in live_workers(db))
        return max(1, int(cpu_budget(use_cgroup_quota=True).count) // (others + 1))

    def _sweep(self) -> None:
        """Show that this worker is alive, and reclaim the jobs of dead ones."""
        lease = settings().lease_seconds
        try:
            with writing() as db:
                db.merge(WorkerRow(id=self.id, machine=self.machine, heartbeat=StoreClock()))
                db.execute(delete(WorkerRow).where(WorkerRow.heartbeat < StoreClock() - 10 * lease))
            # After the store was away or locked, or the machine asleep, everybody looks silent for a moment.
            gap, self.last_heard = time.time() - self.last_heard, time.time()
            if gap > lease / 2:
                self.reclaim_from = self.last_heard + lease / 2
            if self.last_heard > self.reclaim_from:
                claims.reclaim_silent_jobs()
        except OUTAGES as error:
            note("the store failed", "error", reason=describe(error))

    def _look_for_work(self) -> None:
        with suppress(*OUTAGES):  # The sweep reports it.
            for lane in claims.lanes_with_work():
                if not self.busy[lane].locked():
                    self.waiting[lane].set()

    def _leave(self) -> None:
        self.stopping.set()
        for lock in self.busy.values():
            lock.acquire()
        with suppress(*OUTAGES), writing() as db:
            db.execute(delete(WorkerRow).filter_by(id=self.id))
        note("worker stopped", worker_id=self.id)
