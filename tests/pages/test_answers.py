"""What the pages and the report say of each kind of model and result."""

import re
from dataclasses import replace

import pytest

import steadyplant as sp
from steadyplant import report
from steadyplant.models.report import Fitness
from steadyplant.planning import PlantTestSpec, RoughPlant
from steadyplant.plants import VAN_DER_POL, make_log
from tests.pages.helpers import lag, text_of
from tests.support.api import ok, refused
from tests.support.live import tank_log


def both(api, model_id):
    return [text_of(api.get(path)) for path in (f"/models/{model_id}", f"/v1/models/{model_id}/report")]


def imported(api, weights):
    return api.finish(api.post("/v1/models/import", json=weights))


def test_a_trained_model_has_every_panel(api, model):
    for text in both(api, model["id"]):
        for heading in ("Measured against simulated", "Steady-state gains", "Residual tests", "League table"):
            assert heading in text
        assert all(reason.replace("`", "") in text for reason in model["fitness"]["reasons"][:1])
        assert "Any inputs that stay in the certified range" in text
        assert "On the test rows" in text


@pytest.mark.one_set_up
def test_the_report_refers_to_nothing_outside_itself(api, model):
    markup = re.sub(r"(?s)(<script>).*?</script>", r"\1", api.get(f"/v1/models/{model['id']}/report").text)
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:href|src)="([^"]*)', markup))
    assert "<form" not in markup
    assert set(re.findall(r'data-source="([^"]*)', markup)) == {""}


@pytest.mark.one_set_up
def test_a_model_certified_anew_is_compared_with_the_log_of_its_parent(api, model):
    narrower = {"input_range": {"qa": [1.23456, 1.98765]}}
    child = api.finish(api.post(f"/v1/models/{model['id']}/certify", json=narrower))
    assert "qa 1.235 to 1.987" in text_of(api.get(f"/models/{child}"))
    own, parents = (api.get(f"/models/{id}/chart").json() for id in (child, model["id"]))
    for panel, theirs in zip(own, parents, strict=True):
        for trace, other in zip(panel["traces"], theirs["traces"], strict=True):
            # Each model's start is fitted inside its own certified set.
            close = pytest.approx(other["y"], abs=1e-3) if trace["role"] == "model" else other["y"]
            assert trace == other | {"y": close}
    assert api.delete(f"/v1/models/{child}").status_code == 204


@pytest.mark.one_set_up
def test_an_imported_model_has_gains_and_a_certificate_but_no_scores(api):
    for text in both(api, imported(api, lag())):
        assert "Not scored" in text
        assert "Output per u y +2 " in text
        assert "It forgets its start" in text
        assert "League table" not in text
        assert "Measured against simulated" not in text


@pytest.mark.one_set_up
def test_nothing_is_promised_of_an_unstable_model(api):
    for text in both(api, imported(api, lag(pole=50))):
        assert "Not certified" in text
        assert "What is guaranteed Nothing." in text
        for promise in ("forgets its start", "cannot run away", "For which inputs"):
            assert promise not in text


@pytest.mark.one_set_up
def test_what_is_not_there_is_a_page_for_a_browser_and_a_problem_for_a_program(api):
    for kind in ("datasets", "models", "jobs", "verifications", "controllers", "trials"):
        assert "'<b>'. Check the id" in text_of(api.get(f"/{kind}/<b>"), 404)
    assert "There is no model" in refused(api.get("/v1/models/0/report"), 404)


@pytest.mark.one_set_up
def test_a_flow_is_compared_at_the_times_logged_and_has_no_step_responses(api):
    architecture = {"family": "flow", "control_period": 0.2, "units": 4, "hidden": [4]}
    spec = {"architecture": architecture, "split": {"test": 0.2}, "training": {"steps": 10}}
    flow = api.train(api.upload(make_log(VAN_DER_POL, runs=10)), inputs=["u"], outputs=["x1", "x2"], **spec)
    for text in both(api, flow["id"]):
        assert "Not certified" in text
        assert "Step responses" not in text

    *_, measured, simulated = api.get(f"/models/{flow['id']}/chart").json()[0]["traces"]
    model_at = {x: y for x, y in zip(simulated["x"], simulated["y"], strict=True) if y is not None}
    errors = [y - model_at[x] for x, y in zip(measured["x"], measured["y"], strict=True) if y is not None]
    score = flow["scores"]["test"]["outputs"]["x1"]
    assert sum(error**2 for error in errors) == pytest.approx(score["rows"] * score["rmse"] ** 2, rel=0.02)


