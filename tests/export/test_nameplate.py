"""What all exports share: names, claims and the start, and graphs that no family makes yet."""

import json
from dataclasses import replace
from io import BytesIO

import fmpy
import numpy as np
import onnx
import pytest
from fmpy.validation import validate_fmu

from steadyplant.engine import Graph, Simulator, concatenate, relu, sigmoid
from steadyplant.engine.graph import Kind
from steadyplant.errors import InputError
from steadyplant.export.c import to_c
from steadyplant.export.fmu import to_fmu
from steadyplant.export.nameplate import Nameplate
from steadyplant.export.onnx import to_onnx
from steadyplant.export.structured_text import to_structured_text
from steadyplant.models.definition import Definition
from steadyplant.models.report import Fitness, Report
from steadyplant.stability.intervals import Box
from tests.export.plc import FunctionBlock, run_structured_text
from tests.export.specimens import (
    PLAIN,
    CModel,
    assert_matches,
    built_fmu,
    excitation,
    from_its_start,
    model_of,
    random_model,
    run_onnx,
    simulated,
    specimen,
)

INPUTS = [
    "*/ int x; /*",
    "<script>&]]>",
    "=cmd()",
    'a"b\\',
    "??/",
    "{{ 7 }}%s",
    "time",
    "*) x := 1; (* // {a}",
]
OUTPUTS = ["Tₛ 温度1", "two\nlines\x01", "initial_state", "output"]


def test_names_and_units_stay_text(tmp_path):
    fields = {"inputs": INPUTS, "outputs": OUTPUTS, "input_range": dict.fromkeys(INPUTS, (-1, 1))}
    units = dict(zip(INPUTS, OUTPUTS + INPUTS, strict=False))
    model = random_model("linear", **fields, units=units, sample_time=1, feedthrough=False)
    fitness = Fitness(verdict="unfit", reasons=INPUTS + OUTPUTS)
    model = replace(model, report=model.report.model_copy(update={"fitness": fitness}))

    pins = list(FunctionBlock(to_structured_text(model)).variables)
    assert pins[:8] == ["u1_int_x", "u2_script", "u3_cmd", "u4_a_b", "u5", "u6_7_s", "u7_time", "u8_x_1_a"]

    compiled = CModel(tmp_path, to_c(model))
    assert compiled.texts("input_names", len(INPUTS)) == INPUTS
    assert compiled.texts("output_names", len(OUTPUTS)) == OUTPUTS
    assert compiled.texts("input_units", len(INPUTS)) == list(units.values())

    metadata = run_onnx(to_onnx(model), excitation(model, 1))[1]
    assert json.loads(metadata["inputs"]) + json.loads(metadata["outputs"]) == INPUTS + OUTPUTS

    (tmp_path / "fmu").mkdir()
    folder = built_fmu(tmp_path / "fmu", to_fmu(model, binaries=False))
    assert validate_fmu(str(folder)) == []
    names = [variable.name for variable in fmpy.read_model_description(folder).modelVariables]
    assert names == ["time_", "initial_state_", *INPUTS, OUTPUTS[0], r"two\nlines\x01", *OUTPUTS[2:]]
    older = fmpy.read_model_description(BytesIO(to_fmu(model, version=2, binaries=False)))
    assert [variable.name for variable in older.modelVariables][: len(names) - 2] == names[2:]


def texts_of(model):
    """What a reader sees of each export."""
    descriptions = (BytesIO(to_fmu(model, version=version, binaries=False)) for version in (2, 3))
    return [
        to_c(model),
        to_structured_text(model),
        onnx.load_from_string(to_onnx(model)).doc_string,
        *(fmpy.read_model_description(file).description for file in descriptions),
    ]


@pytest.mark.parametrize(
    ("verdict", "words"), [("fit", "is fit."), ("doubtful", "DOUBTFUL"), ("unfit", "UNFIT")]
)
def test_every_export_states_the_fitness_verdict(verdict, words):
    model = specimen("linear")
    model = replace(model, report=Report(version="", fitness=Fitness(verdict=verdict, reasons=["Because."])))
    assert all(words in text for text in texts_of(model))
    assert f"#define PLANT_FIT {int(verdict == 'fit')}" in to_c(model)
    assert (Nameplate.of(model).fitness, Nameplate.of(model).fitness_reasons) == (verdict, ["Because."])


def test_a_level_starts_where_it_is_told_and_only_its_rate_is_called_stable():
    model = specimen("gru", "integrating")
    nameplate = Nameplate.of(model, {"level": 0.007})
    assert (nameplate.certified, nameplate.rates_certified, nameplate.limited) == ("none", "delta_iss", True)
    assert all("never settle" in text and "Certified" not in text for text in texts_of(model))
    outputs, _ = run_onnx(to_onnx(model, {"level": 0.007}), np.array([nameplate.initial_input]))
    assert outputs[0, 0] == pytest.approx(0.007, rel=1e-12)


def test_many_paths_are_gathered_from_their_delay_lines(tmp_path):
    rng = np.random.default_rng(0)
    sections = [
        {"output": s % 3, "input": s % 2, "lag": int(rng.integers(60)), "curved": s % 5 == 0}
        for s in range(210)
    ]
    model = random_model("process", {"sections": sections}, **PLAIN)
    inputs, content = excitation(model, 80), to_onnx(model)
    expected = from_its_start(model, inputs)
    assert "Gather" in {node.op_type for node in onnx.load_from_string(content).graph.node}
    assert_matches(run_onnx(content, inputs)[0], expected)
    assert_matches(CModel(tmp_path, to_c(model)).run(inputs, model.simulator.nx, 3), expected)
    assert_matches(np.array(run_structured_text(to_structured_text(model), inputs)), expected)


def test_every_kind_of_operation_is_exported(tmp_path):
    graph = Graph()
    u, x = graph.input(2), graph.state(2)
    v = (u - np.array([2, 1e5])) / np.array([1, 1e3])
    mixed = concatenate([x[::-1], np.ones(1), v[:1], v[:1]])
    graph.update(x, np.tanh(np.linspace(-0.4, 0.3, 10).reshape(2, 5) @ mixed) * sigmoid(v[1:]))
    graph.output(concatenate([np.exp(x[:1]) / (2 + v[:1]), np.maximum(x, v).sum()[None], relu(v[1:])]))
    assert {operation.kind for operation in graph.operations} == set(Kind)

    model = random_model("linear", {"order": 2}, **PLAIN)
    vars(model).update(
        dict.fromkeys(["simulator", "core"], Simulator.of(graph, {})), state_set=Box.around_zero(2)
    )
    inputs = excitation(model, 200)
    expected = simulated(model, inputs, Nameplate.of(model).initial_state)
    assert_matches(run_onnx(to_onnx(model), inputs)[0], expected)
    assert_matches(CModel(tmp_path, to_c(model)).run(inputs, 2, 3), expected)
    assert_matches(np.array(run_structured_text(to_structured_text(model), inputs)), expected)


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
    assert Nameplate.of(model).certified == "none"
    assert all("NOT CERTIFIED" in text for text in texts_of(model))
    assert "#define PLANT_CERTIFIED 0" in to_c(model)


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
        Nameplate.of(specimen("gru"), start)


def test_a_flow_starts_from_given_outputs():
    model = specimen("flow")
    content = to_onnx(model, {"cold": 300.01, "flow": 1})
    assert run_onnx(content, excitation(model, 1))[0][0] == pytest.approx([5e-4, 300.01, 300], rel=1e-12)
