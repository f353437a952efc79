"""Recording, playing a test and estimating; and `steadyplant run` on the real clock."""

import asyncio
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import steadyplant as sp
from steadyplant.errors import InputError
from steadyplant.opcua.simulator import GAINS, WATCHDOG_SAMPLES

pytestmark = pytest.mark.xdist_group("opcua")

ESTIMATE = {
    'node = "ns=2;s=temperature"': 'node = "ns=2;s=temperature"\nestimate = "ns=2;s=temperature.estimate"'
}


def plan(bench, steam, period=1.0):
    pl.DataFrame({"time [s]": np.arange(len(steam)) * period, "steam": steam}).write_csv(
        bench.folder / "plan.csv"
    )
    return {"plan": "plan.csv", "edits": {'write = "ns=2;s=feed.remote"\n': ""}}


def test_what_it_records_is_a_log_that_fit_reads(bench):
    runner, random = bench.start("record", sample_time=1), np.random.default_rng(0)
    for move in range(16):
        bench.set("enable", False)
        bench.set("steam" if move % 2 else "feed", random.uniform(30, 55))
        if move == 5:
            bench.set("flow", 0.0, "BadSensorFailure")
        bench.step(runner, 20)
    assert bench.get("heartbeat") == 0

    log = bench.folder / "run.csv"
    signals = {"inputs": ["steam", "feed"], "outputs": ["temperature", "flow"]}
    model = sp.fit(log, **signals, architecture={"family": "process"})
    assert model.sample_time == 1
    at_rest = model.simulate({"steam": [40], "feed": [40]}).outputs["temperature"][0]
    raised = model.simulate({"steam": [50], "feed": [40]}).outputs["temperature"][0]
    assert (raised - at_rest) / 10 == pytest.approx(GAINS[0, 0], rel=0.1)
    assert pl.read_csv(log)["flow"].null_count() == 1


def test_a_test_waits_for_the_enable_and_leaves_out_no_row_over_a_restart(bench):
    steam = [52.0, 54.0, 56.0, 58.0, 60.0, 62.0]
    settings = plan(bench, steam)
    runner = bench.enabled(bench.start("test", **settings))
    bench.step(runner, 2)
    bench.set("enable", False)
    bench.stop(runner)
    runner = bench.enabled(bench.start("test", **settings))
    bench.step(runner, 4)
    assert runner.mode.finished
    bench.stop(runner)

    rows = pl.read_csv(bench.folder / "run.csv").filter(written=1)
    assert rows["steam_advice"].to_list() == steam
    # A row holds the input that acted from its time on, as it was read back.
    assert rows["steam"].to_list() == [52, None, 56, 58, 60, None]
    with pytest.raises(InputError, match="whole test"):
        bench.start("test", **settings)


def test_a_test_keeps_to_the_rate_and_waits_while_an_output_is_beyond_its_limits(bench):
    settings = plan(bench, [70.0] * 60 + [69.0])
    settings["edits"] |= {
        "[25, 80]": "[25, 80]\nrate = 4",
        'reference = "ns=2;s=temperature.set_point"': "limits = [70, 83]",
    }
    runner = bench.enabled(bench.start("test", **settings))
    bench.step(runner, 2)
    assert bench.get("steam") == 58
    bench.step(runner, 12)
    assert "inside its limits" in bench.is_silent(runner)


def test_a_plan_beyond_the_limits_is_refused(bench):
    with pytest.raises(InputError, match="from -5 to 5, beyond its limits"):
        bench.start("test", **plan(bench, [5.0, -5.0, 5.0]))


def test_a_soft_sensor_follows_the_plant_without_its_measurement_and_moves_nothing(bench):
    runner = bench.start("predict", edits=ESTIMATE)
    bench.step(runner, 10)
    bench.set("steam", 60.0)
    for _ in range(60):
        bench.set("temperature", 0.0, "BadSensorFailure")
        assert not bench.step(runner).written
    assert bench.get("temperature.estimate") == pytest.approx(86, abs=0.3)
    bench.set("steam", 0.0, "BadNoCommunication")
    assert "every input" in bench.is_silent(runner)


def test_the_command_keeps_time_and_the_watchdog_takes_over_when_it_is_killed(bench):
    period, plant = 0.1, bench.plant
    file = bench.file("test", **plan(bench, 51 + np.arange(2000) % 5.0, period))

    async def until(condition):
        async with asyncio.timeout(120):
            while not await condition():
                await asyncio.sleep(0.01)

    async def has_played():
        return file.with_name("run.csv").exists() and file.with_name("run.csv").read_text().count(",1,") > 4

    async def has_fallen_back():
        return not await plant.get("enable")

    async def scenario():
        process = asyncio.create_task(plant.run(enable=True, period=period))
        command = Path(sys.executable).with_name("steadyplant")
        runner = await asyncio.create_subprocess_exec(command, "run", file, stdout=asyncio.subprocess.DEVNULL)
        try:
            await until(has_played)
            runner.kill()
            await until(has_fallen_back)
            steam = await plant.get("steam")
            await asyncio.sleep(WATCHDOG_SAMPLES * period)
            assert await plant.get("steam") == steam > 50
        finally:
            process.cancel()
            if runner.returncode is None:
                runner.kill()
            await runner.wait()

    bench.wait(scenario())
    stamps = pl.read_csv(file.with_name("run.csv"), try_parse_dates=True)["time"].dt.epoch("ms")
    assert (stamps % 100 == 0).all()
    assert stamps.diff().min() == 100
