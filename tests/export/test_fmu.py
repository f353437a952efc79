import json
import re
import subprocess
from contextlib import contextmanager
from functools import cache, partial
from io import BytesIO
from zipfile import ZipFile

import fmpy
import numpy as np
import pytest
from fmpy.build import build_platform_binary
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu

from steadyplant.export.fmu import NAMEPLATE_FILE, to_fmu
from steadyplant.export.nameplate import Nameplate
from tests.export.specimens import (
    DIRECT,
    FMI_HEADERS,
    assert_matches,
    built_fmu,
    by_fmpy,
    compiled,
    excitation,
    from_its_start,
    random_model,
    simulated,
    specimen,
)

INPUTS, OUTPUTS = [2, 3], [4, 5, 6]
sources = partial(to_fmu, binaries=False)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def build(*which, version=3):
        return built_fmu(tmp_path_factory.mktemp("fmu"), sources(specimen(*which), version=version))

    return build


@contextmanager
def running(folder, start_time=0.0, state=None, **options):
    fmu = fmpy.instantiate_fmu(folder, fmpy.read_model_description(folder, validate=False), **options)
    try:
        if state is not None:
            fmu.setFloat64([1], state)
        fmu.enterInitializationMode(startTime=start_time)
        fmu.exitInitializationMode()
        yield fmu
    finally:
        fmu.freeInstance()


@pytest.mark.parametrize("which", [("gru", "dressed"), ("process", "dressed"), ("gru", "integrating")])
def test_it_is_valid_and_follows_simulate(which, built):
    model, folder = specimen(*which), built(*which)
    assert validate_fmu(str(folder.parent / "model.fmu")) == []
    inputs, outputs = excitation(model), []
    with running(folder) as fmu:
        for k, u in enumerate(inputs.tolist()):
            fmu.setFloat64(INPUTS, u)
            outputs.append(fmu.getFloat64(OUTPUTS))
            fmu.doStep(k * 0.1, 0.1)
    assert_matches(np.array(outputs), from_its_start(model, inputs))


def test_fmpy_builds_and_simulates_it_row_for_row(tmp_path):
    model = specimen("lstm")
    ZipFile(BytesIO(sources(model, name="tank"))).extractall(tmp_path)
    build_platform_binary(tmp_path)
    inputs = excitation(model, 300)
    assert_matches(by_fmpy(tmp_path, model, inputs), from_its_start(model, inputs))


@pytest.mark.parametrize("version", [2, 3])
def test_with_feedthrough_a_plain_importer_sees_each_row_at_the_end_of_its_sample(built, version):
    model = specimen("gru", "dressed")
    inputs = excitation(model, 100)
    expected = from_its_start(model, inputs)
    assert_matches(
        by_fmpy(built("gru", "dressed", version=version), model, inputs), np.r_[expected[:1], expected[:-1]]
    )


def test_in_event_mode_feedthrough_acts_at_once(built):
    model = specimen("gru", "dressed")
    inputs, outputs = excitation(model, 50), []
    with running(built("gru", "dressed"), event_mode_used=True) as fmu:
        for k, u in enumerate(inputs.tolist()):
            fmu.setFloat64(INPUTS, u)
            assert not any(fmu.updateDiscreteStates())
            outputs.append(fmu.getFloat64(OUTPUTS))
            fmu.enterStepMode()
            fmu.doStep(k * 0.1, 0.1)
            fmu.enterEventMode()
    assert_matches(np.array(outputs), from_its_start(model, inputs))


@pytest.mark.parametrize("start_time", [0.0, -3.33, 1.8e9])
@pytest.mark.parametrize("thirds", [1, 2, 3, 7, 15])
def test_communication_steps_of_any_length_keep_the_sample_time(built, thirds, start_time):
    model, length = specimen("gru"), thirds * 0.1 / 3
    inputs, outputs = excitation(model, 300)[::5], []
    with running(built("gru"), start_time) as fmu:
        for k, u in enumerate(inputs.tolist()):
            outputs.append(fmu.getFloat64(OUTPUTS))
            fmu.setFloat64(INPUTS, u)
            fmu.doStep(start_time + k * length, length)
    sampled = from_its_start(model, inputs.repeat(thirds, axis=0)[::3])
    assert_matches(np.array(outputs), sampled.repeat(3, axis=0)[::thirds])


def test_it_starts_from_a_given_state_rolls_back_and_resets(built):
    model = specimen("gru")
    state = model.rest(np.array([1.0, 99_000]))
    expected = simulated(model, np.tile([2, 1e5], (3, 1)), state)
    with running(built("gru"), state=state.tolist()) as fmu:
        saved = fmu.getFMUState()
        for _ in range(2):
            fmu.doStep(0, 0.2)
            assert fmu.getFloat64(OUTPUTS) == pytest.approx(expected[2], rel=1e-12)
            fmu.setFMUState(saved)
        fmu.freeFMUState(saved)
        fmu.reset()
        assert fmu.getFloat64([1], len(state)) == Nameplate.of(model).initial_state


