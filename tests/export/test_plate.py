"""What all three exports share: names, claims and the start, and graphs that no family makes yet."""

import json
from dataclasses import replace
from io import BytesIO

import fmpy
import numpy as np
import pytest
from fmpy.validation import validate_fmu

from steadyplant.engine import Graph, Simulator, concatenate, relu, sigmoid
from steadyplant.engine.graph import Kind
from steadyplant.errors import InputError
from steadyplant.export.c import to_c
from steadyplant.export.fmu import to_fmu
from steadyplant.export.onnx import to_onnx
from steadyplant.export.plate import Plate
from steadyplant.models.definition import Definition
from steadyplant.stability.intervals import Box
from tests.export.specimens import (
    CModel,
    assert_matches,
    built_fmu,
    excitation,
    model_of,
    random_model,
    run_onnx,
    simulated,
    specimen,
)

INPUTS = ["*/ int x; /*", "<script>&]]>", "=cmd()", 'a"b\\', "??/", "{{ 7 }}%s", "time"]
OUTPUTS = ["Tₛ 温度1", "two\nlines\x01", "initial_state", "output"]


def test_names_and_units_stay_text(tmp_path):
    fields = {"inputs": INPUTS, "outputs": OUTPUTS, "input_range": dict.fromkeys(INPUTS, (-1, 1))}
    units = dict(zip(INPUTS, OUTPUTS + INPUTS, strict=False))
    model = random_model("linear", **fields, units=units, sample_time=1, feedthrough=False)

    compiled = CModel(tmp_path, to_c(model))
    assert compiled.texts("input_names", len(INPUTS)) == INPUTS
    assert compiled.texts("output_names", len(OUTPUTS)) == OUTPUTS
    assert compiled.texts("input_units", len(INPUTS)) == list(units.values())

    metadata = run_onnx(to_onnx(model), excitation(model, 1))[1]
    assert json.loads(metadata["inputs"]) + json.loads(metadata["outputs"]) == INPUTS + OUTPUTS

    (tmp_path / "fmu").mkdir()
    folder = built_fmu(tmp_path / "fmu", to_fmu(model))
    assert validate_fmu(str(folder)) == []
    names = [variable.name for variable in fmpy.read_model_description(folder).modelVariables]
    assert names == ["time_", "initial_state_", *INPUTS, OUTPUTS[0], r"two\nlines\x01", *OUTPUTS[2:]]


def test_every_kind_of_operation_is_exported(tmp_path):
    graph = Graph()
    u, x = graph.input(2), graph.state(2)
    v = (u - np.array([2, 1e5])) / np.array([1, 1e3])
    mixed = concatenate([x[::-1], np.ones(1), v[:1], v[:1]])
    graph.update(x, np.tanh(np.linspace(-0.4, 0.3, 10).reshape(2, 5) @ mixed) * sigmoid(v[1:]))
    graph.output(concatenate([np.exp(x[:1]) / (2 + v[:1]), np.maximum(x, v).sum()[None], relu(v[1:])]))
    assert {operation.kind for operation in graph.operations} == set(Kind)

    model = replace(specimen("gru"))
    vars(model).update(simulator=Simulator.of(graph, {}), state_set=Box.around_zero(2))
    inputs = excitation(model, 200)
    expected = simulated(model, inputs, Plate.of(model).initial_state)
    assert_matches(run_onnx(to_onnx(model), inputs)[0], expected)
    assert_matches(CModel(tmp_path, to_c(model)).run(inputs, 2, 3), expected)


def test_an_unstable_model_is_exported_as_not_certified():
    definition = Definition(
        architecture={"family": "linear", "order": 1},
        inputs=["u"],
        outputs=["y"],
        sample_time=1,
        feedthrough=False,
        input_range={"u": (0, 1)},
    )
    one = np.ones((1, 1))
    model = model_of(definition, {"A": 1e3 * one, "B": one, "C": one, "by": np.zeros(1)})
    assert Plate.of(model).certified == "none"
    assert "NOT CERTIFIED" in to_c(model)
    assert "#define PLANT_CERTIFIED 0" in to_c(model)
    assert b"NOT CERTIFIED" in to_onnx(model)
    assert "NOT CERTIFIED" in fmpy.read_model_description(BytesIO(to_fmu(model))).description


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"flow": 3.5}, "range, 1 to 3"),
        ({"flow": np.nan}, "range, 1 to 3"),
        ({"flw": 2}, "Did you mean 'flow'"),
    ],
)
def test_the_start_must_be_an_input_in_range(start, message):
    with pytest.raises(InputError, match=message):
        Plate.of(specimen("gru"), start)


def test_a_flow_starts_from_given_outputs():
    model = specimen("flow")
    content = to_onnx(model, {"cold": 300.01, "flow": 1})
    assert run_onnx(content, excitation(model, 1))[0][0] == pytest.approx([5e-4, 300.01, 300], rel=1e-12)
