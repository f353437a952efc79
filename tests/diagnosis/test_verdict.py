import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from steadyplant.analysis.assurance import Assurance
from steadyplant.analysis.gains import gains
from steadyplant.analysis.uncertainty import Uncertainty
from steadyplant.identification.diagnosis import findings
from steadyplant.identification.diagnosis.inputs import together
from steadyplant.models.report import KStepOutput, KStepScores
from tests.diagnosis.loops import FIRST_ORDER, Loop, coloured, steps, trained

ROWS = 1000
PROCESS = {"family": "process"}
ONE_FOLD = {"validation": 0.3}
LEAST_SQUARES = {"family": "linear", "lags": 2, "refine": False}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def says(model, verdict, words):
    fitness = model.report.fitness
    assert fitness.verdict == verdict, fitness.reasons
    assert any(words in reason for reason in fitness.reasons), fitness.reasons


def two_inputs(rng, u1, u2, second_gain=-1.0):
    y = Loop().response(u1) + Loop(gain=second_gain).response(u2)
    return {"u1": u1, "u2": u2, "y": y + 0.03 * coloured(rng, ROWS, 0.9)}


def test_a_good_model_is_fit_and_is_scored_against_the_baselines():
    model = trained(Loop(noise=0.1, rows=ROWS).open(), FIRST_ORDER)
    says(model, "fit", "FIT")
    fitness, scores = model.report.fitness, model.report.scores.validation
    assert len(fitness.reasons) == 1
    assert max(fitness.baselines.mean, fitness.baselines.persistence) < 5
    assert fitness.baselines.linear == pytest.approx(scores.fit, abs=5)
    fits = [k.fit for k in scores.k_step]
    assert fits[0] > fits[2] > scores.fit > 80
    assert all(k.fit > k.persistence_fit and abs(k.fit - k.linear_fit) < 5 for k in scores.k_step)


def test_an_output_that_no_input_explains_is_unfit(rng):
    log = {"u": steps(rng, ROWS), "y": coloured(rng, ROWS, 0.5)}
    says(trained(log, PROCESS), "unfit", "No input is seen to move 'y'")


@pytest.mark.parametrize("kind", ["ramps", "sines"])
def test_two_ramps_or_two_sines_of_one_period_are_unfit(rng, kind):
    k = np.arange(ROWS)
    u, y = (0.01 * k, 5 - 0.03 * k) if kind == "ramps" else (np.sin(k / 20), 2 * np.sin(k / 20 - 1))
    log = {"u": u + 0.01 * rng.normal(size=ROWS), "y": y + 0.01 * rng.normal(size=ROWS)}
    says(trained(log, PROCESS), "unfit", "nothing but a ramp or one sine")


def test_a_response_lost_in_drift_names_the_input_to_move(rng):
    u1, u2 = steps(rng, ROWS, (5, 20)), np.arange(ROWS) // 400 % 2 - 0.5
    y = (
        0.3 * Loop(pole=0.8).response(u1)
        + 0.4 * Loop(pole=0.95).response(u2)
        + 0.05 * rng.normal(size=ROWS).cumsum()
    )
    says(trained({"u1": u1, "u2": u2, "y": y}, PROCESS), "doubtful", "Least is known of the effect of 'u2'")


def test_gains_that_may_be_singular_are_never_fit_and_the_reason_names_a_move(rng):
    u1, u2 = steps(rng, ROWS), steps(rng, ROWS)
    both = Loop().response(u1 + u2)
    log = {
        "u1": u1,
        "u2": u2,
        "y1": both + 0.05 * rng.normal(size=ROWS),
        "y2": both + 0.05 * rng.normal(size=ROWS),
    }
    model = trained(log, PROCESS)
    says(model, "doubtful", "does not settle the rank")
    assert re.search("'u.' up and 'u.' down", model.report.fitness.reasons[0])
    assert gains(model).smallest_singular_value_spread[0] == 0


def test_a_main_gain_whose_draws_take_both_signs_is_named(rng):
    model = trained(two_inputs(rng, steps(rng, ROWS), steps(rng, ROWS)), PROCESS)
    sections = model.extras["posterior.0.sections"].copy()
    sections[1::4, model.extras["posterior.0.places"][:, 1] == 0, 0] *= -1
    unsure = replace(model, extras=model.extras | {"posterior.0.sections": sections})
    assert not list(findings.of_directions(Assurance(Uncertainty.of(model))))
    [finding] = findings.of_directions(Assurance(Uncertainty.of(unsure)))
    assert finding.verdict == "doubtful" and "sign of the gain from 'u1' to 'y'" in finding.reason


def test_a_plant_that_changes_in_the_test_rows_is_doubtful():
    log = Loop(noise=0.02, rows=ROWS).open()
    log["y"][800:] *= -1
    says(trained(log, PROCESS, split={"test": 0.2}), "doubtful", "The plant may have changed")


def test_a_soft_sensor_behind_persistence_is_unfit():
    output = KStepOutput(rmse=1, fit=60, persistence_fit=70, linear_fit=None)
    scores = [KStepScores(horizon=4, fit=60, persistence_fit=70, linear_fit=None, outputs={"y": output})]
    assert not list(findings.of_prediction(None, scores, []))
    assert [finding.verdict for finding in findings.of_prediction(4, scores, [])] == ["unfit"]


