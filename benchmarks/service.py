"""How quick the service is around the numerics, beside the least that FastAPI can do.

    python -m benchmarks.service

The peers run on the same uvicorn without an access log, and `steadyplant serve` with its default settings.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from statistics import median

import httpx
import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

from tests.support.api import Api, eventually, ok
from tests.support.live import TANK_SIGNALS, tank_log
from tests.support.site import Site, free_port

UNITS = 16
CONNECTIONS = 8
ROUNDS, ROUND_SECONDS = 5, 0.4


class Signals(BaseModel):
    inputs: dict[str, list[float]]


def peer() -> FastAPI:
    import torch

    torch.set_num_threads(1)
    cell, head = torch.nn.GRU(1, UNITS), torch.nn.Linear(UNITS, 1)
    app = FastAPI()

    @app.post("/nothing")
    async def nothing() -> None:
        pass

    @app.post("/simulate")
    async def simulate(signals: Signals) -> dict[str, list[float]]:
        with torch.inference_mode():
            return {"y": head(cell(torch.tensor(signals.inputs["u"])[:, None])[0])[:, 0].tolist()}

    return app


def gru_weights() -> dict:
    rng = np.random.default_rng(0)
    shapes = {"W": (UNITS, 1), "U": (UNITS, UNITS), "b": (UNITS,)}
    layer = {
        kind + gate: rng.normal(0, 0.04, shape).tolist() for kind, shape in shapes.items() for gate in "zfr"
    }
    weights = {"layers": [layer], "C": rng.normal(size=(1, UNITS)).tolist(), "by": [0]}
    return {"family": "gru", "inputs": ["u"], "outputs": ["y"], "weights": weights}


def rate(port: int, path: str, body: dict) -> float:
    """Requests a second, from a client light enough to keep the server busy."""
    content = json.dumps(body)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(content)}\r\n\r\n{content}".encode()
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(CONNECTIONS)
        ]
        replies = [stack.enter_context(connection.makefile("rb")) for connection in sockets]
        for connection in sockets:
            connection.sendall(request)
        count, began = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - began) < ROUND_SECONDS:
            for connection, reply in zip(sockets, replies, strict=True):
                lines = list(iter(reply.readline, b"\r\n"))
                assert b" 200 " in lines[0], lines
                reply.read(next(int(line[15:]) for line in lines if line.startswith(b"content-length:")))
                connection.sendall(request)
            count += CONNECTIONS
    return count / elapsed


def compare(title: str, ours: tuple[int, str], theirs: tuple[int, str], body: dict) -> None:
    rounds = [(rate(*ours, body), rate(*theirs, body)) for _ in range(ROUNDS)]
    mine, other = (median(rates) for rates in zip(*rounds, strict=True))
    print(f"{title}: {mine:,.0f} against {other:,.0f} requests a second, {mine / other:.2f}x")


def seconds_to_answer(api: Api, path: str) -> float:
    def answers() -> bool:
        with suppress(httpx.TransportError):
            return api.get(path).is_success
        return False

    began = time.perf_counter()
    eventually(answers, seconds=240, every=0.02)
    return time.perf_counter() - began


def time_start(site: Site) -> None:
    helps, starts = [], []
    for _ in range(3):
        began = time.perf_counter()
        site.run("--help")
        helps.append(time.perf_counter() - began)
        site.kill_all()
        site.start("serve")
        starts.append(seconds_to_answer(site.api, "/readyz"))
    print(f"--help: {median(helps):.2f} s; serve to ready: {median(starts):.2f} s")


def time_pickup(api: Api) -> str:
    """Return one of the models that this imports."""
    waits = []
    for _ in range(10):
        reply = api.post("/v1/models/import", json=gru_weights())
        id = api.finish(reply)
        job = api.job(reply.json())
        waited = datetime.fromisoformat(job["started_at"]) - datetime.fromisoformat(job["created_at"])
        waits.append(waited.total_seconds())
        time.sleep(0.1)
    print(f"submission to running: median {median(waits):.3f} s, longest {max(waits):.3f} s")
    return id


def time_step_beside_training(api: Api, path: str, step: dict) -> None:
    def milliseconds() -> str:
        waits = [api.post(path, json=step).raise_for_status().elapsed.total_seconds() for _ in range(1000)]
        return (
            f"median {1000 * median(waits):.2f} ms, 99th percentile {1000 * np.quantile(waits, 0.99):.2f} ms"
        )

    idle = milliseconds()
    spec = {"dataset_id": api.upload(tank_log())["id"], **TANK_SIGNALS, "training": {"max_seconds": 60}}
    api.wait(ok(api.post("/v1/models", json=spec), 202), until=["running"])
    time.sleep(1)
    print(f"one step from httpx, worker idle: {idle}; training on every core: {milliseconds()}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        time_start(site)
        site.api.finish(site.api.post("/v1/models/import", json=gru_weights()))
        ours = site.settings["port"], f"/v1/models/{time_pickup(site.api)}/simulate"
        port = free_port()
        options = ["--factory", "--no-access-log", "--log-level=error", f"--port={port}"]
        with subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "benchmarks.service:peer", *options]
        ) as server:
            try:
                seconds_to_answer(Api(f"http://127.0.0.1:{port}"), "/docs")
                state = ok(site.api.post(ours[1], json={"inputs": {"u": [0]}}))["state"]
                step = {"inputs": {"u": [0.5]}, "state": state}
                compare("one step, against an empty route", ours, (port, "/nothing"), step)
                run = {"inputs": {"u": np.random.default_rng(0).uniform(-1, 1, 1000).round(4).tolist()}}
                compare("1000 steps, against torch.nn.GRU", ours, (port, "/simulate"), run)
            finally:
                server.terminate()
        time_step_beside_training(site.api, ours[1], step)


if __name__ == "__main__":
    main()
