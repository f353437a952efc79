import pytest

import steadyplant
from steadyplant.verification.replay import check
from tests.api.test_control import import_lag
from tests.support.api import ok, refused


@pytest.mark.one_set_up
def test_certified_loops_go_with_the_model_until_they_are_deleted(api):
    path = f"/v1/models/{import_lag(api, delay={'u': 3})}"
    proposed = ok(api.post(f"{path}/pid", json={"name": "FIC-101"}), 201)
    wrong_sign = {"output": "y", "input": "u", "gain": -1, "integral_time": 10}
    assert "unstable" in ok(api.post(f"{path}/pid", json={"loops": [wrong_sign]}), 201)["reason"]
    assert "'z'" in refused(api.post(f"{path}/pid", json={"loops": [{"output": "z", "input": "u"}]}))
    assert [item["certified"] for item in ok(api.get(f"{path}/pid"))["items"]] == [False, True]

    data = api.get(f"{path}/file").content
    assert f"gain margin of {proposed['gain_margin']:g}" in check(data).claims[-1]
    [stored] = steadyplant.load(data).certificate.pid
    assert (
        stored.model_dump()["loops"]
        == proposed["loops"]
        == ok(api.get(f"{path}/certificate"))["pid"][0]["loops"]
    )

    assert api.delete(f"/v1/pid_loops/{proposed['id']}").status_code == 204
    assert ok(api.get(f"{path}/certificate"))["pid"] == []
