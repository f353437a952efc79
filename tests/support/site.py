"""Real steadyplant processes around one store."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.api import Api, eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def alive(processes):
    """Those that have not ended. A zombie has; it only waits for someone to collect it."""
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def family(process):
    """The process and all its descendants."""
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


class Site:
    """Keywords are settings, such as `database_url`. All processes log to one file."""

    program = (Path(sys.executable).with_name("steadyplant"),)

    def __init__(self, folder, **settings):
        self.folder = folder
        self.settings = {"data_dir": folder / "data", "port": free_port(), **settings}
        self.url = f"http://127.0.0.1:{self.settings['port']}"
        self.api = Api(self.url)
        self.log = folder / "log.jsonl"
        self.log.touch()
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_all()
        self.api.close()

    def run(self, *arguments, **settings):
        """Run a command to its end."""
        return subprocess.run(
            **self._command(arguments, settings), capture_output=True, text=True, timeout=120
        )

    def start(self, command, **settings):
        """Start `serve`, `api` or `worker`, such that it stops by itself if the tests are killed."""
        options = self._command([command, "--embedded"], settings)
        with self.log.open("a") as log:
            process = psutil.Popen(**options, stdin=subprocess.PIPE, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def wait_until_ready(self, workers=1, api=None):
        def ready():
            assert alive(self.processes), self.log.read_text()[-3000:]
            with suppress(httpx.TransportError):
                return (api or self.api).get("/readyz").json().get("workers", -1) >= workers

        eventually(ready, seconds=240, every=0.1)  # The first start compiles the kernels.

    def kill_all(self):
        everyone = [member for process in self.processes for member in family(process)]
        kill(everyone)
        for process in self.processes:
            process.stdin.close()
            process.wait()
        self.processes.clear()
        eventually(lambda: not alive(everyone))

    def events(self, event=None, **fields):
        """The log lines so far of this event that have these fields."""
        lines = self.log.read_text().splitlines()
        records = (json.loads(line) for line in lines if line.startswith("{") and line.endswith("}"))
        wanted = (fields | {"event": event}) if event else fields
        return [record for record in records if wanted.items() <= record.items()]

    def environment(self, **settings):
        ours = {
            f"STEADYPLANT_{name.upper()}": str(value) for name, value in (self.settings | settings).items()
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("STEADYPLANT_")}
        return inherited | ours

    def _command(self, arguments, settings):
        command = [*self.program, *map(str, arguments)]
        return {"args": command, "env": self.environment(**settings), "cwd": self.folder}
