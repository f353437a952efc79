"""Models from elsewhere, and `steadyplant check`."""

import json

import numpy as np
import pytest
from safetensors import numpy as safetensors

from steadyplant.models.file import dumps, loads, read_tensors
from tests.support.api import ok, refused

pytestmark = pytest.mark.one_set_up

SIGNALS = {"inputs": ["u"], "outputs": ["y"], "sample_time": 1, "input_range": {"u": [-1, 1]}}


def gru(recurrence):
    """x+ = x / 2 + tanh(u + recurrence x / 2) / 2, and y = x."""
    gates = {name: [[0]] for name in ("Wz", "Uz", "Wf", "Uf")} | {name: [0] for name in ("bz", "bf", "br")}
    layer = gates | {"Wr": [[1]], "Ur": [[recurrence]]}
    return {
        "family": "gru",
        "reset": "before",
        **SIGNALS,
        "weights": {"layers": [layer], "C": [[1]], "by": [0]},
    }


@pytest.fixture(scope="module")
def file(api, model):
    return api.get(f"/v1/models/{model['id']}/file").content


def check(service, tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    return service.run("check", tmp_path / "model")


@pytest.mark.parametrize("sent_as", ["content", "files"])
def test_a_model_file_comes_back_as_the_same_model(api, model, file, sent_as):
    body = file if sent_as == "content" else {"file": ("tank", file)}
    id = api.finish(api.post("/v1/models/import", params={"name": "copy"}, **{sent_as: body}))
    # Other tests verify the shared model, and an import leaves verifications behind.
    assert api.get(f"/v1/models/{id}/file").content == dumps(loads(file))
    copy = ok(api.get(f"/v1/models/{id}"))
    assert (copy["name"], copy["scores"]) == ("copy", model["scores"])


def test_json_weights_are_certified_and_simulate_by_their_equations(api):
    id = api.finish(api.post("/v1/models/import", json=gru(0.5)))
    assert ok(api.get(f"/v1/models/{id}/certificate"))["delta_iss"]["certified"]
    reply = ok(api.post(f"/v1/models/{id}/simulate", json={"inputs": {"u": [0.3, 0]}, "state": [0.2]}))
    assert reply["outputs"]["y"] == pytest.approx([0.2, 0.1 + np.tanh(0.35) / 2])


def test_not_certified_is_a_result_with_a_reason(api):
    id = api.finish(api.post("/v1/models/import", json=gru(8)))
    claim = ok(api.get(f"/v1/models/{id}/certificate"))["delta_iss"]
    assert not claim["certified"]
    assert claim["reason"]


def test_a_state_dict_needs_its_signals_named(api):
    rng = np.random.default_rng(0)
    shapes = {"weight_ih_l0": (9, 1), "weight_hh_l0": (9, 3), "bias_ih_l0": (9,), "bias_hh_l0": (9,)}
    shapes = {f"rnn.{name}": shape for name, shape in shapes.items()} | {
        "head.weight": (1, 3),
        "head.bias": (1,),
    }
    upload = {"file": safetensors.save({name: rng.normal(0, 0.1, shape) for name, shape in shapes.items()})}

    assert "`spec`" in refused(api.post("/v1/models/import", files=upload))
    id = api.finish(api.post("/v1/models/import", files=upload, data={"spec": json.dumps(SIGNALS)}))
    model = ok(api.get(f"/v1/models/{id}"))
    assert (model["architecture"]["reset"], model["certified"]) == ("after", "delta_iss")


def test_weights_of_the_wrong_shape_are_refused_by_name(api):
    weights = gru(0.5)
    weights["weights"]["layers"][0]["Wr"] = [[1, 2]]
    assert "Wr" in refused(api.post("/v1/models/import", json=weights))


def test_check_passes_a_file_as_served_and_fails_an_altered_one(api, service, file, tmp_path):
    passed = check(service, tmp_path, file)
    assert (passed.returncode, "incremental ISS" in passed.stdout) == (0, True)

    altered = file[:-3] + bytes([file[-3] ^ 1]) + file[-2:]
    failed = check(service, tmp_path, altered)
    assert (failed.returncode, "altered" in failed.stderr) == (1, True)
    assert "altered" in refused(api.post("/v1/models/import", content=altered))


def test_a_file_of_a_newer_release_is_refused_by_name(api, file):
    arrays, metadata = read_tensors(file)
    contents = json.loads(metadata["steadyplant"]) | {"format_version": 99}
    newer = safetensors.save(arrays, {"steadyplant": json.dumps(contents)})
    assert "version 99" in refused(api.post("/v1/models/import", content=newer))


def test_a_diverging_simulation_names_its_step(api):
    weights = {"A": [[10]], "B": [[1]], "C": [[1]]}
    id = api.finish(api.post("/v1/models/import", json={"family": "linear", **SIGNALS, "weights": weights}))
    reply = api.post(f"/v1/models/{id}/simulate", json={"inputs": {"u": [0] * 400}, "state": [1]})
    assert "step 309" in refused(reply)
