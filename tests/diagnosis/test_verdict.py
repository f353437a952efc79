import numpy as np
import pytest
from scipy.signal import lfilter

from steadyplant.analysis.gains import gains
from steadyplant.identification.diagnosis.inputs import together
from tests.diagnosis.loops import FIRST_ORDER, Loop, coloured, steps, trained

ROWS = 1000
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
    says(trained(log, LEAST_SQUARES), "unfit", "no better than the mean")


def test_a_model_far_behind_the_linear_one_is_not_fit():
    model = trained(
        Loop(noise=0.02, rows=ROWS).open(),
        {"family": "gru", "units": [2]},
        training={"steps": 2},
        split=ONE_FOLD,
    )
    assert model.report.fitness.verdict != "fit"
    assert any("plain linear model" in reason for reason in model.report.fitness.reasons)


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


def test_a_model_slower_than_its_experiment_is_doubtful():
    log = Loop(pole=0.997, noise=1e-4, rows=400, hold=(10, 40)).open()
    says(
        trained(log, FIRST_ORDER, split=ONE_FOLD),
        "doubtful",
        "settles more slowly than the experiment lasted",
    )


@pytest.mark.parametrize("stability", ["delta_iss", "none"])
def test_an_integrator_does_not_look_stable(rng, stability):
    u = steps(rng, ROWS)
    model = trained({"u": u, "y": np.cumsum(u) - u}, FIRST_ORDER, stability=stability, split=ONE_FOLD)
    assert model.report.fitness.verdict != "fit"
    assert any("does not look stable" in reason for reason in model.report.fitness.reasons)


@pytest.mark.parametrize(("time_constants", "stable"), [(0, False), (5, True)])
def test_noise_on_a_finely_sampled_log_hides_no_integrator(rng, time_constants, stable):
    u = np.repeat(rng.normal(size=2500), 20)
    y = lfilter([0, 1], [1, time_constants / len(u) - 1], u - u.mean())
    model = trained({"u": u, "y": y + rng.normal(0, 0.2 * y.std(), len(u))}, LEAST_SQUARES, split=ONE_FOLD)
    assert any("does not look stable" in reason for reason in model.report.fitness.reasons) != stable


@pytest.mark.parametrize("sign", ["none", "positive"])
def test_training_keeps_a_sign_even_against_the_data(rng, sign):
    log = two_inputs(rng, steps(rng, ROWS), steps(rng, ROWS), second_gain=-0.3)
    model = trained(log, FIRST_ORDER, gain_signs={"Y": {"U1": "positive", "u2": sign}}, split=ONE_FOLD)
    checks = model.report.fitness.gain_signs
    assert [(c.input, c.sign, c.holds) for c in checks] == [("u1", "positive", True), ("u2", sign, True)]
    found = gains(model).gains["y"]
    assert found["u1"].gain == pytest.approx(2, rel=0.15)
    assert abs(found["u2"].gain) < 0.04


def test_a_sign_that_does_not_hold_is_reported(rng):
    log = two_inputs(rng, steps(rng, ROWS), steps(rng, ROWS))
    model = trained(log, LEAST_SQUARES, gain_signs={"y": {"u2": "positive"}})
    says(model, "doubtful", "'u2' has a positive gain to 'y', and that does not hold")
    [check] = model.report.fitness.gain_signs
    assert not check.holds
    assert check.gain == pytest.approx((-1, -1), abs=0.15)


def test_validation_does_not_prefer_the_start_that_breaks_an_inequality():
    limit = {"coefficients": {"y": 1}, "at_most": 1, "weight": 1000}
    log, settings = Loop(noise=0.02, rows=ROWS).open(), {"refit": False}
    model = trained(log, FIRST_ORDER, inequalities=[limit], split=ONE_FOLD, training=settings)
    assert log["y"].max() > 1.5
    assert model.report.violations[0].largest < 0.15
