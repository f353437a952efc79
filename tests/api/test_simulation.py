import io
import json

import numpy as np
import polars as pl
import pytest

from tests.support.api import ok, refused
from tests.support.live import LAG, tank_log

pytestmark = pytest.mark.one_set_up


@pytest.fixture(scope="module")
def run():
    return tank_log(seed=7).filter(run=1).drop("run")


@pytest.fixture(scope="module")
def simulate(api, model):
    return lambda **request: api.post(f"/v1/models/{model['id']}/simulate", **request)


def inputs(rows):
    return rows.select("qa", "qb").to_dict(as_series=False)


def test_in_pieces_equals_at_once(simulate, run):
    whole = ok(simulate(json={"inputs": inputs(run)}))
    state, pieces = None, []
    for rows in (run[:1], run[1:2], run[2:]):
        reply = ok(simulate(json={"inputs": inputs(rows), "state": state}))
        state, pieces = reply["state"], pieces + reply["outputs"]["h1"]
    assert (whole["start"], reply["start"]) == ("rest", "state")
    assert (pieces, state) == (whole["outputs"]["h1"], whole["state"])
    assert whole["within_certificate"]


def test_history_starts_it_where_the_plant_is(simulate, run):
    past, future = run[200:250], run[250:270]
    history = {"inputs": inputs(past), "outputs": past.select("h1", "h2").to_dict(as_series=False)}
    informed, blind = (ok(simulate(json={"inputs": inputs(future), "history": h})) for h in (history, None))
    errors = [np.abs(future["h1"].to_numpy() - reply["outputs"]["h1"]).mean() for reply in (informed, blind)]
    assert informed["start"] == "history"
    assert errors[0] < errors[1]


def test_inputs_in_the_wrong_unit_are_flagged(simulate, run):
    reply = ok(simulate(json={"inputs": inputs(run * 1000)}))
    assert not reply["within_data"]
    assert not reply["within_certificate"]


def test_csv_gives_the_numbers_that_json_gives(simulate, run):
    expected = ok(simulate(json={"inputs": inputs(run)}))["outputs"]
    csv = run.drop("h1", "h2").write_csv()
    for reply in (
        simulate(content=csv, headers={"Content-Type": "text/csv"}),
        simulate(files={"file": ("run.csv", csv.replace(",", ";"))}, data={"separator": "semicolon"}),
        simulate(json={"inputs": inputs(run)}, headers={"Accept": "text/csv"}),
    ):
        assert reply.headers["content-type"].startswith("text/csv"), reply.text
        table = pl.read_csv(io.BytesIO(reply.content))
        assert table.select("h1", "h2").to_dict(as_series=False) == expected
        assert table["time"].to_list() == run["time"].to_list()
        assert table["within_certificate"].min() == 1


def test_a_csv_with_outputs_starts_from_its_first_rows(simulate, run):
    reply = ok(simulate(content=run[200:].write_csv(), headers={"Accept": "application/json"}))
    assert (reply["start"], len(reply["outputs"]["h1"])) == ("first_rows", len(run) - 200)


def test_a_csv_at_another_sample_time_is_not_run(simulate, run):
    assert "sample time" in refused(simulate(content=run.gather_every(2).write_csv()))


def test_json_is_recognised_without_its_header(simulate, run):
    assert ok(simulate(content=json.dumps({"inputs": inputs(run)})))["start"] == "rest"


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ('{"inputs": {"qa": [1, NaN], "qb": [1, 1]}}', "inputs.qa.1"),
        ('{"inputs": {"qa": [1], "qb": [1]}, "state": [Infinity]}', "finite"),
        ('{"inputs": {"qa": [1], "qb": [1]}, "state": [0]}', "state"),
        ('{"inputs": {"qa": [1]}}', "qb"),
        ('{"inputs": {"qa": [1], "qb": [1]}, "stat": []}', "not a known field"),
        ('{"inputs": ', "not JSON"),
    ],
    ids=range(6),
)
def test_a_bad_request_is_explained(simulate, body, said):
    assert said in refused(simulate(content=body, headers={"Content-Type": "application/json"}))


def test_too_many_rows_are_refused_with_the_way_round(simulate):
    assert "in pieces" in refused(simulate(json={"inputs": {"qa": [1] * 2_000_001, "qb": [1]}}))


@pytest.mark.one_set_up
def test_an_output_keeps_its_column_whatever_its_name(api):
    outputs = ["within_data", "time", "time_", "Within_Certificate"]
    weights = LAG["weights"] | {"C": [[2], [3], [4], [5]]}
    id = api.finish(api.post("/v1/models/import", json=LAG | {"outputs": outputs, "weights": weights}))
    reply = api.post(
        f"/v1/models/{id}/simulate", json={"inputs": {"u": [1, 1]}}, headers={"Accept": "text/csv"}
    )
    table = pl.read_csv(reply.content)
    assert table.columns == ["time__", *outputs, "within_certificate_", "within_data_"]
    assert table.row(1)[:5] == pytest.approx((1, 2, 3, 4, 5))


@pytest.mark.one_set_up
@pytest.mark.parametrize("route", ["simulate", "predict"])
def test_a_million_nulls_are_one_fault(api, model, route):
    nulls = {"qa": [None] * 1_000_000}
    reply = api.post(f"/v1/models/{model['id']}/{route}", json={"inputs": nulls})
    assert "inputs.qa.0: Input should be a valid number" in refused(reply)
    assert "more faults" not in refused(reply)