def test_a_model_that_runs_away_is_unfit():
    y = lfilter([0, 0.1], [1, -0.9], u := steps(np.random.default_rng(0), ROWS))
    parent = trained({"u": u, "y": y}, FIRST_ORDER, stability="none", split=ONE_FOLD)
    parent = replace(parent, weights=parent.weights | {"A": np.array([[1.035]])})
    model = trained(
        {"u": u, "y": y},
        FIRST_ORDER,
        parent,
        stability="none",
        plant_changed=True,
        training={"optimiser": "adam", "steps": 1},
        split=ONE_FOLD,
    )
    says(model, "unfit", "diverges")
    says(model, "unfit", "does not come to rest")


def test_a_model_far_behind_the_linear_one_is_not_fit():
    model = trained(
        Loop(noise=0.02, rows=ROWS).open(),
        {"family": "gru", "units": [2]},
        training={"steps": 2},
        split=ONE_FOLD,
    )
    assert model.report.fitness.verdict != "fit"
    assert any("A process model does better" in reason for reason in model.report.fitness.reasons)


def test_inputs_that_move_together_are_named(rng):
    u = steps(rng, ROWS)
    model = trained(two_inputs(rng, u, u + 0.05 * steps(rng, ROWS)), LEAST_SQUARES)
    says(model, "doubtful", "'u1', 'u2' move together")
    assert model.report.fitness.inputs_together == [["u1", "u2"]]


def test_a_sum_of_inputs_is_found_although_no_pair_correlates_closely(rng):
    a, b, c = rng.normal(size=(3, ROWS))
    assert [group.inputs for group in together(np.column_stack([a, c, b, a + b]))] == [[0, 2, 3]]
    assert together(np.column_stack([a, b, c])) == []


@pytest.mark.parametrize("kind", ["blip", "jitter"])
def test_an_input_that_hardly_moves_is_named(rng, kind):
    still = (np.arange(ROWS) // 5 == 60) * 0.1 if kind == "blip" else 1e-3 * rng.normal(size=ROWS)
    model = trained(two_inputs(rng, steps(rng, ROWS), still), LEAST_SQUARES)
    says(model, "doubtful", "hardly moves 'u2'")
    assert model.report.fitness.inputs_still == ["u2"]


def test_white_excitation_is_no_jitter(rng):
    says(trained(two_inputs(rng, *rng.normal(size=(2, ROWS))), LEAST_SQUARES), "fit", "FIT")


def test_a_model_slower_than_its_experiment_is_not_fit():
    log = Loop(pole=0.998, noise=0.01, colour=0, rows=300, hold=(10, 40)).open()
    model = trained(log, PROCESS, integrating=[])
    assert model.report.fitness.verdict != "fit"
    low, high = gains(model).gains["y"]["u"].gain_spread
    assert high > 1.5 * low


def test_a_request_for_delta_iss_gets_no_integrator_and_is_told_of_the_level(rng):
    u = steps(rng, ROWS)
    model = trained({"u": u, "y": np.cumsum(u) - u}, PROCESS, stability="delta_iss")
    assert model.certificate.delta_iss.certified and model.report.fitness.verdict != "fit"
    assert any("ramps like a level" in reason for reason in model.report.fitness.reasons)


@pytest.mark.parametrize(("time_constants", "levels"), [(0, ["y"]), (5, None)])
def test_noise_on_a_finely_sampled_log_hides_no_integrator_and_makes_none(rng, time_constants, levels):
    u = steps(rng, 12_000, (250, 1500))
    y = lfilter([0, 1], [1, time_constants / len(u) - 1], u - u.mean())
    model = trained({"u": u, "y": y + rng.normal(0, 0.2 * y.std(), len(u))}, PROCESS, split=ONE_FOLD)
    assert model.definition.integrating == levels


@pytest.mark.parametrize("family", [FIRST_ORDER, PROCESS], ids=["linear", "process"])
@pytest.mark.parametrize("sign", ["none", "positive"])
def test_training_keeps_a_sign_even_against_the_data(rng, sign, family):
    log = two_inputs(rng, steps(rng, ROWS), steps(rng, ROWS), second_gain=-0.3)
    model = trained(log, family, gain_signs={"Y": {"U1": "positive", "u2": sign}}, split=ONE_FOLD)
    checks = model.report.fitness.gain_signs
    assert [(c.input, c.sign, c.holds) for c in checks] == [("u1", "positive", True), ("u2", sign, True)]
    found = gains(model).gains["y"]
    assert found["u1"].gain == pytest.approx(2, rel=0.15)
    assert abs(found["u2"].gain) < 0.04 or found["u2"].gain_spread[0] <= 0


def test_a_sign_that_does_not_hold_is_reported(rng):
    log = two_inputs(rng, steps(rng, ROWS), steps(rng, ROWS))
    model = trained(log, LEAST_SQUARES, gain_signs={"y": {"u2": "positive"}})
    assert any(
        "'u2' has a positive gain to 'y', and that does not" in r for r in model.report.fitness.reasons
    )
    [check] = model.report.fitness.gain_signs
    assert not check.holds
    assert check.gain == pytest.approx((-1, -1), abs=0.15)


def test_validation_does_not_prefer_the_start_that_breaks_an_inequality():
    limit = {"coefficients": {"y": 1}, "at_most": 1, "weight": 1000}
    log, settings = Loop(noise=0.02, rows=ROWS).open(), {"refit": False}
    model = trained(log, FIRST_ORDER, inequalities=[limit], split=ONE_FOLD, training=settings)
    assert log["y"].max() > 1.5
    assert model.report.violations[0].largest < 0.15
