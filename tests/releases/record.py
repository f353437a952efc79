"""Keep what this release writes, for every later one to open: a small store, and a model file of each family.

    python -m tests.releases.record

Run it when making a release, and never change the folder of an earlier one.
"""

import gzip
import json
import shutil
import tempfile
from pathlib import Path

from steadyplant import __version__
from steadyplant.plants import QUADRUPLE_TANK, VAN_DER_POL, make_log
from tests.support.api import ok
from tests.support.live import TANK_SIGNALS, live_service

SUBSYSTEMS = [
    {"inputs": ["qa", "qb"], "outputs": ["h1"], "architecture": {"family": "linear", "order": 2}},
    {"inputs": ["qb", "h1"], "outputs": ["h2"], "architecture": {"family": "gru", "units": [2]}},
]
ARCHITECTURES = [
    {"family": "linear", "order": 2},
    {"family": "process"},
    {"family": "ssm", "layers": 1, "modes": 2, "hidden": 2, "width": 2},
    {"family": "ren", "order": 2, "neurons": 2},
    {"family": "gru", "units": [3]},
    {"family": "lstm", "units": [3]},
    {"family": "nnarx", "lags": 2, "units": [3]},
    {"family": "esn", "units": 8},
    {"family": "increment", "units": [3]},
    {"family": "network", "subsystems": SUBSYSTEMS},
]
FLOW = {"family": "flow", "control_period": 0.2, "units": 3, "hidden": [3]}
BRIEFLY = {"training": {"steps": 200}, "split": {"validation": 0.25}}


def record(service, folder):
    api = service.api
    tank = api.upload(make_log(QUADRUPLE_TANK, steps=400, noise=0.001).write_csv(float_precision=4))
    oscillator = api.upload(make_log(VAN_DER_POL, runs=12, steps=10))
    models = [api.train(tank, architecture=kind, **TANK_SIGNALS, **BRIEFLY) for kind in ARCHITECTURES]
    flow = api.train(oscillator, architecture=FLOW, inputs=["u"], outputs=["x1", "x2"], **BRIEFLY)

    simulations = {}
    for model in [*models, flow]:
        path = f"/v1/models/{model['id']}"
        request = {"inputs": {name: [1.5, 1.8, 1.2, 2.0, 1.6] for name in model["inputs"]}}
        if model is flow:
            request["initial"] = {"x1": 1, "x2": 0}
        outputs = ok(api.post(f"{path}/simulate", json=request))["outputs"]
        simulations[model["family"]] = {"request": request, "outputs": outputs}
        (folder / f"{model['family']}.safetensors").write_bytes(api.get(f"{path}/file").content)
    (folder / "simulations.json").write_text(json.dumps(simulations) + "\n")

    # The store keeps one model, with one of everything that can be made from it.
    kept, *others = models
    for model in [*others, flow]:
        ok(api.delete(f"/v1/models/{model['id']}"), 204)
    ok(api.delete(f"/v1/datasets/{oscillator['id']}"), 204)
    path = f"/v1/models/{kept['id']}"
    api.finish(api.post(f"{path}/evaluations", json={"dataset_id": tank["id"]}))
    api.finish(
        api.post(f"{path}/verifications", json={"kind": "reachable_set", "epsilon": 0.2, "horizon": 10})
    )
    ok(api.post("/v1/controllers", json={"model_id": kept["id"], "horizon": 10}), 201)
    service.run("backup", service.folder / "copy").check_returncode()
    (folder / "store.sqlite.gz").write_bytes(gzip.compress((service.folder / "copy").read_bytes(), mtime=0))


if __name__ == "__main__":
    folder = Path(__file__).parent / __version__
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, live_service("embedded", Path(scratch)) as service:
        record(service, folder)