def test_every_page_shows_names_and_no_ids_and_a_deletion_says_what_goes(api, model):
    other = api.upload(tank_log(seed=1), name="Next week")
    address = f"/models/{model['id']}"
    evaluation = api.finish(api.post(f"/v1{address}/evaluations", json={"dataset_id": other["id"]}))
    ok(api.patch(f"/v1/evaluations/{evaluation}", json={"name": "After the cleaning"}))
    text = text_of(api.get(f"/evaluations/{evaluation}"))
    assert ok(api.get(f"/v1/evaluations/{evaluation}"))["change"]["reasons"][0] in text
    assert "on Next week" in text
    assert "First delete: Evaluation After the cleaning" in text_of(
        api.get(f"/datasets/{other['id']}/delete")
    )
    for path in ("/", "/models", "/jobs", f"/datasets/{model['dataset_id']}", f"{address}/delete"):
        assert not re.search("[0-9a-f]{32}", text_of(api.get(path))), path
    assert "The list ends before page 99" in text_of(api.get("/jobs?page=99"))
    assert "no page at this address" in text_of(api.get("/nowhere", headers={"Accept": "text/html"}), 404)
    ok(api.delete(f"/v1/evaluations/{evaluation}"), 204)


@pytest.mark.one_set_up
def test_safety_of_a_poor_model_is_no_good_news(api, model, tmp_path):
    (path := tmp_path / "tank.safetensors").write_bytes(api.get(f"/v1/models/{model['id']}/file").content)
    tank = sp.load(path)
    highest = tank.report.data_range["h1"][1]
    low = {"kind": "steps", "range": {"qa": [1.1, 1.2], "qb": [1.3, 1.4]}}
    result = tank.verify(safe_set={"h1": (None, highest - 0.1)}, signal=low, horizon=10, epsilon=0.2)
    doubted = tank.report.model_copy(update={"fitness": Fitness(verdict="doubtful", reasons=["It drifts."])})
    page = report.html(poor := replace(tank, report=doubted), verifications=[report.Verified(poor, result)])
    assert '<span class="badge warn">Probably safe, on a model that is doubtful' in page
    assert "The plant may behave otherwise. It drifts." in page
    assert f"The plant itself passed your limits: in the log, h1 reached {highest:.4g}." in page


@pytest.mark.one_set_up
def test_a_run_tells_of_free_outputs_and_of_loads_beyond_the_certificate(api, model):
    controller = ok(api.post("/v1/controllers", json={"model_id": model["id"]}), 201)["id"]
    scenario = {"steps": 10, "reference": {"H1": 0.7}, "offsets": {"qb": 5}, "gains": {"qa": 1.3}}
    trial = api.finish(api.post(f"/v1/controllers/{controller}/trials", json=scenario))
    for path in (f"/trials/{trial}", f"/v1/models/{model['id']}/report"):
        text = text_of(api.get(path))
        assert "h2 Free Free" in text
        assert re.search(r"h1 has an RMS error of [\d.]+ \(with PI, [\d.]+\)", text)
        assert "The run takes qb outside the certified range" in text
    assert "no model error" not in text_of(api.get(f"/trials/{trial}"))
    ok(api.delete(f"/v1/controllers/{controller}"), 204)


def test_a_level_is_certified_in_its_rate_and_not_called_bounded():
    drum = RoughPlant(sample_time=1, gains={"y": {"u": 0.1}}, settling_time=20, integrating=["y"])
    page = report.html(drum.model(PlantTestSpec(input_limits={"u": (-1, 1)})))
    assert '<strong class="good">Certified' in page
    assert "y may ramp, as a level does" in page
    assert "It cannot run away" not in page
