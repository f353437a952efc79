"""`steadyplant.fit`: what it takes, what it refuses, and how it stops."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

import steadyplant as sp
from steadyplant.identification.monitor import Journal

pytestmark = pytest.mark.xdist_group("library")

LINEAR = {"architecture": {"family": "linear", "order": 1}, "training": {"steps": 5}}


@pytest.fixture(scope="module")
def lag():
    rng = np.random.default_rng(0)
    u, y = rng.uniform(-1, 1, 20).repeat(15), np.zeros(300)
    for k in range(299):
        y[k + 1] = 0.8 * y[k] + 0.4 * u[k]
    return {"time": 2.0 * np.arange(300), "u": u, "y": y + rng.normal(0, 0.01, 300)}


def test_every_kind_of_table_gives_the_same_model(lag, tmp_path):
    frame = pd.DataFrame(lag).set_index("time")
    frame.to_csv(tmp_path / "lag.csv")
    models = [sp.fit(data, "u", "y", **LINEAR) for data in (lag, frame, tmp_path / "lag.csv", [lag])]
    assert len({model.certificate.model_sha256 for model in models}) == 1
    assert models[0].sample_time == 2
    assert models[0].gains().gains["y"]["u"].gain == pytest.approx(2, rel=0.03)


def test_rows_with_no_time_take_the_sample_time_that_is_given(lag):
    model = sp.fit({"u": lag["u"], "y": lag["y"]}, ["u"], ["y"], sample_time=15, **LINEAR)
    assert (model.sample_time, model.report.data.samples) == (15, 300)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"inputs": ["uu"]}, "Did you mean 'u'"),
        ({"outputs": None}, "outputs is missing"),
        ({"architectur": {}}, "Did you mean architecture"),
        ({"family": "gru"}, 'Did you mean architecture={"family": ...}'),
        ({"max_seconds": 5}, 'Did you mean training={"max_seconds": ...}'),
        ({"training": {"seed": -1}}, "training.seed: Input should be greater"),
        ({"read": {"date_order": "xyz"}}, "date_order: Input should be"),
        ({"data": "absent.csv"}, "Cannot read"),
        ({"data": np.zeros((100, 2))}, "has no column names"),
    ],
)
def test_bad_input_is_refused_with_its_cause(lag, keywords, message):
    with pytest.raises(sp.InputError) as error:
        sp.fit(**{"data": lag, "inputs": ["u"], "outputs": ["y"]} | keywords)
    assert message in str(error.value)


def test_ctrl_c_ends_the_training_and_its_threads(lag, monkeypatch):
    advance, sent = Journal.advance, []

    def press_ctrl_c_in_the_race(journal, *arguments, **keywords):
        if journal.steps > 3 and not sent:
            sent.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)
        advance(journal, *arguments, **keywords)

    monkeypatch.setattr(Journal, "advance", press_ctrl_c_in_the_race)
    before, handler = set(threading.enumerate()), signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        sp.fit(lag, "u", "y", architecture={"family": "gru"}, training={"steps": 10_000_000})
    assert time.monotonic() - sent[0] < 10
    assert set(threading.enumerate()) <= before
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler


def test_fitting_loads_neither_the_service_nor_torch(lag, tmp_path):
    pd.DataFrame(lag).to_csv(tmp_path / "lag.csv", index=False)
    code = f"import sys, steadyplant as sp; sp.fit('lag.csv', 'u', 'y', **{LINEAR}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path).split()
    assert not {"fastapi", "celery", "sqlalchemy", "torch", "plotly", "pandas", "httpx"} & set(loaded)
