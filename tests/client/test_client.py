import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import steadyplant
from steadyplant.client import JobError, ServiceError
from steadyplant.errors import InputError
from steadyplant.plants import VAN_DER_POL, make_log
from steadyplant.results.exports import Exports
from tests.support.api import ok
from tests.support.live import TANK_SIGNALS, tank_log

pytestmark = pytest.mark.one_set_up

INPUTS, OUTPUTS = TANK_SIGNALS.values()
RUN = tank_log(seed=3).head(120)
ENDLESS = {"architecture": {"family": "gru", "units": [4]}, "training": {"steps": 10**7}}

KINDS = {
    "polars": lambda frame: frame,
    "pandas": lambda frame: pd.DataFrame(frame.to_dict(as_series=False)),
    "lists": lambda frame: frame.to_dict(as_series=False),
    "arrays": lambda frame: {column.name: column.to_numpy() for column in frame},
    "pandas series": lambda frame: dict(pd.DataFrame(frame.to_dict(as_series=False))),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_arrives_unchanged(client, kind):
    log = pl.DataFrame(
        {
            "time": [0, 5, 10, 15],
            "a;b,c": [1.001, None, 1e-9 / 3, 2.5],
            "=cmd()": [1, 2, 3, 5],
            "Δp": [0.1] * 4,
        }
    )
    dataset = client.upload(KINDS[kind](log))
    assert (dataset.rows, dataset.sample_time) == (4, 5)
    assert_frame_equal(client.data(dataset).drop("run"), log, check_dtypes=False, check_exact=True)


STAMPS = [datetime(2026, 3, 29, 0, 59, tzinfo=UTC) + k * timedelta(seconds=30) for k in range(5)]
VALUES = {"y": [1.0, 2.0, 4.0, 3.0, 5.0]}


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"stamp": STAMPS, **VALUES}).with_columns(
            pl.col("stamp").dt.convert_time_zone("Europe/Rome")
        ),
        pl.DataFrame({"time": [stamp - STAMPS[0] for stamp in STAMPS], **VALUES}),
        pd.DataFrame(VALUES, pd.DatetimeIndex(STAMPS).tz_convert("Europe/Rome")),
        pd.DataFrame(VALUES, pd.DatetimeIndex(STAMPS).tz_localize(None)),
        pd.DataFrame(VALUES, pd.to_timedelta(range(0, 150, 30), unit="s")),
        pd.DataFrame({"time": range(0, 150, 30), **VALUES}).set_index("time").convert_dtypes(),
        pd.DataFrame({"time": range(0, 150, 30), **VALUES}, index=[7, 3, 9, 1, 0]),
        {"time": np.arange(5) * np.timedelta64(30, "s"), **VALUES},
        {"time": np.datetime64("2026-01-01T00:00:00") + np.arange(5) * 30, **VALUES},
        dict(pd.DataFrame({"time": pd.DatetimeIndex(STAMPS).tz_convert("Europe/Rome"), **VALUES})),
    ],
)
def test_time_is_kept_in_whatever_form_a_table_has_it(client, table):
    assert client.data(client.upload(table)).drop("run").to_dict(as_series=False) == {
        "time": [0, 30, 60, 90, 120],
        **VALUES,
    }


def test_files_and_tables_are_experiments_of_one_dataset(client, tmp_path):
    RUN.drop("time", "run").write_csv(tmp_path / "monday.csv")
    content = (tmp_path / "monday.csv").read_bytes()
    dataset = client.upload(
        tmp_path / "monday.csv", content, RUN.drop("time", "run"), sample_time=2, name="week"
    )
    assert [run["file"] for run in dataset.runs] == ["monday.csv", "log-2.csv", "log-3.csv"]
    assert (dataset.rows, dataset.sample_time, dataset.name) == (360, 2, "week")
    assert dataset.id in [entry["id"] for entry in client.items("/v1/datasets", limit=7)]
    client.delete(f"/v1/datasets/{dataset.id}")
    with pytest.raises(ServiceError) as refusal:
        client.dataset(dataset.id)
    assert refusal.value.status == 404


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("absent.csv", "Cannot read 'absent.csv'"),
        (np.ones((3, 2)), "no column names"),
        ({"a": [1, 2], "b": [1]}, "'a' has 2, 'b' has 1"),
        ({"a": 1.0}, "single value"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "share the name"),
    ],
)
def test_what_is_no_table_is_refused(client, log, message):
    with pytest.raises(InputError, match=message):
        client.upload(log)


