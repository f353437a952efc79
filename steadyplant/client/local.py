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
from secrets import token_urlsafe
from tempfile import TemporaryDirectory
from typing import Any

import psutil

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
        if not (url := url or os.environ.get("STEADYPLANT_URL")):
            url, token = stack.enter_context(own_service(data_dir))
        yield stack.enter_context(Client(url, token, progress))


@contextmanager
def own_service(data_dir: str | PathLike[str] | None = None) -> Iterator[tuple[str, str]]:
    """The URL and token of a `steadyplant serve` on a free port, which ends with the block."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, token = f"http://127.0.0.1:{port}", token_urlsafe(32)
    with TemporaryDirectory(prefix="steadyplant-", ignore_cleanup_errors=True) as folder:
        log = Path(folder, "service.log")
        environment = _environment(Path(data_dir or folder)) | {"STEADYPLANT_OWN_TOKEN": token}
        serve = ["serve", "--port", str(port)]
        with (
            log.open("wb") as output,
            running_command(serve, STOP_SECONDS, env=environment, stdout=output, stderr=output) as service,
        ):
            _wait_until_up(url, service, log)
            yield url, token


@contextmanager
def running_command(arguments: list[str], grace: float, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A `steadyplant` command that ends with the block, or with this process even if that is killed.

    Closing its input tells it to stop. After `grace` seconds it is killed, with all that it started.
    """
    # With -P, no file of the user's in the working directory is taken for a module.
    command = [sys.executable, "-P", "-m", "steadyplant_cli", *arguments, "--embedded"]
    # In a group of its own, it outlives Ctrl-C for long enough to cancel a job or hand one back.
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        options["process_group"] = 0
    with subprocess.Popen(command, stdin=subprocess.PIPE, **options) as child:
        try:
            yield child
        finally:
            family = _family(child) if child.poll() is None else []
            with suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=grace)
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def _family(child: subprocess.Popen[bytes]) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(child.pid)
        return [process, *process.children(recursive=True)]
    return []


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
