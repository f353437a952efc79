"""The life of a controller on the simulated heater. Plant and runner take turns, and wait for no clock."""

import time
from itertools import count
from pathlib import Path

import numpy as np

import steadyplant as sp
from steadyplant.errors import InputError, SteadyplantError
from steadyplant.identification.evaluation import change_in
from steadyplant.identification.updating import update
from steadyplant.logs import as_log
from steadyplant.opcua import Report, Runner, read_config
from steadyplant.opcua.simulator import INPUTS, OUTPUTS, SAMPLE_TIME, SimulatedPlant
from steadyplant.planning import PlantTestSpec, RoughPlant, plan_test

FOULING = 0.4
TEST_SAMPLES = 300

_GUESS = RoughPlant(
    sample_time=SAMPLE_TIME,
    gains={"temperature": {"steam": 0.5, "feed": -0.5}, "flow": {"steam": 0, "feed": 0.3}},
    settling_time={"temperature": 50, "flow": 15},
)
_SET_POINTS = [(83.0, 12.0), (78.0, 13.0), (81.0, 11.0), (80.0, 12.0)]
_HOLD = 60


class Operator:
    """Writes each stage's file, gives the enable, and changes the set points."""

    def __init__(self, plant: SimulatedPlant, folder: Path) -> None:
        self._plant, self._folder = plant, folder
        self._times = count(round(time.time()), SAMPLE_TIME)

    def runner(self, stage: str, mode: str, **settings: str) -> Runner:
        file = self._folder / f"{stage}.toml"
        file.write_text(self._plant.toml(mode, **{"log": f"{stage}.csv", **settings}), encoding="utf-8")
        return Runner(read_config(file))

    async def sample(self, runner: Runner) -> Report:
        await self._plant.advance()
        await self._plant.set("enable", self._plant.runner_is_alive)
        return await runner.step(next(self._times))

    async def settle(self) -> None:
        """Take the valves back by hand, and wait for the plant."""
        await self._plant.set("enable", False)
        for name, level in INPUTS.items():
            await self._plant.set(name, level)
        for _ in range(_HOLD):
            await self._plant.advance()

    async def control(self, runner: Runner) -> None:
        """Through the set points, once."""
        reports = []
        async with runner:
            for set_points in _SET_POINTS:
                for name, value in zip(OUTPUTS, set_points, strict=True):
                    await self._plant.set(f"{name}.set_point", value)
                reports += [await self.sample(runner) for _ in range(_HOLD)]
        errors = _column(reports, "temperature") - _column(reports, "temperature_reference")
        print(f"The temperature's mean distance from its set point is {np.nanmean(np.abs(errors)):.2f} K.")
        if (alarms := np.flatnonzero(_column(reports, "plant_changed"))).size:
            print(f"After {alarms[0]} samples the controller raises an alarm:", *reports[alarms[0]].notes)


async def show_cycle(folder: Path) -> None:
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}. Name a new one.") from None
    async with SimulatedPlant(port=0) as plant:
        print(f"A simulated heater is served at {plant.url}, faster than real time.")
        operator = Operator(plant, folder)

        _heading("1. Plan a test from rough guesses, and play it")
        limits = {"steam": (40, 60), "feed": (33, 47)}
        plan = plan_test(_GUESS, PlantTestSpec(input_limits=limits, samples=TEST_SAMPLES))
        (folder / "plan.csv").write_bytes(plan.to_csv())
        async with operator.runner("test", "test", plan="plan.csv") as runner:
            for _ in range(2 * TEST_SAMPLES):
                report = await operator.sample(runner)
                if runner.mode.finished:
                    break
            else:
                raise SteadyplantError(f"The test did not end. {' '.join(report.doubts)}")
        await operator.settle()
        print(f"Both valves were moved at once, for {plan.duration:g} s.")

        _heading("2. Fit and certify a model")
        model = sp.fit(folder / "test.csv", inputs=list(INPUTS), outputs=list(OUTPUTS))
        model.save(folder / "heater.safetensors")
        print(model)

        _heading("3. Control")
        await operator.control(operator.runner("clean", "control", model="heater.safetensors"))
        print(_verdict(model, folder / "clean.csv"))

        _heading(f"4. The heater fouls: steam loses {FOULING:.0%} of its effect")
        plant.fouling = FOULING
        await operator.control(operator.runner("fouled", "control", model="heater.safetensors"))
        print(_verdict(model, folder / "fouled.csv"))

        _heading("5. Update the model from that log")
        updated, comparison = update(model, as_log(folder / "fouled.csv"))
        sp.Model.of(updated).save(folder / "updated.safetensors")
        print(comparison.summary)

        _heading("6. Swap: restart with the new model, on the same log")
        await operator.control(
            operator.runner("swapped", "control", model="updated.safetensors", log="fouled.csv")
        )
    print(f"\nThe files are in {folder}. `steadyplant run` takes each .toml, given a server's address.")


def _heading(title: str) -> None:
    print(f"\n{title}", flush=True)


def _column(reports: list[Report], name: str) -> np.ndarray:
    return np.array([report.values[name] for report in reports], dtype=float)


def _verdict(model: sp.Model, log: Path) -> str:
    change = change_in(model, as_log(log))
    assert change is not None
    return " ".join(change.reasons)
