"""Each feature through the library, HTTP and the command line, at a usual size and at ten times that.

    python -m benchmarks.interfaces

The usual size is a tank's log of 4 runs of 2,500 rows, a GRU of 8 units trained for 1,000 steps, 1,000 rows
to simulate, a horizon of 100 and 20 stored models. One of these grows at a time. Times are the best of
three where a call is quick. Memory is what the library's call adds to its process at its peak.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from steadyplant import load
from steadyplant.analysis.gains import gains
from steadyplant.analysis.linearization import linearize
from steadyplant.control.controller import Controller
from steadyplant.control.spec import ControllerSpec
from steadyplant.estimation.predictor import Predictor
from steadyplant.estimation.schemas import PredictionRequest
from steadyplant.export.c import to_c
from steadyplant.export.fmu import to_fmu
from steadyplant.export.onnx import to_onnx
from steadyplant.identification import ModelSpec, pose, train, warm_up
from steadyplant.logs import ReadOptions, read_log
from steadyplant.plants import QUADRUPLE_TANK, make_log
from steadyplant.verification import ReachableSetSpec, verify
from steadyplant.verification.replay import check
from tests.support.api import ok
from tests.support.live import TANK_SIGNALS, LiveService, live_service

Work = Callable[[], object]
GRU = {"family": "gru", "units": [8]}


def status(field: str) -> float:
    """In MiB."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def duration(work: Work | None) -> str:
    times: list[float] = []
    while work and len(times) < 3 and sum(times) < 1.5:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return f"{1e3 * min(times):,.{1 if min(times) < 0.1 else 0}f}" if times else ""


def row(feature: str, library: Work | None, http: Work | None = None, command: Work | None = None) -> None:
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, own = status("VmRSS"), duration(library)
    added = f"{status('VmHWM') - before:.0f}" if library else ""
    print(f"| {feature} | {own} | {added} | {duration(http)} | {duration(command)} |", flush=True)


def tank(runs: int = 4, steps: int = 2500, seed: int = 5) -> pl.DataFrame:
    return make_log(QUADRUPLE_TANK, runs=runs, steps=steps, noise=0.002, seed=seed)


def ten_tanks() -> pl.DataFrame:
    signals = ["qa", "qb", "h1", "h2"]
    tanks = (tank(seed=i).select(pl.col(signals).name.suffix(f"_{i}")) for i in range(10))
    return pl.concat([tank().select("time", "run"), *tanks], how="horizontal")


def time_training(service: LiveService, size: str, frame: pl.DataFrame) -> str:
    """Returns the id of a model."""
    api, file = service.api, service.folder / "log.csv"
    file.write_bytes(content := frame.write_csv(float_precision=5).encode())
    inputs, outputs = ([name for name in frame.columns if name[0] == letter] for letter in "qh")
    spec = {"inputs": inputs, "outputs": outputs, "architecture": GRU, "training": {"steps": 1000}}
    read = partial(read_log, [(file.name, content)], ReadOptions())
    row(f"Read a log, {size}", read, partial(api.upload, content))
    log, dataset = read(), api.upload(content)
    names = "--inputs", ",".join(inputs), "--outputs", ",".join(outputs)
    options = "--spec", ModelSpec(**spec).model_dump_json(include={"architecture", "training"})
    row(
        f"Train, {size}",
        lambda: train(pose(ModelSpec(**spec), log)),
        lambda: api.train(dataset, **spec),
        lambda: service.run("fit", file, *names, *options).check_returncode(),
    )
    return ok(api.get("/v1/models"))["items"][0]["id"]


def time_uses(service: LiveService, id: str) -> None:
    api, path, file = service.api, f"/v1/models/{id}", service.folder / "model.safetensors"

    def post(route: str, body: dict) -> Work:
        return lambda: api.post(route, json=body).raise_for_status()

    def get(route: str) -> Work:
        return lambda: api.get(route).raise_for_status()

    file.write_bytes(content := api.get(f"{path}/file").content)
    model = load(content)
    row(
        "Check a model file",
        partial(check, content),
        lambda: api.finish(api.post("/v1/models/import", files={"file": content})),
        lambda: service.run("check", file).check_returncode(),
    )
    for rows in (1000, 10_000, 100_000):
        log = tank(1, rows, seed=6)
        signals = {kind: log.select(names).to_dict(as_series=False) for kind, names in TANK_SIGNALS.items()}
        run, past = {"inputs": signals["inputs"]}, {"history": signals}
        row(f"Simulate {rows:,} rows", partial(model.simulate, **run), post(f"{path}/simulate", run))
        predict = partial(Predictor(model).predict, PredictionRequest(**past))
        row(f"Predict from {rows:,} rows", predict, post(f"{path}/predict", past))
    for horizon in (100, 1000):
        spec = {"kind": "reachable_set", "horizon": horizon}
        row(
            f"Reachable set, horizon {horizon:,}",
            partial(verify, model, ReachableSetSpec(**spec), threads=2),
            lambda spec=spec: api.finish(api.post(f"{path}/verifications", json=spec)),
        )
    for horizon in (20, 200):
        design = partial(Controller, model, ControllerSpec(horizon=horizon))
        row(
            f"Design MPC, horizon {horizon}",
            design,
            post("/v1/controllers", {"model_id": id, "horizon": horizon}),
        )
    point = {"qa": 1.6, "qb": 2.0}
    row("Linearize", partial(linearize, model, point), post(f"{path}/linearize", {"inputs": point}))
    for route, make in {"gains": gains, "onnx": to_onnx, "c": to_c, "fmu": to_fmu}.items():
        row(f"`{route}`", partial(make, model), get(f"{path}/{route}"))
    row("`report`", None, get(f"{path}/report"))
    for stored in (20, 200):
        while ok(api.get("/v1/models"))["total"] < stored:
            last = api.post("/v1/models/import", files={"file": content})
        api.finish(last)
        row(f"List {min(stored, 100)} of {stored} models", None, get("/v1/models"))


def main() -> None:
    warm_up()
    print("| | Library, ms | MiB | HTTP, ms | Command, ms |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, live_service("embedded", Path(folder)) as service:
        usual = time_training(service, "usual", tank())
        time_training(service, "10x the rows", tank(steps=25_000))
        time_training(service, "10x the runs", tank(runs=40))
        time_training(service, "10x the signals", ten_tanks())
        time_uses(service, usual)


if __name__ == "__main__":
    main()
