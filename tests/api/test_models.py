"""Training, certificates, files, and what is made from a stored model."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import polars as pl
import pytest

from tests.support.api import Api, ok, refused
from tests.support.live import QUICK_GRU, tank_log
from tests.support.site import free_port

BRIEFLY = {"training": {"steps": 20}}


def test_a_log_becomes_a_certified_model_that_follows_the_plant(api, dataset, model):
    assert (model["status"], model["dataset_id"], model["sample_time"]) == ("succeeded", dataset["id"], 15)
    assert (model["inputs"], model["outputs"]) == (["qa", "qb"], ["h1", "h2"])
    assert model["architecture"]["units"] == [6]
    assert model["scores"]["test"]["fit"] > 70
    assert model["fitness"]["verdict"] == "fit"

    certificate = ok(api.get(f"/v1/models/{model['id']}/certificate"))
    assert certificate["iss"]["certified"]
    assert certificate["delta_iss"]["certified"]
    assert 0 < certificate["delta_iss"]["rate"] < 1
    assert certificate["delta_iss"]["gain"]["h1"].keys() == {"qa", "qb"}

    listed = {item["id"]: item for item in ok(api.get("/v1/models", params={"limit": 1000}))["items"]}
    assert (listed[model["id"]]["family"], listed[model["id"]]["certified"]) == ("gru", "delta_iss")


@pytest.mark.one_set_up
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"inputs": ["qa", "qbb"]}, "qbb"),
        ({"inputs": ["qa", "valve"]}, "constant"),
        ({"use": [{"run": 1, "end": 200}]}, "too little data"),
        ({"architecture": {"family": "gru", "units": [100_000]}}, "units"),
        ({"architecture": {"family": "transformer"}}, "family"),
    ],
)
def test_a_bad_spec_is_refused_before_anything_is_queued(api, change, said):
    dataset = api.upload(tank_log().with_columns(valve=pl.lit(1.0)))
    jobs = ok(api.get("/v1/jobs"))["total"]
    assert said in refused(api.post("/v1/models", json={"dataset_id": dataset["id"], **QUICK_GRU, **change}))
    assert ok(api.get("/v1/jobs"))["total"] == jobs


def test_a_repeated_submission_makes_one_model(api, dataset):
    request = {"dataset_id": dataset["id"], **QUICK_GRU, **BRIEFLY}
    headers = {"Idempotency-Key": uuid4().hex}
    first = api.post("/v1/models", json=request, headers=headers)
    api.finish(first)
    assert ok(api.post("/v1/models", json=request, headers=headers), 202) == first.json()
    assert "different request" in refused(
        api.post("/v1/models", json=request | {"name": "x"}, headers=headers)
    )


@pytest.mark.one_set_up
def test_a_model_is_trained_further_with_datasets_of_its_own_to_validate_and_test(api, model):
    training, validation, test = (api.upload(tank_log(seed)) for seed in (1, 2, 3))
    others = {"validation_dataset_id": validation["id"], "test_dataset_id": test["id"]}
    child = api.train(training, parent_id=model["id"], name="spring", **others, **BRIEFLY)

    assert (child["parent_id"], child["name"], child["certified"]) == (model["id"], "spring", "delta_iss")
    assert child["architecture"] == model["architecture"]
    assert child["scores"]["test"]["outputs"]["h1"]["rows"] > 0.8 * test["rows"]
    assert f"model {child['id']}" in refused(api.delete(f"/v1/datasets/{test['id']}"), 409)


def test_another_range_is_certified_as_a_new_model(api, model):
    low, high = model["input_range"]["qa"]
    narrower = [low + (high - low) / 4, high]
    path = f"/v1/models/{model['id']}"
    id = api.finish(api.post(f"{path}/certify", json={"input_range": {"QA": narrower}}))

    certificate = ok(api.get(f"/v1/models/{id}/certificate"))
    assert certificate["delta_iss"]["certified"]
    assert certificate["input_range"] == model["input_range"] | {"qa": narrower}
    assert ok(api.get(path))["input_range"] == model["input_range"]
    assert "flow" in refused(api.post(f"{path}/certify", json={"input_range": {"flow": [0, 1]}}))


def test_a_model_is_scored_on_another_dataset(api, model):
    path = f"/v1/models/{model['id']}/evaluations"
    id = api.finish(api.post(path, json={"dataset_id": api.upload(tank_log(seed=4))["id"]}))
    evaluation = ok(api.get(f"/v1/evaluations/{id}"))
    assert evaluation["scores"]["fit"] > 70
    assert evaluation in ok(api.get(path))["items"]

    unrelated = api.upload("time,u,y\n0,1,2\n1,2,3\n")
    assert "qa" in refused(api.post(path, json={"dataset_id": unrelated["id"]}))


def test_what_is_in_use_is_not_deleted_and_what_is_deleted_is_not_served(api, model):
    dataset = api.upload(tank_log(seed=5))
    copy = api.finish(
        api.post("/v1/models/import", content=api.get(f"/v1/models/{model['id']}/file").content)
    )
    evaluation = api.finish(api.post(f"/v1/models/{copy}/evaluations", json={"dataset_id": dataset["id"]}))
    assert f"evaluation {evaluation}" in refused(api.delete(f"/v1/datasets/{dataset['id']}"), 409)

    job = ok(api.get(f"/v1/models/{copy}"))["job_id"]
    step = {"inputs": {"qa": [1], "qb": [1]}}
    ok(api.post(f"/v1/models/{copy}/simulate", json=step))
    ok(api.delete(f"/v1/models/{copy}"), 204)
    refused(api.post(f"/v1/models/{copy}/simulate", json=step), 404)
    for path in (f"models/{copy}/certificate", f"evaluations/{evaluation}", f"jobs/{job}"):
        refused(api.get(f"/v1/{path}"), 404)
    ok(api.delete(f"/v1/datasets/{dataset['id']}"), 204)


@pytest.mark.one_set_up("scaled")
def test_a_deleted_model_is_served_by_no_other_api_process(api, service, model):
    file = api.get(f"/v1/models/{model['id']}/file").content
    path = f"/v1/models/{api.finish(api.post('/v1/models/import', content=file))}"
    port = free_port()
    second = service.start("api", port=port)
    with Api(f"http://127.0.0.1:{port}") as other, ThreadPoolExecutor(1) as pool:
        service.wait_until_ready(api=other)
        ok(other.get(f"{path}/certificate"))
        # The other process is kept busy with the model, so that it trusts its cache all the while.
        deletion = pool.submit(api.delete, path)
        while not deletion.done():
            other.get(f"{path}/certificate")
        refused(other.get(f"{path}/certificate"), 404)
    second.terminate()
    ok(deletion.result(), 204)
