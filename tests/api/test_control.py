import numpy as np
import pytest

from steadyplant.plants import QUADRUPLE_TANK as TANK
from steadyplant.plants import make_log
from tests.support.api import ok, refused

LIMITS = {"qa": [1.1, 2.1], "qb": [1.3, 2.6]}
REFERENCE = {"h1": 0.7, "h2": 0.72}


def import_lag(api, gain=2.0, **fields):
    weights = {"A": [[0.9]], "B": [[0.1 * gain]], "C": [[1]]}
    spec = {"family": "linear", "inputs": ["u"], "outputs": ["y"], "weights": weights} | fields
    return api.finish(api.post("/v1/models/import", json=spec))


def create(api, model_id, **spec):
    return ok(api.post("/v1/controllers", json={"model_id": model_id, **spec}), 201)


@pytest.mark.one_set_up
def test_it_controls_the_true_tank_through_a_disturbance(api, model):
    path = f"/v1/controllers/{create(api, model['id'], horizon=20, input_limits=LIMITS)['id']}/step"
    u, state = np.array(TANK.nominal_input), None
    x = TANK.rest(u)
    for k in range(200):
        request = {
            "measurement": dict(zip(TANK.outputs, TANK.output(x), strict=True)),
            "applied": dict(zip(TANK.inputs, u, strict=True)),
            "reference": REFERENCE,
            "state": state,
            "time": 15 * k,
        }
        step = ok(api.post(path, json=request))
        assert all(low <= step["input"][name] <= high for name, (low, high) in LIMITS.items())
        u, state = np.array([step["input"][name] for name in TANK.inputs]), step["state"]
        x = TANK.step(x, u - [0.1, 0.0])
    assert step["status"] == "ok"
    assert TANK.output(x) == pytest.approx(list(REFERENCE.values()), abs=0.002)
    assert ok(api.post(path, json=request)) == step
    assert "sample time is 15 s" in refused(api.post(path, json=request | {"time": 0}))
    assert "limits" in refused(api.post(path, json=request | {"output_limits": {"h1": [1, 0]}}))


def test_a_controller_and_its_trials_are_stored_and_deleted(api):
    model_id, plant_id = import_lag(api), import_lag(api, gain=2.6, delay={"u": 1})
    controller = create(api, model_id, name="level", rate_limits={"u": 0.2}, output_limits={"y": [None, 1.5]})
    path = f"/v1/controllers/{controller['id']}"
    assert ok(api.get(path)) == controller
    assert controller in ok(api.get("/v1/controllers"))["items"]
    assert controller["guarantees"]["nominal_convergence"]["holds"]
    assert not controller["guarantees"]["robust_convergence"]["holds"]

    scenario = {"steps": 200, "reference": {"y": 1}, "offsets": {"u": [0] * 80 + [0.2]}, "noise": {"y": 0.01}}
    trial_id = api.finish(api.post(f"{path}/trials", json=scenario | {"plant_model_id": plant_id}))
    trial = ok(api.get(f"/v1/trials/{trial_id}"))
    y, measured = (np.array(trial["trajectories"][part]["y"]) for part in ("outputs", "measurements"))
    assert np.mean(trial["trajectories"]["inputs"]["u"][-40:]) == pytest.approx(1 / 2.6 - 0.2, abs=0.01)
    assert np.std(measured - y) == pytest.approx(0.01, rel=0.2)
    assert trial["scores"]["outputs"]["y"]["rmse"] == pytest.approx(np.sqrt(np.mean((y - 1) ** 2)))
    assert abs(trial["scores"]["outputs"]["y"]["offset"]) < 0.01
    assert trial["scores"]["inputs"]["u"]["largest_move"] == pytest.approx(0.2)
    assert trial["scores"]["statuses"] == {"ok": 200}
    assert [item["id"] for item in ok(api.get(f"{path}/trials"))["items"]] == [trial_id]

    assert controller["id"] in refused(api.delete(f"/v1/models/{model_id}"), 409)
    ok(api.delete(path), 204)
    refused(api.get(f"/v1/trials/{trial_id}"), 404)
    refused(api.post(f"{path}/step", json={"measurement": {}, "applied": {}, "reference": {}}), 404)


@pytest.mark.one_set_up
def test_what_cannot_work_is_refused_at_once(api, model):
    delayed = import_lag(api, delay={"u": 12})
    assert "dead time" in refused(api.post("/v1/controllers", json={"model_id": delayed, "horizon": 10}))
    refused(api.post("/v1/controllers", json={"model_id": "0" * 32}), 404)
    trial = {"steps": 10, "reference": {"y": 1}, "plant_model_id": model["id"]}
    assert "lacks 'u', 'y'" in refused(
        api.post(f"/v1/controllers/{create(api, delayed)['id']}/trials", json=trial)
    )


@pytest.mark.one_set_up
def test_a_mismatch_verification_tightens_the_output_limits(api, model):
    fresh = api.upload(make_log(TANK, runs=30, steps=120, noise=0.001, seed=7))
    spec = {"kind": "mismatch", "dataset_id": fresh["id"]}
    verification_id = api.finish(api.post(f"/v1/models/{model['id']}/verifications", json=spec))
    low, high = ok(api.get(f"/v1/verifications/{verification_id}"))["bounds"]["h1"]
    controller = create(api, model["id"], verification_id=verification_id, output_limits={"h1": [0.2, 1.2]})
    assert controller["tightened_limits"]["h1"] == pytest.approx([0.2 - low, 1.2 - high])
    assert low < 0 < high


@pytest.mark.one_set_up
def test_a_linearisation_has_the_models_equilibrium_and_gain(api, model):
    def rest(qa):
        inputs = {"inputs": {"qa": [qa], "qb": [2.0]}}
        return ok(api.post(f"/v1/models/{model['id']}/simulate", json=inputs))["outputs"]["h2"][0]

    path = f"/v1/models/{model['id']}/linearize"
    linear = ok(api.post(path, json={"inputs": {"qb": 2.0, "qa": 1.6}}))
    A, B, C, D = (np.array(linear[name]) for name in "ABCD")
    gain = C @ np.linalg.solve(np.eye(len(A)) - A, B) + D
    assert linear["outputs"]["h2"] == pytest.approx(rest(1.6))
    assert gain[1, 0] == pytest.approx((rest(1.601) - rest(1.599)) / 0.002, rel=1e-4)
    assert linear["sample_time"] == 15
    assert "'qb'" in refused(api.post(path, json={"inputs": {"qa": 1.6}}))
