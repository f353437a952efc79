"""One way for a script to get a service: the one that is named, or else one of its own."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from steadyplant.client.client import Client
from steadyplant.client.session import ServiceError, Session

START_SECONDS = 600
"""The first start on a machine compiles the engine."""
STOP_SECONDS = 15


@contextmanager
def connect(
    url: str | None = None,
    token: str | None = None,
    data_dir: str | PathLike[str] | None = None,
    progress: bool = True,
) -> Iterator[Client]:
    """A client of the service at `url` or STEADYPLANT_URL.

    With neither, a service runs on a free port of this machine until the block ends. What it stores is
    then deleted, unless `data_dir` says where to keep it.
    """
    with ExitStack() as stack:
        url = url or os.environ.get("STEADYPLANT_URL") or stack.enter_context(own_service(data_dir))
        yield stack.enter_context(Client(url, token, progress))


@contextmanager
def own_service(data_dir: str | PathLike[str] | None = None) -> Iterator[str]:
    """The URL of a `steadyplant serve` on a free port, which ends with the block or with this process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with TemporaryDirectory(prefix="steadyplant-") as folder:
        log = Path(folder, "service.log")
        with log.open("wb") as output:
            service = subprocess.Popen(
                # With -P, a folder named `app` or `cli` in the working directory is not taken for ours.
                [sys.executable, "-P", "-m", "steadyplant_cli", "serve", "--embedded", "--port", str(port)],
                env=_environment(Path(data_dir or folder)),
                stdin=subprocess.PIPE,  # It stops when this closes, which even a script that is killed does.
                stdout=output,
                stderr=output,
                process_group=0,  # So that it outlives Ctrl-C for long enough to cancel a job.
            )
        try:
            _wait_until_up(url, service, log)
            yield url
        finally:
            with suppress(subprocess.TimeoutExpired):
                service.communicate(timeout=STOP_SECONDS)
            service.kill()
            service.wait()


def _environment(data_dir: Path) -> dict[str, str]:
    """Without the settings that would join it to another service's store, or open it to other machines."""
    shared = {f"STEADYPLANT_{name}" for name in ("DATABASE_URL", "BROKER_URL", "HOST", "ALLOWED_HOSTS")}
    inherited = {name: value for name, value in os.environ.items() if name.upper() not in shared}
    return inherited | {"STEADYPLANT_DATA_DIR": str(data_dir)}


def _wait_until_up(url: str, service: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    with Session(url, timeout=1) as session:
        while service.poll() is None and time.monotonic() < deadline:
            with suppress(ServiceError):
                session.get("/healthz")
                return
            time.sleep(0.02)
    raise ServiceError(f"The service did not start. Its log ends:\n{log.read_text(errors='replace')[-2000:]}")
