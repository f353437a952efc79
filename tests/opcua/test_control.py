"""When the runner writes to a plant, and above all when it does not."""

import asyncio
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from steadyplant.errors import SteadyplantError
from steadyplant.models.file import dumps, loads
from steadyplant.opcua.simulator import WATCHDOG_SAMPLES

pytestmark = pytest.mark.xdist_group("opcua")

NO_WRITE = {'write = "ns=2;s=steam.remote"\n': "", 'write = "ns=2;s=feed.remote"\n': ""}


@pytest.fixture
def runner(bench):
    """In control, and on its way to a new set point."""
    bench.set("temperature.set_point", 84.0)
    runner = bench.enabled(bench.start())
    assert bench.step(runner, 3).written
    return runner


def test_it_brings_the_plant_to_its_set_points(bench, runner):
    bench.step(runner, 120)
    assert bench.get("temperature", "flow") == pytest.approx([84, 12], abs=0.2)


def test_without_write_in_the_file_it_only_advises(bench):
    bench.set("temperature.set_point", 84.0)
    runner = bench.start(edits=NO_WRITE)
    for _ in range(3):
        bench.set("enable", True)
        bench.is_silent(runner)
    assert bench.step(runner).values["steam_advice"] > 50.1


def test_a_withdrawn_enable_stops_the_moves_and_not_the_heartbeat(bench, runner):
    bench.set("enable", False)
    before = bench.get("steam.remote", "heartbeat")
    report = bench.wait(runner.step(next(bench.times)))
    assert (report.written, report.doubts) == (False, [])
    assert bench.get("steam.remote") == before[0]
    assert bench.get("heartbeat") != before[1]
    bench.set("enable", True)
    assert bench.step(runner).written


def test_an_enable_that_goes_while_the_moves_are_worked_out_counts(bench, runner, monkeypatch):
    read, before = runner._connection.read, bench.get("steam.remote")

    async def read_then_withdraw(*arguments):
        values = await read(*arguments)
        await bench.plant.set("enable", False)
        return values

    monkeypatch.setattr(runner._connection, "read", read_then_withdraw)
    assert not bench.wait(runner.step(next(bench.times))).written
    assert bench.get("steam.remote") == before


@pytest.mark.parametrize(
    ("node", "value", "quality", "said"),
    [
        ("enable", True, "UncertainLastUsableValue", "enable cannot be read"),
        ("steam", 50.0, "BadSensorFailure", "steam cannot be read back"),
        ("steam", 5.0, "Good", "outside its limits"),
        ("temperature.set_point", float("nan"), "Good", "temperature_reference is not a number"),
        ("heartbeat", 40_000, "Good", "Something else writes"),
    ],
)
def test_in_doubt_it_writes_nothing(bench, runner, node, value, quality, said):
    bench.set(node, value, quality)
    assert said in bench.is_silent(runner)


def test_a_late_move_is_not_written(bench, runner):
    before = bench.get("steam.remote", "heartbeat")
    assert "half a sample" in bench.wait(runner.step(next(bench.times), deadline=0)).doubts[0]
    assert bench.get("steam.remote", "heartbeat") == before


@pytest.mark.parametrize(
    ("quality", "hours"),
    [("BadSensorFailure", 0), ("UncertainSensorNotAccurate", 0), ("Good", -1), ("Good", 1)],
)
def test_a_bad_or_stale_measurement_is_missing_and_in_the_end_stops_it(bench, runner, quality, hours):
    stamp = datetime.now(UTC) + timedelta(hours=hours)
    # A stamp from a clock that is ahead is known to be stale only once it has stood still.
    wrong = bench.get("temperature") if hours > 0 else 0.0
    reports = []
    for _ in range(16):
        bench.set("temperature", wrong, quality, stamp=stamp)
        reports.append(bench.step(runner))
    assert [report.values["temperature"] for report in reports[4 * (hours > 0) :]] == [None] * (
        16 - 4 * (hours > 0)
    )
    assert reports[5].written and not reports[-1].written
    assert 52 < bench.get("steam") < 70


def test_an_input_that_does_not_follow_stops_it_until_the_enable_is_given_anew(bench, runner):
    for _ in range(6):
        bench.set("steam", bench.get("steam.remote") - 6)
        bench.step(runner)
    assert "does not follow" in bench.is_silent(runner)
    bench.step(runner, WATCHDOG_SAMPLES)
    assert bench.get("enable") is False
    assert bench.step(bench.enabled(runner)).written


