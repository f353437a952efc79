"""What holds of a training whatever the family: splits, schedules, selection and checkpoints."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from steadyplant.analysis.split import measured_rows
from steadyplant.errors import InputError
from steadyplant.identification import Monitor, evaluate, monitor
from steadyplant.identification.validation import Validation, lead
from steadyplant.models.core import History
from tests.training.logs import linear_frame, log_of, ph_frame, problem_of, same_weights, trained

GRU, LINEAR = {"family": "gru", "units": [4]}, {"family": "linear"}


def test_the_same_seed_gives_the_same_weights_on_any_number_of_threads():
    first = trained(ph_frame(), GRU, steps=60)
    assert same_weights(first, trained(ph_frame(), GRU, steps=60, monitor=Monitor(threads=2)))
    assert not same_weights(first, trained(ph_frame(), GRU, steps=60, training={"seed": 1}))


def test_test_rows_change_nothing_but_their_score():
    frame, split = ph_frame(), {"test": 0.25, "validation": 0.2}
    spoilt = pl.concat([frame[:901], frame[901:].with_columns(pl.col("y") + 0.5, pl.col("u") * 1.1)])
    a, b = (trained(each, GRU, steps=300, split=split) for each in (frame, spoilt))
    assert a.certificate == b.certificate
    assert a.report.scores.test.fit > b.report.scores.test.fit + 10


@pytest.mark.parametrize(
    "split", [{"folds": 3}, {"by": "run", "validation": 0.3, "test": 0.2}, {"test": 0.3}]
)
def test_no_row_is_both_learned_from_and_held_out(split):
    frame = linear_frame([0, 1], [1, -0.5], rows=1000).with_columns(run=pl.col("time") // 100)
    parts = problem_of(frame, split=split).parts

    def values(records):
        return set(np.concatenate([[], *(r.outputs[np.isfinite(r.outputs)] for r in records)]))

    assert not values(parts.records) & values(stretch.scored for stretch in parts.test)
    for fold in parts.folds:
        held_out = values(stretch.scored for stretch in fold.validation)
        assert len(held_out) > 50 and not held_out & values(fold.training)
        assert measured_rows(fold.training) > 400


def test_the_refit_uses_the_validation_rows():
    frame = linear_frame([0, 1], [1, -0.5], noise=0.3)
    before, after = (trained(frame, LINEAR, training={"refit": refit}) for refit in (False, True))
    assert before.report.scores.validation.fit == after.report.scores.validation.fit
    assert after.report.scores.training.fit > before.report.scores.training.fit


@pytest.mark.parametrize("direct", [0.0, 0.3])
def test_the_data_decide_feedthrough(direct):
    model = trained(linear_frame([direct, 1], [1, -0.7]), LINEAR)
    assert model.definition.feedthrough == bool(direct)
    assert model.simulate({"u": [0, 1]}).outputs["y"][1] == pytest.approx(direct, abs=0.03)


@pytest.mark.parametrize("architecture", [LINEAR, GRU], ids=str)
def test_every_family_finds_a_dead_time(architecture):
    frame = linear_frame([0] * 26 + [0.2], [1, -0.8], rows=700, noise=0.1, hold=4)
    model = trained(frame, architecture, steps=200)
    assert 20 <= model.definition.delay["u"] <= 25
    response = np.array(model.simulate({"u": np.r_[0, np.ones(99)]}).outputs["y"])
    assert response[-1] - response[0] == pytest.approx(1, abs=0.2)


def test_auto_trains_no_network_where_a_process_model_leaves_only_noise():
    model = trained(linear_frame([0] * 6 + [0.2], [1, -0.8], noise=0.1, hold=4), {"family": "auto"}, split={})
    assert [(e.architecture.family, e.chosen) for e in model.report.league] == [
        ("process", True),
        ("linear", False),
    ]


def test_auto_goes_nonlinear_where_that_pays():
    model = trained(ph_frame(), {"family": "auto"}, steps=300)
    assert model.definition.architecture.family not in ("process", "linear")
    assert model.certificate.delta_iss.certified and model.report.scores.validation.fit > 85
    league = model.report.league
    assert {e.architecture.family for e in league} == {
        "process",
        "linear",
        "ssm",
        "ren",
        "gru",
        "lstm",
        "nnarx",
        "esn",
    }
    assert sum(entry.chosen for entry in league) == 1 and not all(entry.constrained for entry in league)


@pytest.mark.parametrize(("correlation", "least", "most"), [(0.0, 95, 100), (0.99, 0, 25)])
def test_a_tenth_less_error_is_believed_of_white_errors_and_not_of_drifting_ones(correlation, least, most):
    errors = lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(100, 2, 2000, 1)), axis=2)
    assert least <= sum(lead([Validation([], a)], [Validation([], 1.1 * b)]) > 2 for a, b in errors) <= most


def test_the_split_is_stored_with_the_model():
    report = trained(linear_frame([0, 1], [1, -0.5]), {"family": "process"}, split={"test": 0.25}).report
    assert [(span.start, span.end) for span in report.split.test] == [(451, 599)]
    assert (report.split.validation[0].start, report.split.validation[-1].end) == (28, 450)


@pytest.mark.parametrize(
    "settings",
    [
        {"optimiser": "adam"},
        {"optimiser": "rmsprop", "initial_state": "random", "washout": 40},
        {"initial_state": "zero", "window": 100, "batch": 5},
    ],
    ids=str,
)
def test_each_way_of_training_beats_the_linear_model(settings):
    assert (
        trained(ph_frame(), GRU, steps=500, training=settings, stability="none").report.scores.validation.fit
        > 65
    )


@pytest.mark.parametrize("seed", range(4))
def test_levenberg_marquardt_does_not_saturate_a_network(seed):
    settings = {"optimiser": "levenberg_marquardt", "seed": seed}
    model = trained(ph_frame(), GRU, steps=500, training=settings, stability="none")
    assert model.report.scores.validation.fit > 90
    assert max(np.abs(w).max() for w in model.weights.values()) < 40


def test_outputs_measured_now_and_then_are_learned():
    frame = ph_frame(3000).with_columns(pl.when(pl.int_range(3000) % 7 == 0).then("y").alias("y"))
    assert evaluate(trained(frame, GRU, steps=400), log_of(ph_frame(seed=1))).fit > 70


def test_a_lost_training_goes_on_from_its_checkpoint(monkeypatch):
    monkeypatch.setattr(monitor, "_SAVE_SECONDS", 0.0)
    monkeypatch.setattr(monitor, "_REPORT_SECONDS", 0.0)
    saved, whole, resumed = [], [], []
    first = trained(ph_frame(), GRU, monitor=Monitor(whole.append, saved.append, threads=1))
    second = trained(ph_frame(), GRU, monitor=Monitor(resumed.append, checkpoint=saved[-5], threads=1))
    assert len({p.step for p in resumed}) < len({p.step for p in whole}) / 3
    assert second.report.scores.validation.fit == first.report.scores.validation.fit
    assert [p.fraction for p in whole] == sorted(p.fraction for p in whole) and whole[-1].fraction > 0.9
    assert whole[-1].validation_loss < next(p.validation_loss for p in whole if p.validation_loss)


def test_a_time_limit_ends_a_schedule_that_would_not_end():
    model = trained(ph_frame(), GRU, steps=10_000_000, training={"max_seconds": 1})
    assert model.certificate.delta_iss.certified and 0 < model.report.training["steps"] < 1_000_000


@pytest.mark.parametrize("architecture", [GRU, {"family": "auto"}], ids=str)
def test_a_model_that_was_starved_of_time_says_so_first(architecture, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(monitor.Journal, "elapsed", property(lambda _: 0.1 * next(ticks)))
    fitness = trained(ph_frame(), architecture, training={"max_seconds": 1}).report.fitness
    assert fitness.verdict != "fit" and fitness.reasons[0].startswith("The time limit of 1 s")


@pytest.mark.parametrize("architecture", [GRU, {"family": "ssm"}, {"family": "esn", "units": 20}], ids=str)
def test_training_further_keeps_the_equations_and_names_the_parent(architecture):
    parent = trained(ph_frame(), architecture, steps=30)
    child = trained(ph_frame(seed=2), {"family": "auto"}, steps=200, parent=parent)
    unseen = log_of(ph_frame(seed=1))
    assert child.definition.architecture == parent.definition.architecture
    assert child.report.parent_sha256 == parent.certificate.model_sha256 != child.certificate.model_sha256
    assert child.certificate.delta_iss.certified and evaluate(child, unseen).fit > 60


def test_a_history_of_measurements_finds_a_state_that_inputs_alone_do_not():
    frame = linear_frame([0, 0.02], [1, -0.98], rows=3000, noise=0.001, hold=40)
    model, past, future = trained(frame, LINEAR), frame[1012:1022], frame[1022:1060]
    errors = [
        np.abs(
            model.simulate({"u": future["u"]}, history=history).outputs["y"] - future["y"].to_numpy()
        ).max()
        for history in (
            History(inputs={"u": past["u"].to_list()}, outputs=y) for y in ({}, {"y": past["y"].to_list()})
        )
    ]
    assert errors[1] < 0.02 < 0.1 < errors[0]


def test_an_input_that_copies_another_is_no_obstacle():
    frame = linear_frame([0, 0.3], [1, -0.7], noise=0, hold=5).with_columns(v=2 * pl.col("u"))
    assert trained(frame, LINEAR, inputs=["u", "v"], split={}).report.scores.validation.fit > 99


def test_one_noisy_step_test_gives_the_gain():
    u = np.r_[np.zeros(20), np.ones(180)]
    y = lfilter([0, 0.05], [1, -0.95], u) + np.random.default_rng(0).normal(0, 0.01, 200)
    model = trained(pl.DataFrame({"time": np.arange(200), "u": u, "y": y}), LINEAR, split={})
    response = np.array(model.simulate({"u": 0.5 * u}).outputs["y"])
    np.testing.assert_allclose(response, 0.5 * lfilter([0, 0.05], [1, -0.95], u), atol=0.02)


def test_fit_and_rmse_follow_their_formulas():
    model, frame = trained(ph_frame(), LINEAR), ph_frame(seed=1)
    history = History(inputs={"u": frame["u"][:50].to_list()}, outputs={"y": frame["y"][:50].to_list()})
    y = frame["y"].to_numpy()[50:]
    residual = y - model.simulate({"u": frame["u"][50:]}, history=history).outputs["y"]
    scores = evaluate(model, log_of(frame)).outputs["y"]
    assert scores.rmse == pytest.approx(np.sqrt(np.mean(residual**2)))
    assert scores.fit == pytest.approx(100 * (1 - np.linalg.norm(residual) / np.linalg.norm(y - y.mean())))
    assert scores.autocorrelation[2] == pytest.approx(
        np.corrcoef(residual[3:], residual[:-3])[0, 1], abs=0.02
    )
    lagged = np.corrcoef(residual[5:], frame["u"].to_numpy()[50:-5])[0, 1]
    assert scores.input_correlation["u"][5] == pytest.approx(lagged, abs=0.02)


@pytest.mark.parametrize(
    ("frame", "spec", "said"),
    [
        (ph_frame()[:30], {}, "too little data"),
        (ph_frame().with_columns(u=pl.lit(3.0)), {}, "'u' is constant"),
        (ph_frame(), {"delay": {"v": 3}}, "no input 'v'"),
        (ph_frame(), {"delay": {"u": 1500}}, "dead time"),
        (ph_frame(), {"split": {"by": "run"}}, "split by time"),
        (ph_frame(), {"split": {"folds": 3, "validation": 0.2}}, "Give one"),
        (ph_frame(), {"training": {"window": 20, "washout": 20}}, "washout"),
        (ph_frame(), {"condition": "A.6"}, "Name a family"),
        (ph_frame(), {"architecture": GRU, "condition": "A.4"}, "no condition 'A.4'"),
        (ph_frame(), {"architecture": GRU, "condition": "A.5"}, "ISS only"),
        (ph_frame(), {"architecture": GRU | {"reset": "after"}, "condition": "A.6"}, "unsound"),
        (ph_frame(), {"integrating": ["u"]}, "no output 'u'"),
        (
            ph_frame(),
            {
                "architecture": {"family": "process"},
                "inequalities": [{"coefficients": {"y": 1}, "at_most": 9}],
            },
            "against inequalities",
        ),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_what_cannot_be_trained_is_refused_with_its_cause(frame, spec, said):
    with pytest.raises(InputError, match=said):
        problem_of(frame, **spec)
