"""`steadyplant fit`."""

import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import steadyplant
from steadyplant.models.file import check
from steadyplant_cli.main import main
from tests.support.live import tank_log

SIGNALS = ["--inputs", 'qa, "q, b"', "--outputs", "[red]h1", "--outputs", "h2"]
QUICK = ["--family", "linear", "--spec", '{"architecture": {"order": 2}}']


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.delenv("STEADYPLANT_URL", raising=False)
    monkeypatch.chdir(tmp_path)
    log = tank_log().drop("time").rename({"qb": "q, b", "h1": "[red]h1"})
    log.write_csv("tank.csv", separator=";", decimal_comma=True)

    def run(*arguments):
        """The exit code, or the message."""
        monkeypatch.setattr(sys, "argv", ["steadyplant", "fit", "tank.csv", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code

    return run


def test_fit_writes_a_certified_model_and_its_report_and_overwrites_nothing(fit, capsys):
    Path("tank.html").write_text("mine")
    assert fit(*SIGNALS, *QUICK, "--sample-time", "15", "--read", "run_column=run") == 0
    printed = capsys.readouterr().out
    assert "Wrote tank-2.safetensors and tank-2.html" in printed
    assert "Gain bound of [red]h1" in printed
    assert Path("tank.html").read_text() == "mine"
    assert check(Path("tank-2.safetensors").read_bytes()).passed
    model = steadyplant.load("tank-2.safetensors")
    assert (model.definition.inputs, model.definition.sample_time) == (["qa", "q, b"], 15)
    assert model.definition.architecture.order == 2
    assert model.certificate.model_sha256[:12] in Path("tank-2.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--inputs", "qaa"], "Did you mean 'qa'"),
        (["--out", "tank.csv"], "would overwrite"),
        (["--out", "model.html"], "would overwrite"),
        (["--out", "absent/model.safetensors"], "Make its folder"),
        (["--spec", "{seed: 1}"], "not a spec in JSON"),
        (["--spec", "[]"], "not a spec in JSON"),
        (["--spec", '{"inputs": ["qa"]}'], "Leave it out"),
        (["--read", "dmy"], "has no value"),
        (["--read", "date_ordr=dmy"], "date_ordr is not a known field"),
    ],
)
def test_fit_refuses_before_it_trains(fit, arguments, message):
    assert message in fit(*SIGNALS, *arguments)
    assert [path.name for path in Path().iterdir()] == ["tank.csv"]


def test_an_unfit_model_is_written_but_fails_the_command_and_its_verdict_comes_first(fit, capsys):
    rng = np.random.default_rng(0)
    pl.DataFrame({"u": rng.normal(size=60).repeat(10), "y": rng.normal(size=600)}).write_csv("tank.csv")
    assert "UNFIT" in fit("--inputs", "u", "--outputs", "y", *QUICK)
    assert re.search(r"Model of y from u\n +Fitness for use +unfit", capsys.readouterr().out)
    assert steadyplant.load("tank.safetensors").fitness.verdict == "unfit"


@pytest.mark.one_set_up
def test_fit_on_a_service_leaves_the_model_there_too(fit, client):
    assert fit(*SIGNALS, *QUICK, "--read", "missing_values=-1", "--url", client.url) == 0
    stored = client.model(next(m for m in client.items("/v1/models") if m["inputs"] == ["qa", "q, b"])["id"])
    assert steadyplant.load("tank.safetensors").certificate.model_sha256 == stored.certificate.model_sha256
    assert Path("tank.html").exists()