def test_it_warns_once_on_leaving_the_certified_range_and_refuses_misuse(built):
    messages = []
    with running(
        built("gru"), debug_logging=True, logger=lambda *log: messages.append(log[-1].decode())
    ) as fmu:
        for k, flow in enumerate([3, 3.1, 3.2]):
            fmu.setFloat64(INPUTS, [flow, 1e5])
            fmu.doStep(k * 0.1, 0.1)
            assert len(messages) == min(k, 1)
        assert "left the range" in messages[0]
        for misuse in (
            lambda: fmu.setFloat64(OUTPUTS, [0, 0, 0]),
            lambda: fmu.setFloat64([1], [0] * 5),
            lambda: fmu.getFloat64([7]),
            lambda: fmu.getFloat64([1]),
            lambda: fmu.getInt32([2]),
            lambda: fmu.doStep(0.3, float("inf")),
        ):
            with pytest.raises(FMICallException):
                misuse()


def test_it_logs_only_what_it_is_asked_to(built):
    categories = []
    with running(built("gru"), logger=lambda *log: categories.append(log[-2].decode())) as fmu:
        for on, listed in (False, []), (True, ["logStatusWarning"]), (True, ["logStatusError"]), (False, []):
            fmu.setDebugLogging(on, listed)
            with pytest.raises(FMICallException):
                fmu.getFloat64([7])
    assert categories == ["logStatusError"]


def test_fmi_2_starts_from_a_given_state_rolls_back_and_keeps_to_the_stop_time(built):
    model, folder = specimen("gru"), built("gru", version=2)
    state = model.rest(np.array([1.0, 99_000]))
    description = fmpy.read_model_description(folder)
    references = [v.valueReference for v in description.modelVariables if v.name.startswith("initial_state[")]
    fmu = fmpy.instantiate_fmu(folder, description)
    fmu.setReal(references, state)
    fmu.setupExperiment(startTime=5, stopTime=5.2)
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    saved = fmu.getFMUstate()
    for _ in range(2):
        fmu.setFMUstate(saved)
        fmu.doStep(5, 0.2)
        assert fmu.getReal(OUTPUTS) == pytest.approx(
            simulated(model, np.tile([2, 1e5], (3, 1)), state)[2], 1e-12
        )
    assert fmu.getReal(references) == state.tolist()
    for misuse in (
        lambda: fmu.doStep(5.2, 0.1),
        lambda: fmu.setReal(references, state),
        lambda: fmu.getReal([references[-1] + 1]),
    ):
        with pytest.raises(FMICallException):
            misuse()
    fmu.freeFMUstate(saved)
    fmu.freeInstance()


def test_every_function_of_the_standard_is_defined_and_prefixed_in_source_code(built, tmp_path):
    header = (FMI_HEADERS / "fmi3Functions.h").read_text()
    wanted = set(re.findall(r"fmi3FullName\((fmi3\w+)\)", header))
    library = compiled(tmp_path, built("gru") / "sources/fmu.c", "-isystem", FMI_HEADERS)
    symbols = subprocess.check_output(["nm", "-g", "--defined-only", library], text=True)
    assert len(wanted) == 75
    assert set(re.findall(r"fmi3\w+|plant_\w+", symbols)) == {f"plant_{name}" for name in wanted}


def test_the_description_carries_the_hash_range_and_units():
    model = specimen("gru")
    content = sources(model)
    description = fmpy.read_model_description(BytesIO(content))
    flow = next(variable for variable in description.modelVariables if variable.name == "flow")
    assert description.version == model.certificate.model_sha256
    assert (flow.min, flow.start, flow.max, flow.unit) == ("1.0", "2.0", "3.0", "m3/h")
    assert Nameplate(**json.loads(ZipFile(BytesIO(content)).read(NAMEPLATE_FILE))) == Nameplate.of(model)
    assert content == sources(model)


@pytest.mark.parametrize(
    ("fields", "direct"),
    [({}, True), ({"feedthrough": False}, False), ({"delay": {"flow": 1, "power": 1}}, False)],
)
@pytest.mark.parametrize("version", [2, 3])
def test_only_outputs_with_feedthrough_depend_on_the_inputs(fields, direct, version):
    content = sources(random_model("gru", **DIRECT | fields), version=version)
    found = [
        [v.name for v in output.dependencies]
        for output in fmpy.read_model_description(BytesIO(content)).outputs
    ]
    assert found == [["flow", "power"] * direct] * 3
