"""The process in which one job runs.

It can be killed at any moment, and gives all its memory back. On Linux it starts in milliseconds, forked from
an interpreter that has loaded every task and kernel but has never run a job or started a thread. Elsewhere it
is a new interpreter, which takes seconds.
"""

import multiprocessing
import os
import signal
import traceback
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import Any

import psutil

from steadyplant.errors import SteadyplantError
from steadyplant_app import journal
from steadyplant_app.discovery import resource_modules
from steadyplant_app.jobs.tables import Lane
from steadyplant_app.settings import settings
from steadyplant_app.store.database import OUTAGES, describe
from steadyplant_worker.claims import Claim
from steadyplant_worker.job import Job

STORE_AWAY = 75
"""The exit code of a job that could not reach the store."""

_PRELOAD = "steadyplant_worker.preload"


def _context() -> Any:
    return multiprocessing.get_context(settings().start_method)


def prepare() -> None:
    """Return once the kernels are loaded. The first time after installing, this compiles them."""
    if settings().start_method == "forkserver":
        _context().set_forkserver_preload([_PRELOAD])
    trial = _context().Process(target=_warm_up, daemon=True)
    trial.start()
    trial.join()


def start(claim: Claim, threads: int) -> tuple[BaseProcess, Connection]:
    """The running process, and the pipe on which it reports."""
    ours, theirs = _context().Pipe(duplex=False)
    process = _context().Process(target=_main, args=(claim, threads, theirs))
    with theirs:
        process.start()
    return process, ours


def _main(claim: Claim, threads: int, supervisor: Connection) -> None:
    # A signal to the whole process group is for the worker, which then hands this job back.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    Thread(target=_die_with_worker, daemon=True).start()
    os.environ["POLARS_MAX_THREADS"] = str(threads)
    if claim.lane == Lane.LONG:
        _lower_priority()
    resource_modules("tables")
    journal.configure()
    journal.job_id.set(claim.job_id)
    journal.request_id.set(claim.request_id)
    os._exit(_run(claim.kind, Job(claim, threads, supervisor)))


def _warm_up() -> None:
    Thread(target=_die_with_worker, daemon=True).start()
    import_module(_PRELOAD)


def _lower_priority() -> None:
    """Requests and short jobs get the cores first."""
    process = psutil.Process()
    process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if psutil.WINDOWS else process.nice() + 5)


def _run(kind: str, job: Job) -> int:
    try:
        import_module(f"steadyplant_worker.tasks.{kind}").run(job)
    except SteadyplantError as error:
        job.tell("failure", str(error))
    except MemoryError:
        job.tell(
            "failure", "The job needs more memory than the worker has. Try a smaller model or fewer rows."
        )
    except OUTAGES as error:
        journal.note("the store failed", "error", reason=describe(error))
        return STORE_AWAY
    except Exception as error:
        journal.note("task failed", "error", traceback=traceback.format_exc())
        advice = "Report it with what the worker's log says of this job."
        job.tell("failure", f"The service has a fault ({type(error).__name__}). {advice}")
    return 0


def _die_with_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)
