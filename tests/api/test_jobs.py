import psutil
import pytest

from tests.support.api import eventually, ok, refused
from tests.support.live import QUICK_GRU
from tests.support.site import alive


@pytest.fixture
def endless(api, dataset):
    """Submits a training that would take an hour."""
    submitted = []

    def submit():
        request = {
            "dataset_id": dataset["id"],
            **QUICK_GRU,
            "training": {"steps": 10**7, "max_seconds": 3600},
        }
        submitted.append(ok(api.post("/v1/models", json=request), 202))
        return submitted[-1]

    yield submit
    for accepted in reversed(submitted):
        api.post(f"/v1/jobs/{accepted['job_id']}/cancel")


def test_a_finished_job_shows_its_losses_and_is_logged_with_its_request(api, service, model):
    job = api.job(model)
    assert (job["kind"], job["resource"], job["resource_id"]) == ("train", "models", model["id"])
    assert (job["progress"]["fraction"], job["attempt"], job["error"]) == (1, 1, None)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    losses = [loss for loss in job["history"]["validation_loss"] if loss is not None]
    assert losses[-1] <= losses[0]

    [queued], [succeeded] = (
        service.events(event, job_id=job["id"]) for event in ("job queued", "job succeeded")
    )
    assert queued["request_id"] == succeeded["request_id"]
    assert "already succeeded" in refused(api.post(f"/v1/jobs/{job['id']}/cancel"), 409)


def test_cancelling_ends_the_process_and_leaves_no_result(api, service, endless):
    running, waiting = endless(), endless()
    [started] = eventually(lambda: service.events("job started", job_id=running["job_id"]))
    process = psutil.Process(started["pid"])
    model = f"/v1/models/{running['id']}"
    assert ok(api.get(model))["status"] == "running"
    assert "not ready" in refused(api.get(f"{model}/certificate"), 409)
    assert running["job_id"] in refused(api.delete(model), 409)
    assert "cancel" in refused(api.delete(f"/v1/jobs/{running['job_id']}"), 409)

    for accepted in (waiting, running, running):
        assert ok(api.post(f"/v1/jobs/{accepted['job_id']}/cancel"))["status"] == "cancelled"
    eventually(lambda: not alive([process]), seconds=2)
    assert api.job(waiting)["attempt"] == 0
    assert "cancelled" in refused(api.get(f"{model}/file"), 409)

    ok(api.delete(f"/v1/jobs/{running['job_id']}"), 204)
    refused(api.get(model), 404)


def test_a_short_job_does_not_wait_behind_a_long_one_nor_take_its_cores(
    api, service, dataset, model, endless
):
    training = endless()
    api.wait(training, until=["running"])
    evaluation = api.post(f"/v1/models/{model['id']}/evaluations", json={"dataset_id": dataset["id"]})
    api.finish(evaluation)
    assert api.job(training)["status"] == "running"
    assert service.events("job started", job_id=evaluation.json()["job_id"], threads=1)


def test_a_failure_is_in_words_and_a_result_outlives_its_job(api, model):
    too_short = api.upload("time,qa,qb,h1,h2\n0,1,2,0.5,0.5\n15,2,1,,\n30,1,1,,\n45,2,2,,\n")
    accepted = ok(
        api.post(f"/v1/models/{model['id']}/evaluations", json={"dataset_id": too_short["id"]}), 202
    )
    job = api.wait(accepted)
    assert job["status"] == "failed"
    assert "fault" not in job["error"]
    assert job["id"] in [job["id"] for job in ok(api.get("/v1/jobs", params={"status": "failed"}))["items"]]

    scored = api.post(f"/v1/models/{model['id']}/evaluations", json={"dataset_id": model["dataset_id"]})
    id = api.finish(scored)
    ok(api.delete(f"/v1/jobs/{scored.json()['job_id']}"), 204)
    evaluation = ok(api.get(f"/v1/evaluations/{id}"))
    assert (evaluation["status"], evaluation["job_id"]) == ("succeeded", None)
    assert evaluation["scores"]["fit"] > 70


def test_metrics_count_requests_jobs_and_workers(api, model):
    ok(api.get(f"/v1/models/{model['id']}"))
    lines = (
        line.rpartition(" ") for line in api.get("/metrics").text.splitlines() if not line.startswith("#")
    )
    metrics = {name: float(value) for name, _, value in lines}
    assert metrics['steadyplant_request_seconds_count{operation="get_model",status="200"}'] >= 1
    assert metrics['steadyplant_jobs{lane="long",status="succeeded"}'] >= 1
    assert metrics["steadyplant_workers"] == ok(api.get("/readyz"))["workers"] == 1
