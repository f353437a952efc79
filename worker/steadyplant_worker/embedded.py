"""The worker that `steadyplant serve` keeps beside the API, and that never outlives it."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from steadyplant_app.journal import note

_GRACE_SECONDS = 8


@contextmanager
def embedded_worker() -> Iterator[None]:
    """Keep a worker running, with a new one for each that dies."""
    stopping = Event()
    keeper = Thread(target=_keep, args=(stopping,))
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()


def _keep(stopping: Event) -> None:
    # With -P, a folder named `app` or `cli` in the working directory is not taken for ours.
    command = [sys.executable, "-P", "-m", "steadyplant_cli", "worker", "--embedded"]
    while not stopping.is_set():
        with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as worker:
            while worker.poll() is None and not stopping.wait(0.2):
                pass
            worker.terminate()
            with suppress(subprocess.TimeoutExpired):
                worker.wait(_GRACE_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(worker.pid, signal.SIGKILL)
        if not stopping.wait(0.5):
            note("the worker ended, so another is started", "warning", code=worker.returncode)
