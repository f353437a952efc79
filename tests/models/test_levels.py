"""Integrating outputs and dead times, against the equations written out."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.analysis.linearization import linearize
from steadyplant.base.record import Record
from steadyplant.engine import Graph, Simulator
from steadyplant.errors import InputError, LimitError
from steadyplant.estimation.predictor import Predictor
from steadyplant.estimation.schemas import PredictionRequest
from steadyplant.families.family import Scope
from steadyplant.models.certify import certify
from steadyplant.models.checker import issue
from steadyplant.models.core import History
from steadyplant.models.definition import Definition, Scaler
from steadyplant.models.taps import Taps
from tests.control.systems import coupled


def with_level(model, name="z", rate=(0.0, 0.05), level=(50.0, 10.0)):
    """The same weights, with one output read as the rate of a level."""
    definition = Definition.model_validate(
        model.definition.model_dump()
        | {
            "integrating": [name],
            "rate_scalers": {name: Scaler(offset=rate[0], scale=rate[1])},
            "scalers": model.definition.scalers | {name: Scaler(offset=level[0], scale=level[1])},
        }
    )
    return replace(model, definition=definition, certificate=certify(definition, model.weights))


@pytest.fixture(scope="module")
def tank():
    return with_level(coupled(delay={"b": 3}), rate=(0.01, 0.05))


def moves(rows, seed=0):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, (rows // 10, 2)), 10, axis=0)


def columns(table, names="ab"):
    return dict(zip(names, table.T.tolist(), strict=True))


def test_a_level_is_the_sum_of_its_rate(tank):
    u = columns(moves(200))
    plain, found = coupled(delay={"b": 3}).simulate(u).outputs, tank.simulate(u)
    assert found.outputs["y"] == pytest.approx(plain["y"])
    assert found.outputs["z"] == pytest.approx(50 + np.cumsum(0.01 + 0.05 * np.array(plain["z"])))
    assert tank.rates.simulate(u).outputs["z"][1:] == pytest.approx(np.diff(found.outputs["z"]))
    assert found.within_certificate


def test_a_level_starts_at_its_initial_value(tank):
    u = columns(moves(20))
    default, placed = (tank.simulate(u, initial=start).outputs["z"] for start in (None, {"z": 7.0}))
    assert placed == pytest.approx(np.subtract(default, default[0] - 7))
    with pytest.raises(InputError, match="'y'"):
        tank.simulate(u, initial={"y": 1.0})


@pytest.mark.parametrize("measured", [slice(None), slice(7, 8), slice(None, None, 9)])
def test_a_history_places_the_level_at_its_last_measurement(tank, measured):
    u = moves(100)
    y = np.array(list(tank.simulate(columns(u), initial={"z": 80.0}).outputs.values())).T
    level = np.full(60, None)
    level[measured] = y[:60, 1][measured]
    history = History(inputs=columns(u[:60]), outputs={"z": level.tolist()})
    assert tank.simulate(columns(u[60:]), history=history).outputs["z"] == pytest.approx(y[60:, 1], abs=1e-4)


def test_a_level_that_is_first_measured_late_is_placed_there(tank):
    u = moves(100)
    true = tank.simulate(columns(u), initial={"z": 80.0})
    y = np.full((100, 2), np.nan)
    y[70, 1] = true.outputs["z"][70]
    found = tank.simulate_record(Record(np.arange(100.0), u, y))
    assert found.outputs["z"] == pytest.approx(true.outputs["z"])
    assert found.state == pytest.approx(true.state)


@pytest.mark.parametrize(
    "fields, complaint",
    [
        ({"integrating": ["a"]}, "some of the outputs"),
        ({"integrating": ["z", "z"]}, "each once"),
        ({"rate_scalers": {"y": {}}}, "integrating does not"),
        ({"constraints": [{"kind": "positive", "outputs": ["z"]}]}, "cannot be in a constraint"),
    ],
)
def test_what_a_level_cannot_be(tank, fields, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Definition.model_validate(tank.definition.model_dump() | fields)


def test_a_linearised_level_has_a_ramp_and_no_steady_gain(tank):
    linear = linearize(tank, {"a": 0.0, "b": 0.5})
    assert linear.ramp == pytest.approx({"z": 0.01 + 0.05 * 0.5})
    assert linear.ramp_gain["z"] == pytest.approx({"a": 0.05 * 0.3, "b": 0.05})
    assert list(linear.steady_gain) == ["y"]
    assert np.abs(np.linalg.eigvals(linear.A)).max() == pytest.approx(linear.spectral_radius) == 1


def test_the_soft_sensor_places_a_level_when_it_is_first_measured(tank):
    u, predictor = moves(100), Predictor(tank)
    true = tank.simulate(columns(u), initial={"z": 800.0}).outputs["z"]
    blind = predictor.predict(PredictionRequest(history=History(inputs=columns(u[:70]))))
    assert "'z' integrates and has not been measured" in blind.notes[-1]
    late = [{"output": "z", "rows_ago": 4, "value": true[65]}]
    reply = predictor.predict(PredictionRequest(state=blind.state, late=late, inputs=columns(u[70:])))
    assert reply.outputs["z"] == pytest.approx(true[70:])
    assert len(reply.notes) == len(blind.notes) - 1


def test_a_step_response_has_its_dead_time_and_its_ramp(tank):
    point = Undelayed(tank).at(np.zeros(2))
    still, stepped = (tank.run(np.tile([0, b], (50, 1)), point.model_state).outputs for b in (0.0, 0.5))
    assert point.step_response(1, 0.5, 50) == pytest.approx(stepped - still)
    assert point.settling_samples(0.02, np.ones(2)) == 3 + np.ceil(np.log(0.02) / np.log(0.9))


@pytest.mark.parametrize("seed", range(5))
def test_taps_read_what_their_lines_shift(seed):
    rng = np.random.default_rng(seed)
    taps, graph = Taps(rng.integers(3, size=5), rng.integers(6, size=5), 3), Graph()
    graph.output(taps.step(Scope(graph), graph.input(3)))
    u, lines = rng.normal(size=(20, 3)), rng.normal(size=taps.size)
    for rows in (2, 20):
        run = Simulator.of(graph, {}).run(u[:rows], lines)
        assert np.array_equal(run.outputs, taps.read(u[:rows], lines))
        assert np.array_equal(run.state, taps.after(u[:rows], lines))
    assert np.array_equal(run.outputs[-1], u[19 - taps.lags, taps.sources])


def test_a_run_on_the_core_is_the_whole_models(tank):
    u, state = moves(30), np.random.default_rng(0).normal(size=tank.simulator.nx)
    for found, expected in zip(tank.run(u, state), tank.simulator.run(u, state), strict=True):
        assert found == pytest.approx(expected)


def test_long_dead_times_cost_in_proportion():
    short, delay = coupled(), {"a": 2000, "b": 2000}
    definition = short.definition.model_copy(update={"delay": delay})
    u = columns(moves(60))
    certificate = issue(definition, short.weights, short.certificate.witness_arrays())
    tracemalloc.start()
    model = replace(short, definition=definition, certificate=certificate)
    model.simulate(u, history=History(inputs=u, outputs={"y": [0.1] * 60}))
    linear = linearize(model, {"a": 0, "b": 0}, dead_times_apart=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # One matrix of all its states would take 128 MB.
    assert [(tap.input, tap.lag) for tap in linear.taps] == list(delay.items())
    with pytest.raises(LimitError, match="dead_times_apart"):
        linearize(model, {"a": 0, "b": 0})
