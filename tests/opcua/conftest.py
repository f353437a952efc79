"""One real server on loopback. The plant and the runner take turns, so no test waits for a clock."""

import asyncio
from contextlib import AsyncExitStack
from itertools import count

import numpy as np
import pytest

from steadyplant.models.file import dumps
from steadyplant.models.importing import WeightsSpec, from_weights
from steadyplant.opcua import Runner, read_config
from steadyplant.opcua.simulator import GAINS, INPUTS, OUTPUTS, SimulatedPlant


class Bench:
    """The plant's side as plain calls."""

    def __init__(self, wait, plant, folder):
        self.wait, self.plant, self.folder = wait, plant, folder
        self.times, self.stack = count(1_800_000_000), AsyncExitStack()

    def file(self, mode="control", edits=(), **settings):
        settings = {"log": "run.csv", "model": "heater.safetensors", **settings}
        text = self.plant.toml(mode, **settings)
        for old, new in dict(edits).items():
            assert old in text
            text = text.replace(old, new)
        (self.folder / "plant.toml").write_text(text)
        return self.folder / "plant.toml"

    def start(self, mode="control", edits=(), **settings):
        runner = Runner(read_config(self.file(mode, edits, **settings)))
        return self.wait(self.stack.enter_async_context(runner))

    def stop(self, runner):
        self.wait(runner.__aexit__())

    def step(self, runner, samples=1):
        """The last report."""
        for _ in range(samples):
            report = self.wait(runner.step(next(self.times)))
            self.wait(self.plant.advance())
        return report

    def idle(self, samples):
        for _ in range(samples):
            next(self.times)
            self.wait(self.plant.advance())

    def enabled(self, runner):
        """The runner, once the watchdog has seen it and the operator has given the enable."""
        self.step(runner, 2)
        self.set("enable", True)
        return runner

    def get(self, *names):
        values = [self.wait(self.plant.get(name)) for name in names]
        return values if len(names) > 1 else values[0]

    def set(self, name, value, *quality, **stamp):
        self.wait(self.plant.set(name, value, *quality, **stamp))

    def is_silent(self, runner):
        """The report of a sample in which the runner must write nothing at all."""
        nodes = "steam.remote", "feed.remote", "heartbeat", "temperature.estimate"
        before = self.get(*nodes)
        report = self.wait(runner.step(next(self.times)))
        assert self.get(*nodes) == before
        assert not report.written
        self.wait(self.plant.advance())
        return " ".join(report.doubts + report.notes)


@pytest.fixture(scope="session")
def server():
    with asyncio.Runner() as loop:
        plant = loop.run(SimulatedPlant(port=0).__aenter__())
        yield loop.run, plant
        loop.run(plant.__aexit__())


@pytest.fixture(scope="session")
def heater_model():
    """The heater's gains and lags, and roughly its dead times."""
    poles = np.exp(-1 / np.array([12, 9, 3]))
    paths = np.array([[GAINS[0, 0], 0], [0, GAINS[0, 1]], [0, GAINS[1, 1]]])
    weights = {"A": np.diag(poles), "B": (1 - poles[:, None]) * paths, "C": np.array([[1, 1, 0], [0, 0, 1]])}
    weights["by"] = np.array([*OUTPUTS.values()]) - GAINS @ [*INPUTS.values()]
    spec = WeightsSpec(
        family="linear",
        inputs=list(INPUTS),
        outputs=list(OUTPUTS),
        sample_time=1,
        delay={"steam": 3},
        input_range={"steam": (25, 80), "feed": (25, 55)},
        weights={name: value.tolist() for name, value in weights.items()},
    )
    return dumps(from_weights(spec))


@pytest.fixture
def bench(server, heater_model, tmp_path):
    wait, plant = server
    wait(plant.reset())
    (tmp_path / "heater.safetensors").write_bytes(heater_model)
    bench = Bench(wait, plant, tmp_path)
    yield bench
    wait(bench.stack.aclose())
