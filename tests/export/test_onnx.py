import json
import warnings

import casadi
import numpy as np
import onnx
import pytest

from steadyplant.export.nameplate import Nameplate
from steadyplant.export.onnx import to_onnx
from steadyplant.families.registry import FAMILIES
from tests.export.specimens import (
    DIRECT,
    SPECIMENS,
    assert_matches,
    excitation,
    random_model,
    run_onnx,
    simulated,
    specimen,
)

with warnings.catch_warnings(action="ignore"):  # About its optional features.
    from do_mpc.sysid import ONNXConversion


@pytest.mark.parametrize(("family", "variant"), SPECIMENS)
def test_onnxruntime_follows_simulate(family, variant):
    model = specimen(family, variant)
    assert model.rates.certificate.delta_iss.certified or family == "flow"
    content, inputs = to_onnx(model), excitation(model)
    onnx.checker.check_model(content, full_check=True)
    outputs, metadata = run_onnx(content, inputs)
    assert_matches(outputs, simulated(model, inputs, json.loads(metadata["initial_state"])))


def test_a_long_dead_time_stays_small(tmp_path):
    model = random_model("linear", **DIRECT | {"delay": {"power": 600}})
    content, inputs = to_onnx(model), excitation(model, 700)
    assert len(content) < 30_000
    outputs, metadata = run_onnx(content, inputs)
    state = json.loads(metadata["initial_state"])
    assert_matches(outputs, simulated(model, inputs, state))
    (tmp_path / "model.onnx").write_bytes(content)
    y, _ = by_casadi(tmp_path / "model.onnx", inputs[:1], np.array([state]))
    np.testing.assert_allclose(y.full(), outputs[:1], rtol=1e-12)


def by_do_mpc(file, u, x):
    converter = ONNXConversion(onnx.load(file))
    converter.convert(input=u, state=x)
    return converter["output"], converter["next_state"]


def by_casadi(file, u, x):
    step = casadi.GraphBuilder(str(file)).create("step", {"symbolic": True})
    return step(u, x)


@pytest.mark.parametrize("importer", [by_do_mpc, by_casadi])
@pytest.mark.parametrize("family", FAMILIES)
def test_casadi_gets_the_step_and_its_derivatives(family, importer, tmp_path):
    model = specimen(family, "dressed")
    (tmp_path / "model.onnx").write_bytes(to_onnx(model))
    u, x = casadi.SX.sym("u", 1, model.simulator.nu), casadi.SX.sym("x", 1, model.simulator.nx)
    y, following = importer(tmp_path / "model.onnx", u, x)
    step = casadi.Function("step", [u, x], [y, following, casadi.jacobian(following, x)])

    inputs = excitation(model, 21)
    state = model.simulator.run(inputs[:-1], np.array(Nameplate.of(model).initial_state)).state
    expected = *model.simulator.run(inputs[-1:], state), model.simulator.linearize(inputs[-1], state)[0]
    for found, value in zip(step(inputs[-1], state), expected, strict=True):
        np.testing.assert_allclose(found.full().ravel(), value.ravel(), rtol=1e-9, atol=1e-10)


def test_the_metadata_are_the_nameplate():
    model = specimen("gru")
    proto = onnx.load_from_string(to_onnx(model, {"flow": 1.5}))
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    assert metadata.keys() == Nameplate.model_fields.keys()
    assert metadata["model_sha256"] == model.definition.sha256(model.weights)
    assert metadata["certified"] == "delta_iss"
    assert json.loads(metadata["input_range"]) == {"flow": [1, 3], "power": [99_000, 101_000]}
    assert json.loads(metadata["initial_state"]) == model.rest(np.array([1.5, 1e5])).tolist()
