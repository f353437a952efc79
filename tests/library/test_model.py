"""The methods of a model, and how their results show themselves."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import steadyplant as sp
from steadyplant.verification.replay import check

pytestmark = pytest.mark.xdist_group("library")

HOSTILE = "<img src=x onerror=alert(1)>"


def results_of(model, log):
    (qa, qb), (h1, h2) = model.inputs, model.outputs
    controller, applied, reference = model.controller(), {qa: 1.6, qb: 2.0}, {h1: 0.7, h2: 0.7}
    return [
        model,
        model.certificate,
        model.fitness,
        model.scores,
        model.gains(),
        model.linearize(applied),
        model.simulate(log),
        model.predict(log[:100], log[100:120]),
        evaluation := model.evaluate(log),
        evaluation.change,
        model.compare(model),
        model.plan_test(samples=50),
        model.verify(horizon=20, safe_set={h1: (0, 2)}),
        model.verify("robustness", horizon=20, perturbation={qa: 0.1}),
        model.pid(),
        controller,
        controller.step({h1: 0.65, h2: float("nan")}, applied, reference),
        controller.trial(steps=10, reference=reference),
    ]


def test_every_result_is_short_and_keeps_a_hostile_name_as_text(log):
    log = log.rename({"h1": HOSTILE})
    model = sp.fit(log, ["qa", "qb"], [HOSTILE, "h2"], architecture={"family": "linear", "order": 4})
    plotted = 0
    for result in results_of(model, log):
        assert len(repr(result)) < 2500 and str(result) == repr(result)
        assert "<img" not in result._repr_html_()
        if hasattr(result, "to_frame"):
            assert len(result.to_frame())
        if hasattr(result, "plot"):
            figure = json.dumps(json.loads(result.plot().to_json()))
            assert "&lt;img" in figure and "<img" not in figure
            plotted += 1
    assert plotted == 11
    assert "&lt;img" in model._repr_html_()


def test_a_simulation_is_the_same_from_any_kind_of_table_and_in_pieces(fitted, log, tmp_path):
    inputs = log.select("time", "qa", "qb")
    inputs.write_csv(tmp_path / "inputs.csv")
    whole = fitted.simulate(inputs.drop("time").to_dict())
    assert fitted.simulate(inputs) == fitted.simulate(tmp_path / "inputs.csv") == whole
    rest = fitted.simulate(log[300:], state=fitted.simulate(inputs[:300]).state)
    assert rest.outputs["h1"] == pytest.approx(whole.outputs["h1"][300:])
    assert whole.to_frame().select(inputs.columns).equals(inputs)


def test_a_history_is_one_table_or_as_the_service_takes_it(fitted, log):
    past, plan = log[200:260], log[260:300]
    apart = {"inputs": past.select("qa", "qb").to_dict(), "outputs": past.select("h1", "h2").to_dict()}
    run = fitted.simulate(plan, history=past)
    assert run == fitted.simulate(plan, history=apart) and run.start == "history"
    assert np.abs(run.outputs["h1"] - plan["h1"].to_numpy()).max() < 0.1


def test_rows_at_another_sample_time_are_refused_however_the_run_starts(fitted, log):
    slow = log.with_columns(pl.col("time") * 2)
    for start in ({}, {"state": fitted.simulate(log).state}, {"history": log[:50]}):
        with pytest.raises(sp.InputError, match="sample time of 30 s"):
            fitted.simulate(slow, **start)


def test_a_file_keeps_its_verifications_through_loading_and_saving(fitted, tmp_path):
    model = sp.load(fitted.save(tmp_path / "first"))
    model.verify(horizon=20)
    again = sp.load(model.save(tmp_path / "second"))
    again.verify("robustness", horizon=20, perturbation={"qa": 0.1})
    outcome = check(again.save(tmp_path / "third").read_bytes())
    assert outcome.passed and sum("verification" in claim for claim in outcome.claims) == 2
    assert again.certificate == fitted.certificate
    assert not model.certify({"qa": (1, 2)}).verifications


def test_load_refuses_a_missing_or_altered_file(fitted, tmp_path):
    content = fitted.save(tmp_path / "model").read_bytes()
    with pytest.raises(sp.InputError, match="altered"):
        sp.load(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(sp.InputError, match="Cannot read"):
        sp.load("absent.safetensors")


def test_a_mismatch_is_refused_on_rows_that_the_model_or_its_parent_saw(fitted, log):
    child = fitted.train_further(log[:400], training={"steps": 2})
    assert child.report.parent_sha256 == fitted.certificate.model_sha256
    for model in (fitted, child):
        with pytest.raises(sp.InputError, match="trained or selected on"):
            model.verify("mismatch", log[450:], horizon=10, gap=0)


def test_a_controller_carries_its_state_and_keeps_it_through_a_refusal(fitted):
    controller, signals = fitted.controller(), ({"h1": 0.65, "h2": 0.66}, {"qa": 1.6, "qb": 2.0}, {"h1": 0.7})
    first = controller.step(*signals)
    with pytest.raises(sp.InputError, match="Did you mean manual"):
        controller.step(*signals, manul={})
    assert controller.state == first.state
    assert controller.step(*signals).state != first.state
    controller.state = None
    assert controller.step(*signals).input == first.input


def test_a_row_of_a_pandas_frame_gives_values_by_name(fitted):
    levels = {"qa": 1.6, "qb": 2.0}
    assert fitted.gains(operating_point=pd.Series(levels)) == fitted.gains(operating_point=levels)
    with pytest.raises(sp.InputError, match="qa: Input should be a valid number"):
        fitted.to_c(start={"qa": "high"})


def test_certified_pid_loops_go_into_the_file(fitted, tmp_path):
    model = sp.load(fitted.save(tmp_path / "model"))
    found = model.pid([{"output": "h1", "input": "qb"}])
    [stored] = sp.load(model.save(tmp_path / "model")).certificate.pid
    assert found.certified and stored.loops == found.loops
    assert "1 tuning certified" in repr(model.certificate)


def test_the_plots_of_the_gains_draw_each_path_in_its_place(fitted):
    gains = fitted.gains()
    paths = [gains.gains[output][name] for output in fitted.outputs for name in fitted.inputs]
    for what, field in {"steps": "response", "magnitude": "magnitude", "phase": "phase"}.items():
        lines = [trace for trace in gains.plot(what).data if trace.mode == "lines"]
        assert [line.y.tolist() for line in lines] == [getattr(path, field) for path in paths]
    with pytest.raises(sp.InputError, match="same over the whole range"):
        gains.plot("range")
    assert gains.to_frame()["gain_low"].to_list() == [path.gain_spread[0] for path in paths]


def test_the_results_of_a_level_speak_of_its_rate():
    rng = np.random.default_rng(0)
    valve = rng.choice([-1.0, 1.0], 40).repeat(10)
    log = {"valve": valve, "level": 0.1 * np.r_[0, np.cumsum(valve)[:-1]] + rng.normal(0, 0.01, 400)}
    model = sp.fit(log, "valve", "level", sample_time=2, architecture={"family": "process"})
    assert "stable in the rate of change of level" in repr(model)
    assert "Gain bound of level, a sample" in repr(model.certificate)
    assert "+0.05 /s" in repr(model.gains())
    assert "+0.1 /sample" in repr(model.linearize({"valve": 0}))
