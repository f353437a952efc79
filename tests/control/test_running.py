"""A loop's life: bad samples, lost outputs, analysers, and swaps of model or tuning."""

import copy
from functools import cache

import numpy as np
import pytest

from steadyplant.errors import InputError
from tests.control.systems import Loop, controller, coupled, imported, lag, network, process

HIGH = {"u": {"offset": 50, "scale": 10}, "d": {"offset": 20, "scale": 2}, "y": {"offset": 90, "scale": 1}}


def ignored(step):
    return {entry.signal: entry.reason for entry in step.ignored}


def fork(loop, designed=None):
    twin = copy.copy(loop)
    twin.steps, twin._u, twin._y, twin.controller = [], [], [], designed or loop.controller
    return twin


@cache
def settled():
    weights = {"A": [[0.9]], "B": [[0.2, 0.1]], "C": [[1.0]]}
    loop = Loop(
        controller(imported("linear", weights, ("u", "d"), scalers=HIGH), disturbances=["d"]), start=(50, 20)
    )
    loop.run(40, {"y": 90.5}, disturbances={"d": 20})
    return loop


@pytest.mark.parametrize("wild", [0, -9999, 1e30, None])
@pytest.mark.parametrize("field, signal", [("measurement", "y"), ("applied", "u"), ("disturbances", "d")])
def test_a_wild_or_missing_sample_is_named_and_moves_nothing(field, signal, wild):
    loop, usual = fork(settled()), {"disturbances": {"d": 20}}
    step = loop.run(1, {"y": 90.5}, **usual | {field: {signal: wild}}, true_disturbances={"d": 20})
    assert ignored(step) == {signal: "missing" if wild is None else "implausible"}
    assert f"'{signal}'" in " ".join(step.notes)
    assert loop.run(5, {"y": 90.5}, **usual).notes == []
    assert loop.u[:, 0] == pytest.approx(52.5, abs=1e-3)


@pytest.mark.parametrize("size", np.geomspace(0.02, 20, 10))
def test_no_single_measurement_moves_an_input_by_a_tenth_of_its_range(size):
    loop = fork(settled())
    loop.run(1, {"y": 90.5}, offset=size, disturbances={"d": 20})
    loop.run(12, {"y": 90.5}, disturbances={"d": 20})
    assert np.abs(loop.u[:, 0] - 52.5).max() < 2


def test_an_upset_that_persists_is_followed_and_a_fault_code_never_is():
    real, dead = fork(settled()), fork(settled())
    real.run(60, {"y": 90.5}, offset=1.5, disturbances={"d": 20})
    assert [ignored(step) for step in real.steps[:3]] == [{"y": "implausible"}] * 2 + [{}]
    assert real.y[-1] == pytest.approx([90.5], abs=0.01)
    assert dead.run(30, {"y": 90.5}, measurement={"y": -9999}, disturbances={"d": 20}).status == "holding"
    assert dead.u[:, 0] == pytest.approx(52.5, abs=1e-3)


def test_a_first_step_cannot_start_from_a_fault_code():
    with pytest.raises(InputError, match="'u' is missing or implausible"):
        Loop(controller(lag())).run(1, {"y": 0}, applied={"u": -9999})


@pytest.mark.parametrize("reference", [0.0, 0.5])
def test_a_frozen_sensor_is_noticed_before_it_winds_the_input_up(reference):
    loop, rng = Loop(controller(lag())), np.random.default_rng(0)
    for noise in rng.normal(0, 0.004, 120):
        loop.run(1, {"y": 0.0}, offset=noise)
    step = loop.run(40, {"y": reference}, measurement={"y": loop.y[-1, 0]})
    assert (step.status, ignored(step)) == ("holding", {"y": "frozen"})
    assert step.input["u"] == pytest.approx(reference / 2, abs=0.1)


def test_a_lost_output_drops_out_and_the_other_stays_under_control():
    loop = Loop(controller(coupled()))
    loop.run(30, {"y": 0.2, "z": 0.2})
    for _ in range(50):
        step = loop.run(1, {"y": 0.5, "z": 0.2}, measurement={"y": loop.output[0]})
    assert (step.status, step.dropped) == ("output_lost", ["z"])
    assert loop.y[-1, 0] == pytest.approx(0.5, abs=1e-3)
    assert loop.run(50, {"y": 0.5, "z": 0.2}).status == "ok"
    assert loop.y[-1] == pytest.approx([0.5, 0.2], abs=1e-3)


