import numpy as np
import pytest

from steadyplant.plants import QUADRUPLE_TANK, make_log
from tests.support.api import ok, refused

pytestmark = pytest.mark.one_set_up

LOG = make_log(QUADRUPLE_TANK, steps=140, seed=7)


def columns(rows, names):
    return LOG[rows].select(names).to_dict(as_series=False)


def history(rows, outputs=("h1", "h2")):
    return {"inputs": columns(rows, ["qa", "qb"]), "outputs": columns(rows, outputs)}


def test_a_soft_sensor_goes_on_from_its_state_and_takes_late_results(api, model):
    route = f"/v1/models/{model['id']}/predict"
    first = ok(api.post(route, json={"history": history(slice(0, 100))}))
    assert first["estimate"]["h1"] == pytest.approx(LOG["h1"][99], abs=0.03)
    assert first["outputs"] == {"h1": [], "h2": []}

    plan = columns(slice(120, 125), ["qa", "qb"])
    request = {"history": history(slice(100, 120), ["h1"]), "inputs": plan, "state": first["state"]}
    reply = ok(api.post(route, json=request))
    assert reply == ok(api.post(route, json=request))
    assert reply["outputs"]["h1"] == pytest.approx(LOG["h1"][120:125].to_list(), abs=0.05)
    assert np.less(reply["low"]["h2"], reply["high"]["h2"]).all()

    late = [{"output": "h2", "rows_ago": 2, "value": reply["estimate"]["h2"] + 0.2}]
    informed = ok(api.post(route, json={"state": reply["state"], "late": late}))
    assert informed["estimate"]["h2"] > reply["estimate"]["h2"] + 0.005
    assert informed["estimate"]["h1"] == pytest.approx(reply["estimate"]["h1"])


def test_bad_predictions_are_refused_by_their_cause(api, model):
    route, rows = f"/v1/models/{model['id']}/predict", history(slice(0, 5))
    for request, cause in [
        ({}, "nothing to predict from"),
        ({"state": "abc"}, "state is damaged"),
        ({"inputs": {"qa": [1]}}, "'qb'"),
        ({"history": rows | {"outputs": {"h1": [0.5]}}}, "5 rows of inputs and 1 of outputs"),
        ({"history": rows, "late": [{"output": "h3", "rows_ago": 0, "value": 1}]}, "no output 'h3'"),
        ({"history": rows, "level": 90}, "level"),
    ]:
        assert cause in refused(api.post(route, json=request))
    refused(api.post("/v1/models/none/predict", json={}), 404)


def test_a_model_shows_its_verdict_k_step_scores_and_gains(api, model):
    assert model["fitness"]["feedback"] is None
    assert model["fitness"]["baselines"]["linear"] > 50
    assert model["scores"]["validation"]["k_step"][0]["fit"] > model["scores"]["validation"]["fit"] - 1

    route = f"/v1/models/{model['id']}/gains"
    usual = ok(api.get(route))
    gain = usual["gains"]["h1"]["qb"]
    assert 0 < gain["gain_spread"][0] <= gain["gain"] <= gain["gain_spread"][1]
    assert len(gain["response"]) == len(usual["time"])
    assert sum(usual["relative_gain_array"]["h1"].values()) == pytest.approx(1)
    assert usual["within_data"]
    assert not ok(api.post(route, json={"operating_point": {"qa": 1000}}))["within_data"]
    assert "no input 'qc'" in refused(api.post(route, json={"operating_point": {"qc": 1}}))


def test_a_sign_for_an_unknown_signal_is_refused_before_training(api, dataset):
    spec = {"inputs": ["qa", "qb"], "outputs": ["h1"], "gain_signs": {"h1": {"qc": "none"}}}
    assert "no input 'qc'" in refused(api.post("/v1/models", json={"dataset_id": dataset["id"], **spec}))