def test_training_shows_a_bar_on_a_terminal_and_gives_a_certified_model(client, dataset, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    model = client.train(dataset["id"], INPUTS, OUTPUTS, architecture={"family": "linear", "order": 2})
    printed = capsys.readouterr()
    assert (printed.out, "%" in printed.err) == ("", True)
    assert (model.family, model.sample_time) == ("linear", 15)
    assert model.scores.training.outputs["h1"].fit > 60
    assert 0 < client.certificate(model).delta_iss.rate < 1


def test_a_refusal_carries_the_problems_detail(client, api, dataset):
    with pytest.raises(ServiceError, match="Did you mean 'qa'") as refusal:
        client.train(dataset["id"], ["qaa"], OUTPUTS)
    body = {"dataset_id": dataset["id"], "inputs": ["qaa"], "outputs": OUTPUTS}
    assert (refusal.value.status, refusal.value.detail) == (
        422,
        api.post("/v1/models", json=body).json()["detail"],
    )


def test_weights_are_imported_from_arrays(client):
    weights = {"A": np.eye(2) / 2, "B": np.ones((2, 1)), "C": np.ones((1, 2))}
    model = client.import_model({"family": "linear", "inputs": ["u"], "outputs": ["y"], "weights": weights})
    assert client.simulate(model, {"u": [1, 0, 0]}).outputs["y"].to_list() == pytest.approx([4, 4, 2])


def test_waiting_can_time_out_and_a_job_can_be_cancelled(client, dataset):
    accepted = client.submit("/v1/models", dataset_id=dataset["id"], **TANK_SIGNALS, **ENDLESS)
    try:
        with pytest.raises(TimeoutError):
            client.wait(accepted, timeout=0.02)
        with pytest.raises(InputError, match="wait"):
            client.model(accepted.id)
    finally:
        client.cancel(accepted)
    with pytest.raises(JobError, match="ancelled"):
        client.wait(accepted)


def test_ctrl_c_cancels_the_training(client, dataset, monkeypatch):
    jobs = []

    def interrupted(job):
        jobs.append(job)
        raise KeyboardInterrupt

    monkeypatch.setattr(client, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        client.train(dataset["id"], INPUTS, OUTPUTS, **ENDLESS)
    assert client.job(jobs[0]).status == "cancelled"


@pytest.mark.parametrize("kind", KINDS)
def test_simulation_gives_what_the_route_does(client, api, model, kind):
    def columns(rows, names):
        return rows.select(names).to_dict(as_series=False)

    past, future = RUN[:20].with_columns(pl.col("h1").shift(2)), RUN[20:]
    history = {"inputs": columns(past, INPUTS), "outputs": columns(past, OUTPUTS)}
    body = {"inputs": columns(future, INPUTS), "history": history}
    expected = ok(api.post(f"/v1/models/{model['id']}/simulate", json=body))
    found = client.simulate(model["id"], KINDS[kind](future), history=KINDS[kind](past))
    assert found.model_dump() == expected


def test_a_simulation_goes_on_from_its_state_and_matches_the_file_offline(client, model, tmp_path):
    inputs = RUN.select(INPUTS)
    first = client.simulate(model["id"], inputs[:50])
    joined = pl.concat([first.outputs, client.simulate(model["id"], inputs[50:], first.state).outputs])
    file = client.download(model["id"], tmp_path / "model.safetensors")
    assert_frame_equal(joined, pl.DataFrame(steadyplant.load(file).simulate(inputs).outputs))
    assert client.certificate(client.import_model(file)) == client.certificate(model["id"])


def test_a_log_is_checked_and_started_from_its_first_rows(client, model, tmp_path):
    RUN.write_csv(tmp_path / "run.csv")
    simulation = client.simulate(model["id"], RUN)
    assert (simulation.start, simulation.outputs.shape) == ("first_rows", (120, 2))
    assert_frame_equal(simulation.outputs, client.simulate(model["id"], tmp_path / "run.csv").outputs)
    with pytest.raises(ServiceError, match="30 s"):
        client.simulate(model["id"], RUN.gather_every(2))


def test_a_prediction_goes_on_from_its_state(client, model):
    at_once = client.predict(model["id"], RUN[:80], RUN[80:])
    first = client.predict(model["id"], RUN[:60])
    later = client.predict(model["id"], RUN[60:80], RUN[80:], state=first.state)
    assert (first.outputs.height, later.outputs.shape) == (0, (40, 2))
    assert_frame_equal(later.outputs, at_once.outputs, abs_tol=2e-3)
    assert (later.low["h1"] < later.outputs["h1"]).all() and (later.outputs["h1"] < later.high["h1"]).all()
    assert later.estimate["h1"] == pytest.approx(RUN["h1"][79], abs=0.01)


def test_gains_are_those_of_a_simulated_step(client, model):
    found = client.gains(model["id"], operating_point={"qa": 1.6, "qb": 2})
    below, above = (
        client.simulate(model["id"], {"qa": [qa], "qb": [2]}).outputs["h2"][0] for qa in (1.59, 1.61)
    )
    assert found.gains["h2"]["qa"].gain == pytest.approx((above - below) / 0.02, rel=0.1)


def test_a_flow_gives_states_at_any_times_and_on_its_grid(client):
    dataset = client.upload(make_log(VAN_DER_POL, runs=12, steps=10))
    architecture = {"family": "flow", "control_period": 0.2, "units": 4, "hidden": [4]}
    model = client.train(dataset, ["u"], ["x1", "x2"], architecture=architecture, training={"steps": 5})
    initial, inputs = {"x1": 1.0, "x2": -0.5}, pl.DataFrame({"period": [0, 1, 2], "u": [0.3, -1, 2]})
    flow = client.flow(model, initial, inputs, np.array([0, 0.2, 0.4]))
    assert flow.outputs.row(0, named=True) == pytest.approx(initial)
    assert_frame_equal(flow.outputs, client.simulate(model, inputs, initial=initial).outputs)


def test_verification(client, model):
    found = client.verify(model["id"], epsilon=0.2, beta=0.01, horizon=20, safe_set={"h1": (-9, np.inf)})
    assert found.safe is True
    assert found.scenarios > 20
    assert 0 < found.bounds["h1"][0] < found.bounds["h1"][1] < 2


def test_a_controller_carries_its_state_and_takes_nan_for_no_measurement(client, api, model):
    controller = client.control(model["id"], horizon=10, input_limits={"qa": np.array([1.5, 2.0])})
    signals = {"applied": {"qa": 1.6, "qb": np.float32(2)}, "reference": {"h1": np.linspace(0.65, 0.7, 5)}}
    first = controller.step({"h1": 0.65, "h2": 0.65}, **signals)
    second = controller.step({"h1": np.nan, "h2": None}, **signals)
    again = client.controller(controller.id)
    again.state = first.state
    assert again.step({}, **signals).input == second.input
    assert 1.5 <= first.input["qa"] <= 2
    assert (second.status, controller.state) == ("no_measurement", second.state)
    client.delete(f"/v1/controllers/{controller.id}")


def test_imports_stay_light():
    code = "import sys, steadyplant; print(*sys.modules); import steadyplant.client; print(*sys.modules)"
    bare, with_client = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert not {"numpy", "pydantic", "polars"} & set(bare.split())
    assert not {"numba", "scipy", "pandas", "fastapi"} & set(with_client.split())


def test_a_model_on_a_service_has_the_methods_of_a_local_one_and_answers_alike(client, model, tmp_path):
    remote = client.model(model["id"])
    local = steadyplant.load(remote.save(tmp_path / "tank.safetensors"))
    only_local = {"of", "notes", "plot", "to_torch", "to_control"}
    assert {
        name
        for name in vars(steadyplant.Model) | vars(Exports)
        if name[0] != "_" and not hasattr(remote, name)
    } <= only_local

    levels, signals = {"qa": 1.6, "qb": 2.0}, ({"h1": 0.65, "h2": 0.66}, {"qa": 1.6, "qb": 2.0}, {"h1": 0.7})
    for ask in (
        lambda model: model.certificate.delta_iss.rate,
        lambda model: model.gains(operating_point=levels).gains["h1"]["qb"].gain,
        lambda model: model.linearize(levels).spectral_radius,
        lambda model: model.simulate(RUN).outputs["h1"][-1],
        lambda model: model.predict(RUN[:100], RUN[100:]).outputs["h1"][-1],
        lambda model: model.evaluate(RUN).fit,
        lambda model: model.evaluate(RUN).change.evidence,
        lambda model: model.compare(model).summary,
        lambda model: model.plan_test(samples=50).inputs["qa"],
        lambda model: model.verify(horizon=20).bounds["h1"],
        lambda model: model.controller().step(*signals).input,
        lambda model: model.controller().trial(steps=5, reference={"h1": 0.7}).trajectories.outputs["h1"],
        lambda model: model.certify({"qa": (1, 2)}).input_range["qa"],
        lambda model: model.to_c(start=levels, name="tank"),
    ):
        assert ask(remote) == pytest.approx(ask(local))


def test_fit_uploads_its_logs_and_a_model_is_trained_further(client):
    quick = {"architecture": {"family": "linear", "order": 2}, "training": {"steps": 2}}
    first = client.fit([RUN, tank_log().head(300)], INPUTS, "h1", test=RUN, **quick)
    assert first.test_dataset_id and len(client.dataset(first.dataset_id).runs) == 2
    assert first.train_further(RUN, training={"steps": 2}).parent_id == first.id
    assert len(repr(first)) < 200
