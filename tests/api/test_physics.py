"""Physics-based models as users meet them."""

import io

import polars as pl
import pytest

from steadyplant.models.file import check
from tests.support.api import ok, refused

pytestmark = pytest.mark.one_set_up


def test_a_network_with_a_loop_is_trained_on_a_plants_log_and_certified(api, service):
    written = service.run("plant", "quadruple-tank", "--steps", "900", "--noise", "0.002")
    log = pl.read_csv(io.StringIO(written.stdout))
    assert log.columns == ["time", "run", "qa", "qb", "h1", "h2"] and len(log) == 900
    dataset = api.upload(log)

    def spec(link):
        subsystems = [
            {"name": "tank 1", "inputs": ["qa", "qb", link], "outputs": ["h1"]},
            {"name": "tank 2", "inputs": ["qa", "qb", "H1"], "outputs": ["h2"]},
        ]
        return {
            "inputs": ["qa", "qb"],
            "outputs": ["h1", "h2"],
            "architecture": {"family": "network", "subsystems": subsystems},
            "constraints": [{"kind": "bounded", "outputs": ["h1", "h2"], "low": 0, "high": 1.36}],
            "split": {"validation": 0.25, "test": 0},
            "training": {"steps": 200},
        }

    assert "no signal 'h3'" in refused(
        api.post("/v1/models", json={"dataset_id": dataset["id"], **spec("h3")})
    )

    model = api.train(dataset, **spec("h2"))
    path = f"/v1/models/{model['id']}"
    assert model["scores"]["validation"]["fit"] > 70
    assert all(subsystem["architecture"] for subsystem in model["architecture"]["subsystems"])
    assert check(api.get(f"{path}/file").content).claims == ["ISS", "incremental ISS"]
    flooded = ok(api.post(f"{path}/simulate", json={"inputs": {"qa": [2, 500, 500], "qb": [2, 500, 500]}}))
    assert flooded["outputs"]["h1"][-1] in (0, 1.36)


def test_imported_weights_with_bad_wiring_are_refused_at_once(api):
    subsystem = {"inputs": ["u", "z"], "outputs": ["y"], "architecture": {"family": "linear"}}
    body = {"family": "network", "inputs": ["u"], "outputs": ["y"], "subsystems": [subsystem], "weights": {}}
    assert "no signal 'z'" in refused(api.post("/v1/models/import", json=body))
