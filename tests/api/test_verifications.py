import pytest

from tests.support.api import eventually, ok, refused
from tests.support.live import tank_log
from tests.verification.models import gru_spec

QUICK = {"kind": "reachable_set", "epsilon": 0.05, "beta": 1e-3, "horizon": 50}


def submit(api, model_id, **request):
    return api.post(f"/v1/models/{model_id}/verifications", json=request)


def verified(api, model_id, **request):
    return ok(api.get(f"/v1/verifications/{api.finish(submit(api, model_id, **request))}"))


@pytest.fixture
def imported(api):
    id = api.finish(api.post("/v1/models/import", json=gru_spec()))
    yield id
    api.delete(f"/v1/models/{id}")


def test_a_reachable_set_is_stored_listed_replayed_and_deleted(api, imported):
    signal = {"kind": "steps", "hold": [10, 50], "range": {"u": [20, 80]}}
    result = verified(api, imported, **QUICK, initial_state="rest", signal=signal, safe_set={"y": [0, 300]})
    assert (result["scenarios"], result["safe"], result["verdict"]) == (257, False, "unsafe")
    assert result["spec"]["signal"]["range"] == {"u": [20, 80], "v": [-1, 1]}
    worst = result["worst_scenario"]
    run = ok(api.post(f"/v1/models/{imported}/simulate", json=worst["simulate"]))
    assert max(run["outputs"]["y"]) == worst["value"] == pytest.approx(result["bounds"]["y"][1], abs=1e-2)

    again = verified(api, imported, **result["spec"])
    assert again["bounds"] == result["bounds"]
    listed = ok(api.get(f"/v1/models/{imported}/verifications"))["items"]
    assert [(item["id"], item["bounds"]) for item in listed] == [
        (r["id"], r["bounds"]) for r in (again, result)
    ]
    ok(api.delete(f"/v1/verifications/{again['id']}"), 204)
    assert again["id"] not in [item["id"] for item in ok(api.get("/v1/verifications"))["items"]]
    ok(api.delete(f"/v1/models/{imported}"), 204)
    refused(api.get(f"/v1/verifications/{result['id']}"), 404)


@pytest.mark.one_set_up
def test_the_file_carries_verifications_and_check_replays_them(api, service, imported, tmp_path):
    result = verified(api, imported, **QUICK | {"kind": "robustness", "perturbation": {"u": 1}})
    assert 0 < result["bounds"]["y"][1] < result["certified_bounds"]["y"][1]
    file = tmp_path / "model.safetensors"
    file.write_bytes(api.get(f"/v1/models/{imported}/file").content)
    checked = service.run("check", str(file))
    assert checked.returncode == 0, checked.stderr
    assert "Holds: verification 1 (robustness)" in checked.stdout


def test_a_mismatch_carries_a_reachable_set_over_to_the_plant(api, model, imported):
    unseen = api.upload(tank_log(seed=5))
    mismatch = verified(api, model["id"], kind="mismatch", dataset_id=unseen["id"], horizon=50, gap=20)
    assert (mismatch["scenarios"], mismatch["independence"]) == (16, "separated_windows")
    assert mismatch["epsilon"] == pytest.approx(1 - 0.01 ** (1 / 16))
    result = verified(api, model["id"], **QUICK, mismatch_id=mismatch["id"])
    assert result["plant_bounds"]["h1"][1] == pytest.approx(
        result["bounds"]["h1"][1] + mismatch["bounds"]["h1"][1]
    )
    assert result["within_certificate"]

    assert "kind mismatch" in refused(submit(api, model["id"], **QUICK, mismatch_id=result["id"]))
    assert "this model" in refused(submit(api, imported, **QUICK, mismatch_id=mismatch["id"]))
    assert mismatch["id"] in refused(api.delete(f"/v1/datasets/{unseen['id']}"), 409)
    for path in (
        f"verifications/{mismatch['id']}",
        f"verifications/{result['id']}",
        f"datasets/{unseen['id']}",
    ):
        ok(api.delete(f"/v1/{path}"), 204)


@pytest.mark.one_set_up
def test_a_mismatch_on_training_data_is_refused_however_it_comes(api, model, dataset):
    child = api.finish(api.post(f"/v1/models/{model['id']}/certify", json={"input_range": {"qa": [0, 1]}}))
    copy, part = api.upload(tank_log()), api.upload(tank_log()[620:1400])
    for model_id in (model["id"], child):
        for data in (dataset, copy, part):
            assert "other runs of the plant" in refused(
                submit(api, model_id, kind="mismatch", dataset_id=data["id"])
            )
    for path in (f"models/{child}", f"datasets/{copy['id']}", f"datasets/{part['id']}"):
        ok(api.delete(f"/v1/{path}"), 204)


@pytest.mark.one_set_up
def test_bad_requests_are_refused_at_once(api, imported):
    assert "Did you mean 'y'" in refused(submit(api, imported, **QUICK, safe_set={"yy": [0, 1]}))
    assert "above" in refused(submit(api, imported, **QUICK, signal={"kind": "steps", "hold": [9, 2]}))
    assert "dataset_id" in refused(submit(api, imported, kind="mismatch"))
    assert "no dataset" in refused(submit(api, imported, kind="mismatch", dataset_id="gone"), 404)
    weights = {"A": [[1.01]], "B": [[1]], "C": [[1]]}
    runaway = {"family": "linear", "inputs": ["u"], "outputs": ["y"], "weights": weights}
    id = api.finish(api.post("/v1/models/import", json=runaway))
    assert "not shown to be bounded" in refused(submit(api, id, **QUICK))
    ok(api.delete(f"/v1/models/{id}"), 204)


@pytest.mark.one_set_up
def test_a_long_verification_shows_progress_and_is_cancelled(api, imported):
    accepted = ok(submit(api, imported, kind="reachable_set", scenarios=20_000_000), 202)
    eventually(lambda: api.job(accepted)["progress"]["fraction"] > 0)
    ok(api.post(f"/v1/jobs/{accepted['job_id']}/cancel"))
    job = api.wait(accepted)
    assert (job["status"], job["lane"]) == ("cancelled", "long")
    result = ok(api.get(f"/v1/verifications/{accepted['id']}"))
    assert (result["status"], result["bounds"], result["safe"]) == ("cancelled", None, None)
