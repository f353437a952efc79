import json
import warnings
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

from steadyplant.client import Client
from steadyplant.export.fmu import NAMEPLATE_FILE
from steadyplant.plants import QUADRUPLE_TANK as TANK
from tests.export.plc import run_structured_text
from tests.export.specimens import CModel, assert_matches, run_onnx
from tests.support.api import ok, refused

pytestmark = pytest.mark.one_set_up

START = {"start": ["qa=1.5", "QB=2"]}


def test_the_exports_of_a_trained_model_start_as_simulate_does_and_follow_it(api, model, tmp_path):
    path = f"/v1/models/{model['id']}"
    inputs = np.r_[[[1.5, 2]], np.random.default_rng(0).uniform(1.2, 2.2, (100, 2)).repeat(10, axis=0)]
    reply = ok(
        api.post(f"{path}/simulate", json={"inputs": dict(zip(TANK.inputs, inputs.T.tolist(), strict=True))})
    )
    expected = np.array(list(reply["outputs"].values())).T

    outputs, metadata = run_onnx(api.get(f"{path}/onnx", params=START).content, inputs)
    assert_matches(outputs, expected)

    code = api.get(f"{path}/c", params=START | {"name": "tank"})
    assert code.headers["content-disposition"].endswith("tank.c")
    assert_matches(CModel(tmp_path, code.text, "tank").run(inputs, len(reply["state"]), 2), expected)

    block = api.get(f"{path}/st", params=START).text
    assert_matches(np.array(run_structured_text(block, inputs[:100])), expected[:100])

    fmu = ZipFile(BytesIO(api.get(f"{path}/fmu", params=START | {"version": 2}).content))
    assert "binaries/win64/plant.dll" in fmu.namelist()
    nameplate = json.loads(fmu.read(NAMEPLATE_FILE))
    certificate = ok(api.get(f"{path}/certificate"))
    assert nameplate["initial_state"] == json.loads(metadata["initial_state"])
    assert (nameplate["model_sha256"], nameplate["input_range"]) == (
        certificate["model_sha256"],
        certificate["input_range"],
    )


def test_a_file_takes_the_name_of_its_model(api):
    spec = {
        "family": "linear",
        "inputs": ["u"],
        "outputs": ["y"],
        "weights": {"A": [[0.5]], "B": [[1]], "C": [[1]]},
    }
    path = f"/v1/models/{api.finish(api.post('/v1/models/import', json=spec))}"
    assert "plant.st" in api.get(f"{path}/st").headers["content-disposition"]
    ok(api.patch(path, json={"name": "Boiler 2"}))
    reply = api.get(f"{path}/st")
    assert "Boiler 2.st" in reply.headers["content-disposition"] and "FB_plant" in reply.text


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"start": "qa"}, "NAME=LEVEL"),
        ({"start": "qa=1,5"}, "decimal point"),
        ({"start": "qa=99"}, "input range"),
        ({"start": ["qa=1.5", "qa=2"]}, "twice"),
        ({"start": "h1=1"}, "no input 'h1'"),
        ({"name": "../x"}, "beginning with a letter"),
    ],
)
@pytest.mark.parametrize("kind", ["c", "st", "fmu"])
def test_a_bad_query_is_refused(api, model, kind, query, message):
    assert message in refused(api.get(f"/v1/models/{model['id']}/{kind}", params=query))


def test_the_do_mpc_example_brings_the_tank_to_its_reference(service, model, tmp_path):
    with warnings.catch_warnings(action="ignore"):  # About do-mpc's optional features.
        from examples.onnx_in_do_mpc import drive

    with Client(service.url) as client:
        start = dict(zip(TANK.inputs, TANK.nominal_input, strict=True))
        file = client.download(model["id"], tmp_path / "tank.onnx", "onnx", start=start)
    assert np.abs(TANK.output(TANK.rest(TANK.nominal_input)) - 0.8).min() > 0.12
    assert drive(file, np.array([0.8, 0.8]), steps=25) == pytest.approx(0.8, abs=0.06)
