from dataclasses import replace

import numpy as np
import pytest

from steadyplant.analysis.gains import gains
from steadyplant.base.record import Record
from steadyplant.identification.feedback import find_loops
from steadyplant.plants import PH, QUADRUPLE_TANK, make_log
from tests.diagnosis.loops import FIRST_ORDER, Loop, coloured, steps, trained

LOOPS = {
    "pi": Loop(),
    "acts a row later": Loop(lag=1),
    "acts six rows later": Loop(lag=6, kp=0.3, ki=0.03),
    "proportional": Loop(kp=1.5, ki=0),
    "negative gain": Loop(gain=-2, kp=-0.6, ki=-0.08),
    "dead time": Loop(dead_time=5, kp=0.3, ki=0.04),
    "sensor noise": Loop(white=0.1),
    "short": Loop(rows=400),
}
each_loop = pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)


def loops_in(inputs, outputs):
    u, y = (np.column_stack(signals) for signals in (inputs, outputs))
    u, y = ((table - np.nanmean(table, axis=0)) / np.nanstd(table, axis=0) for table in (u, y))
    return find_loops([Record(np.arange(len(u)), u, y)])


@each_loop
def test_a_loop_with_set_point_changes_is_found_and_excited(loop):
    log = loop.closed()
    found = loops_in([log["u"]], [log["y"]])
    assert found.closed[0] and not found.blind[0]


@each_loop
def test_a_loop_without_them_is_blind(loop):
    log = replace(loop, set_point=0).closed()
    assert loops_in([log["u"]], [log["y"].round(4)]).blind[0]


def test_only_the_inputs_in_a_loop_are_named_each_with_its_own_excitation():
    moved, held, free = Loop().closed(1), Loop(set_point=0).closed(2), Loop().open(3)
    found = loops_in(*([log[name] for log in (moved, held, free)] for name in "uy"))
    assert found.closed.tolist() == [True, True, False]
    assert found.blind.tolist() == [False, True, False]


@pytest.mark.parametrize("noise", [0, 0.02, 0.3])
@pytest.mark.parametrize("feedthrough", [0, 0.7])
def test_open_loops_raise_no_alarm(noise, feedthrough):
    rng, time = np.random.default_rng(0), np.arange(1500)
    signals = steps(rng, 1500), rng.normal(size=1500), coloured(rng, 1500, 0.95), np.sin(time / 9)
    for u in (*signals, np.sign(np.sin(time / 8 + 0.1))):
        y = Loop().response(u) + feedthrough * u + noise * coloured(rng, 1500, 0.9)
        assert not loops_in([u], [y]).closed[0]


@pytest.mark.parametrize("plant", [PH, QUADRUPLE_TANK])
def test_nonlinear_plants_in_open_loop_raise_no_alarm(plant):
    log = make_log(plant, steps=1000, noise=0.005)
    assert not loops_in(
        *([log[n].to_numpy() for n in names] for names in (plant.inputs, plant.outputs))
    ).closed.any()


def test_laboratory_samples_raise_no_alarm():
    log = Loop().open()
    assert not loops_in([log["u"]], [np.where(np.arange(3000) % 20, np.nan, log["y"])]).closed[0]


@pytest.mark.parametrize("family", [FIRST_ORDER, {"family": "gru", "units": [6]}], ids=["linear", "gru"])
def test_the_gain_under_feedback_is_within_a_fifth_of_the_truth(family):
    model = trained(
        Loop().closed(), family, training={"steps": 300}, split={"validation": 0.3}, feedthrough=True
    )
    assert gains(model).gains["y"]["u"].gain == pytest.approx(2, rel=0.2)
    assert not model.definition.feedthrough
    fitness = model.report.fitness
    assert (fitness.verdict, fitness.feedback.inputs) == ("fit", ["u"])
    assert "although the spec asked" in fitness.reasons[0]


def test_without_excitation_the_controller_is_not_learned_and_the_model_is_unfit():
    log, spec = Loop(set_point=0, rows=1000).closed(), {"split": {"validation": 0.3}}
    assert trained(log, FIRST_ORDER, feedback=False, **spec).report.scores.validation.fit > 99
    model = trained(log, FIRST_ORDER, **spec)
    assert not model.definition.feedthrough
    assert model.report.fitness.verdict == "unfit"
    assert "too little independent excitation" in model.report.fitness.reasons[0]


def test_the_dead_time_is_not_fooled():
    path = gains(trained(LOOPS["dead time"].closed(), "auto")).gains["y"]["u"]
    assert path.dead_time == pytest.approx(LOOPS["dead time"].dead_time, abs=0.5)
    assert path.gain == pytest.approx(2, rel=0.1)


def test_a_family_that_is_fitted_by_least_squares_is_not_biased_either():
    model = trained(Loop(noise=0.6).closed(), {"family": "esn", "units": 20}, split={"validation": 0.3})
    assert gains(model).gains["y"]["u"].gain == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize(("controller", "size"), [("on-off", 0.3), ("slow", 0.6)])
def test_on_off_and_slow_controllers_are_found(controller, size):
    rng, rows = np.random.default_rng(0), 3000
    reference, noise = 1.2 * steps(rng, rows, (100, 300)), size * coloured(rng, rows, 0.98)
    u, y, x = np.ones(rows), np.zeros(rows), 0.0
    for k in range(rows):
        y[k] = x + noise[k]
        if controller == "on-off":
            u[k] = np.sign(reference[k] - y[k]) if abs(reference[k] - y[k]) > 0.3 else u[k - 1]
        else:
            u[k] = u[k - 1] + (k % 30 == 0) * 0.3 * (reference[k] - y[max(k - 15, 0)])
        x += 0.1 * (2 * u[k] - x)
    model = trained({"u": u, "y": y}, "process")
    assert model.report.fitness.feedback.inputs == ["u"]
    low, high = gains(model).gains["y"]["u"].gain_spread
    assert 1 < low < 2 < high < 3.5
