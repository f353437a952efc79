from dataclasses import replace

import numpy as np
import pytest

from steadyplant.analysis.gains import gains
from steadyplant.base.record import Record
from steadyplant.identification.feedback import find_loops
from steadyplant.identification.groundwork import lay
from steadyplant.plants import PH, QUADRUPLE_TANK, make_log
from tests.diagnosis.loops import FIRST_ORDER, Loop, coloured, posed, steps, trained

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


def test_the_same_log_read_as_open_loop_gives_a_wrong_gain():
    model = trained(Loop(noise=0.6).closed(), FIRST_ORDER, feedback=False, split={"validation": 0.3})
    assert model.report.fitness.feedback is None
    assert gains(model).gains["y"]["u"].gain < 1.5


def test_without_excitation_the_controller_is_not_learned_and_the_model_is_unfit():
    log, spec = Loop(set_point=0, rows=1000).closed(), {"split": {"validation": 0.3}}
    assert trained(log, FIRST_ORDER, feedback=False, **spec).report.scores.validation.fit > 99
    model = trained(log, FIRST_ORDER, **spec)
    assert not model.definition.feedthrough
    assert model.report.fitness.verdict == "unfit"
    assert "too little independent excitation" in model.report.fitness.reasons[0]


def test_the_dead_time_and_the_baseline_are_not_fooled():
    groundwork = lay(posed(LOOPS["dead time"].closed(), "auto", split={"validation": 0.3}), threads=1)
    assert groundwork.delay["u"] in (4, 5)
    w, scalers = groundwork.baseline.best[0].weights, groundwork.template.scalers
    gain = w["C"] @ np.linalg.solve(np.eye(len(w["A"])) - w["A"], w["B"])
    assert gain.item() * scalers["y"].scale / scalers["u"].scale == pytest.approx(2, rel=0.2)


def test_a_family_that_cannot_be_trained_on_prediction_errors_does_not_pass_with_a_biased_gain():
    model = trained(Loop(noise=0.6).closed(), {"family": "esn", "units": 20}, split={"validation": 0.3})
    right = gains(model).gains["y"]["u"].gain == pytest.approx(2, rel=0.2)
    assert right or model.report.fitness.verdict != "fit"
