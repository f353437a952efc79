"""Small certified models with random weights, and ways to run their exports."""

import ctypes
import json
import subprocess
from functools import cache
from pathlib import Path

import fmpy
import numpy as np
import onnxruntime

from steadyplant.export.nameplate import Nameplate
from steadyplant.families.registry import FAMILIES
from steadyplant.models.certify import certify
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.events import event_graph
from steadyplant.models.importing import UNJUDGED
from steadyplant.models.initial_state import StatePrior
from steadyplant.models.report import Report

STEPS = 10_000
FMI_HEADERS = Path(fmpy.__file__).parent / "c-code"
STRICT_C = ["gcc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]

SIZES = {
    "linear": {"order": 3},
    "ssm": {"layers": 2, "modes": 1, "hidden": 3, "width": 2},
    "ren": {"order": 2, "neurons": 3},
    "gru": {"units": [3, 2]},
    "lstm": {"units": [3]},
    "nnarx": {"lags": 2, "units": [3], "activation": "relu"},
    "esn": {"units": 4, "leak": 0.6},
    "flow": {"control_period": 0.1, "units": 3, "hidden": [3]},
    "increment": {"units": [3]},
    "process": {
        "sections": [
            {"output": 0, "input": 0, "lag": 2, "curved": True},
            {"output": 0, "input": 1, "lag": 0},
            {"output": 1, "input": 0, "lag": 0},
            {"output": 2, "input": 1, "lag": 4},
        ],
        "curved_outputs": [1],
    },
    "network": {
        "subsystems": [
            {
                "name": "vessel",
                "inputs": ["flow", "hot"],
                "outputs": ["level", "cold"],
                "architecture": {"family": "gru", "units": [2], "reset": "after"},
                "link_limit": 0.2,
            },
            {
                "name": "heater",
                "inputs": ["power", "cold"],
                "outputs": ["hot"],
                "architecture": {"family": "linear", "order": 2},
            },
        ]
    },
}

# Offsets far above the spans, as with kelvins and pascals, which float32 would not resolve.
PLAIN = {
    "inputs": ["flow", "power"],
    "outputs": ["level", "cold", "hot"],
    "units": {"flow": "m3/h", "cold": "°C"},
    "sample_time": 0.1,
    "feedthrough": False,
    "input_range": {"flow": (1, 3), "power": (99_000, 101_000)},
    "scalers": {
        "flow": {"offset": 2, "scale": 1},
        "power": {"offset": 1e5, "scale": 1e3},
        "level": {"offset": 5e-4, "scale": 1e-4},
        "cold": {"offset": 300, "scale": 0.01},
        "hot": {"offset": 300, "scale": 0.01},
    },
}
DIRECT = PLAIN | {"feedthrough": True, "delay": {"power": 3}}
SPECIMENS = [*((family, "dressed") for family in FAMILIES), ("gru", "integrating")]


def model_of(definition, weights):
    certificate = certify(definition, weights, seconds=0.1)
    prior = StatePrior.vague(len(definition.graph().states), definition.scaling(definition.outputs)[1])
    return ModelCore(definition, weights, certificate, prior, Report(version="", fitness=UNJUDGED))


def random_model(family, sizes=None, **fields):
    definition = Definition(architecture={"family": family, **(sizes or SIZES[family])}, **fields)
    graph = event_graph(definition) if family == "flow" else definition.graph()
    rng = np.random.default_rng(0)
    weights = {name: rng.uniform(-0.3, 0.3, slots.shape) for name, slots in graph.weights.items()}
    if "attenuation" in weights:
        weights["attenuation"] = np.abs(weights["attenuation"])
    if family == "increment":
        weights["Ay"] -= np.eye(len(definition.outputs))
    if family == "process":
        shifts = {"fraction": 0.5, "damping": 0.6, "stiffness": 0.4, "low": -0.8, "high": 0.8}
        weights = {name: w + shifts.get(name.rpartition(".")[2], 0) for name, w in weights.items()}
    return model_of(definition, weights)


@cache
def specimen(family, variant="plain"):
    """A `dressed` one has feedthrough, a dead time, and constraints that are active part of the time.

    An `integrating` one has the first two, and a level.
    """
    if variant == "plain" or family == "flow":  # A flow takes none of the three.
        return random_model(family, **PLAIN)
    if variant == "integrating":
        rates = {"level": {"offset": 2e-7, "scale": 1e-6}}
        return random_model(family, **DIRECT, integrating=["level"], rate_scalers=rates)
    free = random_model(family, **DIRECT)
    level, cold, hot = simulated(free, excitation(free, 200), Nameplate.of(free).initial_state).T
    low, high = np.quantile(level, [0.2, 0.8])
    constraints = [
        {"kind": "bounded", "outputs": ["level"], "low": low, "high": high},
        {"kind": "ordered", "outputs": ["cold", "hot"]},
    ]
    scalers = PLAIN["scalers"] | {"hot": {"offset": 300 + np.median(cold - hot), "scale": 0.01}}
    definition = Definition(**dict(free.definition) | {"constraints": constraints, "scalers": scalers})
    return model_of(definition, free.weights)


def excitation(model, steps=STEPS):
    """Steps across the whole input range, (steps, nu)."""
    low, high = np.array([model.definition.input_range[name] for name in model.definition.inputs]).T
    return np.random.default_rng(1).uniform(low, high, (steps, len(low))).repeat(5, axis=0)[:steps]


def simulated(model, inputs, state):
    outputs = model.simulate(dict(zip(model.definition.inputs, inputs.T, strict=True)), state).outputs
    return np.array(list(outputs.values())).T


def assert_matches(found, expected):
    """To a hundredth of the 1e-4 of each output's span that is promised."""
    span = np.ptp(expected, axis=0)
    assert found.shape == expected.shape
    assert (span > 0).all()
    assert (np.abs(found - expected) / span).max() < 1e-6


def compiled(folder, source, *options):
    """A C file as a loaded library. Any warning is an error."""
    library = folder / "library.so"
    subprocess.run([*STRICT_C, *options, "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    return library


class CModel:
    def __init__(self, folder, code, name="plant"):
        (folder / "model.c").write_text(code, encoding="ascii")
        self.library, self.name = ctypes.CDLL(compiled(folder, folder / "model.c")), name

    def constant(self, kind, name):
        return kind.in_dll(self.library, f"{self.name}_{name}")

    def numbers(self, name, count):
        return list(self.constant(ctypes.c_double * count, name))

    def texts(self, name, count):
        return [text.decode() for text in self.constant(ctypes.c_char_p * count, name)]

    def call(self, function, *arrays):
        return self.library[f"{self.name}_{function}"](*(array.ctypes for array in arrays))

    def run(self, inputs, nx, ny):
        state, outputs = np.empty(nx), np.empty((len(inputs), ny))
        self.call("reset", state)
        step = getattr(self.library, f"{self.name}_step")
        step.argtypes = [ctypes.c_void_p] * 3
        x, u, y = state.ctypes.data, inputs.ctypes.data, outputs.ctypes.data
        for k in range(len(inputs)):
            step(x, u + k * inputs.strides[0], y + k * outputs.strides[0])
        return outputs


def run_onnx(content, inputs):
    """The outputs from the initial state that the file carries, and its metadata."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    state, outputs = np.array([json.loads(metadata["initial_state"])]), []
    for u in inputs[:, None]:
        y, state = session.run(["output", "next_state"], {"input": u, "state": state})
        outputs.append(y[0])
    return np.array(outputs), metadata


def built_fmu(folder, content):
    """The unpacked FMU with a binary, as FMPy's own build would leave it, in a fraction of the time."""
    (folder / "model.fmu").write_bytes(content)
    unpacked = Path(fmpy.extract(folder / "model.fmu", folder / "unpacked"))
    description = fmpy.read_model_description(unpacked, validate=False)
    name, version = description.coSimulation.modelIdentifier, description.fmiVersion[0]
    binaries = unpacked / "binaries" / (fmpy.platform_tuple if version == "3" else fmpy.platform)
    binaries.mkdir(parents=True)
    options = "-isystem", FMI_HEADERS, f"-DFMI{version}_OVERRIDE_FUNCTION_PREFIX"
    library = compiled(folder, unpacked / "sources/fmu.c", *options)
    library.rename(binaries / f"{name}{fmpy.sharedLibraryExtension}")
    return unpacked


def from_its_start(model, inputs):
    return simulated(model, inputs, Nameplate.of(model).initial_state)


def by_fmpy(folder, model, inputs, **options):
    definition = model.definition
    time = np.arange(len(inputs)) * definition.sample_time
    table = np.rec.fromarrays([time, *inputs.T], names=["time", *definition.inputs])
    result = fmpy.simulate_fmu(folder, input=table, stop_time=time[-1], validate=False, **options)
    return np.column_stack([result[name] for name in definition.outputs])
