"""Before and after a model: a planned test, a change that is noticed, and the update."""

import polars as pl
import pytest

from steadyplant.plants import QUADRUPLE_TANK, make_log
from tests.support.api import ok, refused

pytestmark = pytest.mark.one_set_up


def test_a_plan_is_json_or_a_table(api, model):
    spec = {"input_limits": {"qa": [1.3, 1.9]}, "output_limits": {"h1": [None, 0.8]}, "samples": 200}
    route = f"/v1/models/{model['id']}/test-plan"
    plan = ok(api.post(route, json=spec))
    assert max(plan["outputs"]["h1"]) <= 0.8
    table = pl.read_csv(api.post(route, json=spec, headers={"Accept": "text/csv"}).content)
    assert table.to_dict(as_series=False) == {"time": plan["time"], **plan["inputs"]}
    rough = {"sample_time": 1, "gains": {"y": {"u": 2}}, "settling_time": 30}
    assert "needs `input_limits`" in refused(api.post("/v1/test-plan", json=rough))
    assert ok(api.post("/v1/test-plan", json=rough | {"input_limits": {"u": [0, 1]}}))["samples"] >= 300


def test_a_change_is_noticed_and_the_model_updated(api, dataset):
    model = api.train(dataset, inputs=["qa", "qb"], outputs=["h1", "h2"], architecture={"family": "process"})
    log = make_log(QUADRUPLE_TANK, steps=600, seed=3).with_columns(pl.col("h1") * 0.5)
    later = {"dataset_id": api.upload(log)["id"]}
    route = f"/v1/models/{model['id']}"
    id = api.finish(api.post(f"{route}/evaluations", json=later | {"name": "May"}))
    evaluation = ok(api.get(f"/v1/evaluations/{id}"))
    assert (evaluation["change"]["verdict"], evaluation["name"]) == ("changed", "May")
    assert "gains to 'h1'" in evaluation["change"]["reasons"][0]

    new = api.finish(api.post(f"{route}/update", json=later))
    comparison = ok(api.get(f"/v1/models/{new}/comparison"))
    assert comparison["certified"]
    assert comparison["gains"]["h1"]["qb"]["ratio"] == pytest.approx(0.5, abs=0.15)
    assert "no parent" in refused(api.get(f"{route}/comparison"))