@pytest.mark.parametrize("holds", [False, True])
def test_a_slow_and_irregular_analyser_keeps_its_output_under_control(holds):
    loop, rng = Loop(controller(lag()), lag(gain=2.6)), np.random.default_rng(0)
    for gap in rng.integers(15, 30, 12):
        result = loop.output[0] + 0.2
        loop.run(1, {"y": 0.8}, measurement={"y": result})
        loop.run(gap, {"y": 0.8}, measurement={"y": result if holds else None})
    assert loop.y[-40:] + 0.2 == pytest.approx(0.8, abs=0.02)
    assert "holding" not in {step.status for step in loop.steps[60:]}


COLUMN = process([[1.0, -0.6], [0.5, -1.0]], [[12, 16], [8, 10]], [[1, 3], [6, 2]])
REFITTED = process(
    [[-1.2, 0.45], [-0.5, 1.2]], [[12, 8], [13, 15]], [[3, 5], [2, 1]], None, ["u1", "u0"], ["y1", "y0"]
)


@pytest.mark.parametrize(
    "model, spec, fields",
    [(REFITTED, {}, {}), (COLUMN, {"speed": 3, "horizon": 30}, {}), (COLUMN, {}, {"speed": 0.3})],
    ids=["model", "controller", "step"],
)
def test_a_swap_during_a_transient_is_bumpless(model, spec, fields):
    reference, before = {"y0": 0.4, "y1": -0.2}, Loop(controller(COLUMN))
    before.run(5, reference)
    swapped = fork(before, controller(model, **spec))
    kept, first = before.run(1, reference), swapped.run(1, reference, **fields)
    assert first.input == pytest.approx(kept.input, abs=0.02 * 2)
    second = swapped.run(1, reference, **fields)
    assert second.input == pytest.approx(before.run(1, reference).input, abs=0.025 * 2)
    assert swapped.run(200, reference, **fields).status == "ok"
    assert swapped.y[-1] == pytest.approx([0.4, -0.2], abs=2e-3)


def test_a_state_passes_between_families():
    loop = Loop(controller(network("gru")))
    loop.run(50, {"y": 0.3})
    swapped = fork(loop, controller(network("lstm", delay=2)))
    swapped.run(10, {"y": 0.3})
    assert swapped.u == pytest.approx(loop.u[-1, 0], abs=2e-3)


def test_speed_trades_error_against_movement_and_margin():
    loops = [Loop(controller(lag(delay={"u": 4}), speed=speed)) for speed in (0.5, 1, 2)]
    for loop in loops:
        loop.run(60, {"y": 0.2})
    errors, travels, margins = np.array(
        [
            (np.abs(loop.y - 0.2).sum(), np.abs(np.diff(loop.u[:, 0])).sum(), loop.controller.design.margin)
            for loop in loops
        ]
    ).T
    assert (np.diff([-errors, travels, -margins]) > 0).all()
    by_step = Loop(loops[1].controller)
    by_step.run(60, {"y": 0.2}, speed=2)
    assert by_step.u == pytest.approx(loops[2].u, abs=1e-3)


@pytest.mark.parametrize("gain, changed", [(2.0, False), (3.4, True)])
def test_a_changed_plant_is_noticed_in_closed_loop(gain, changed):
    loop, rng = Loop(controller(lag()), lag(gain=gain)), np.random.default_rng(0)
    for k in range(450):
        step = loop.run(1, {"y": 0.5 * (-1) ** (k // 40)}, offset=rng.normal(0, 0.01))
    assert step.plant_changed == changed
    assert any("has changed" in note for note in step.notes) == changed


@pytest.mark.parametrize(
    "fields",
    [{"disturbances": {"d": [20, 20, -9999]}}, {"applied": {"u": 52.5, "d": 0}}],
    ids=["ahead", "past"],
)
def test_a_disturbance_is_screened_in_its_forecast_and_as_applied(fields):
    step = fork(settled()).run(1, {"y": 90.5}, **{"disturbances": {"d": 20}} | fields)
    assert (ignored(step), step.input["u"]) == ({"d": "implausible"}, pytest.approx(52.5, abs=1e-3))
