"""The worker that `steadyplant serve` keeps beside the API, and that never outlives it."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from steadyplant.client.local import running_command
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
    while not stopping.is_set():
        with running_command(["worker"], _GRACE_SECONDS) as worker:
            while worker.poll() is None and not stopping.wait(0.2):
                pass
        if not stopping.wait(0.5):
            note("the worker ended, so another is started", "warning", code=worker.returncode)
