import pytest

from steadyplant.plants import VAN_DER_POL, make_log
from tests.support.api import ok, refused

pytestmark = pytest.mark.one_set_up
RUN = {"initial": {"x1": 1, "x2": 0}, "inputs": {"u": [0.5] * 10}, "times": [2, 0, 0.33]}


@pytest.fixture(scope="module")
def flow(api):
    dataset = api.upload(make_log(VAN_DER_POL, runs=12))
    architecture = {"family": "flow", "control_period": 0.2, "units": 4, "hidden": [4]}
    return api.train(
        dataset, inputs=["u"], outputs=["x1", "x2"], architecture=architecture, training={"steps": 50}
    )


def test_one_run_a_batch_and_the_control_grid_agree(api, flow):
    url = f"/v1/models/{flow['id']}"
    answer = ok(api.post(f"{url}/flow", json=RUN))
    assert answer["outputs"]["x1"][1] == pytest.approx(1)
    assert ok(api.post(f"{url}/flow", json={"runs": [RUN, RUN]})) == {"runs": [answer, answer]}
    grid = ok(api.post(f"{url}/simulate", json={"inputs": {"u": [0.5] * 11}, "initial": RUN["initial"]}))
    assert grid["outputs"]["x2"][10] == pytest.approx(answer["outputs"]["x2"][0])


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("simulate", {"inputs": {"u": [0]}}),
        ("linearize", {"inputs": {"u": 0}}),
        ("predict", {"inputs": {"u": [0]}}),
        ("verifications", {"kind": "reachable_set", "horizon": 10}),
    ],
)
def test_what_needs_a_model_that_settles_is_refused(api, flow, route, body):
    detail = refused(api.post(f"/v1/models/{flow['id']}/{route}", json=body))
    assert "certifi" in detail or "bounded" in detail


def test_a_model_in_discrete_time_has_no_flow(api, model):
    assert "discrete time" in refused(api.post(f"/v1/models/{model['id']}/flow", json=RUN))