def test_a_second_runner_never_writes(bench, runner):
    with pytest.raises(SteadyplantError, match="Another runner"):
        bench.start()
    second = bench.start(log="second.csv")
    for _ in range(4):
        assert not bench.wait(second.step(time := next(bench.times))).written
        assert bench.wait(runner.step(time)).written
        bench.wait(bench.plant.advance())


def test_after_a_lost_connection_it_reconnects_and_goes_on_without_a_bump(bench, runner):
    bench.step(runner, 100)
    steam = bench.get("steam")
    bench.wait(bench.plant.server.stop())
    assert "no connection" in bench.is_silent(runner)
    bench.step(runner, WATCHDOG_SAMPLES)
    assert bench.get("enable") is False

    bench.wait(bench.plant.listen())
    bench.step(runner)
    assert bench.step(bench.enabled(runner), 3).written
    assert bench.get("steam") == pytest.approx(steam, abs=1)
    assert "no connection" in (bench.folder / "run.csv").read_text()


def test_a_restart_in_mid_move_advises_what_an_unbroken_run_would(bench, runner):
    bench.step(runner, 4)
    (bench.folder / "copy.csv").write_bytes((bench.folder / "run.csv").read_bytes() + b"2027-01-15T08:0")
    restarted, time = bench.start(log="copy.csv"), next(bench.times)
    fresh = bench.start(log="new.csv")
    advice = [bench.wait(each.step(time)).values["steam_advice"] for each in (restarted, fresh, runner)]
    assert advice[0] == pytest.approx(advice[2], abs=0.02)
    assert advice[1] != pytest.approx(advice[2], abs=0.1)


def test_it_stops_if_it_cannot_record(bench, runner):
    with (
        Path("/dev/full").open("r+b", buffering=0) as full,
        pytest.raises(SteadyplantError, match="no record"),
    ):
        runner._log._file = full
        bench.step(runner)


def test_a_set_point_outside_the_limits_is_not_followed(bench):
    runner = bench.enabled(bench.start(edits={"[outputs.flow]": "limits = [70, 90]\n[outputs.flow]"}))
    bench.set("temperature.set_point", 0.0)
    assert "set point of temperature" in bench.is_silent(runner)


def test_an_unfit_model_reaches_no_plant(bench, heater_model):
    model = loads(heater_model)
    report = model.report.model_copy(
        update={"fitness": model.report.fitness.model_copy(update={"verdict": "unfit"})}
    )
    (bench.folder / "heater.safetensors").write_bytes(dumps(replace(model, report=report)))
    with pytest.raises(SteadyplantError, match="unfit"):
        bench.start()
    with pytest.raises(SteadyplantError, match="unfit"):
        bench.start("predict", {"[outputs.flow]": 'estimate = "ns=2;s=temperature.estimate"\n[outputs.flow]'})
    assert "The model is unfit." in bench.step(bench.start("predict")).notes


@pytest.mark.parametrize("fate", ["cut", "lost"])
def test_a_request_that_is_cut_off_or_never_answered_is_an_outage(bench, monkeypatch, fate):
    broken, links = asyncio.Event(), []

    async def forward(source, sink):
        with closing(sink), suppress(ConnectionError):
            while (data := await source.read(65536)) and not (broken.is_set() and fate == "cut"):
                sink.write(b"" if broken.is_set() else data)

    async def relay(from_runner, to_runner):
        links.append(asyncio.current_task())
        from_plant, to_plant = await asyncio.open_connection("127.0.0.1", bench.plant.port)
        await asyncio.gather(forward(from_runner, to_plant), forward(from_plant, to_runner))

    monkeypatch.setattr("steadyplant.opcua.connection.TIMEOUT_SECONDS", 1)
    network = bench.wait(asyncio.start_server(relay, "127.0.0.1", 0))
    port = network.sockets[0].getsockname()[1]
    runner = bench.enabled(bench.start(edits={f":{bench.plant.port}": f":{port}"}))
    broken.set()
    assert "no connection" in bench.is_silent(runner)
    broken.clear()
    bench.step(runner)
    assert bench.step(bench.enabled(runner)).written
    bench.stop(runner)
    network.close()
    bench.wait(asyncio.wait_for(asyncio.gather(*links), 10))
