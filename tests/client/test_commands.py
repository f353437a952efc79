"""`steadyplant fit`, the demo, and `steadyplant.load`."""

import sys
from pathlib import Path

import pytest

import steadyplant
from steadyplant.errors import InputError
from steadyplant.models.file import check
from steadyplant_cli import demo
from steadyplant_cli.main import main
from tests.support.live import tank_log

pytestmark = pytest.mark.one_set_up

SIGNALS = ["--inputs", 'qa, "q, b"', "--outputs", "[red]h1", "--outputs", "h2"]
QUICK = ["--family", "linear", "--spec", '{"architecture": {"order": 2}}']


@pytest.fixture
def fit(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = tank_log().drop("time").rename({"qb": "q, b", "h1": "[red]h1"})
    log.write_csv("tank.csv", separator=";", decimal_comma=True)

    def run(*arguments):
        """The exit code, or the message."""
        monkeypatch.setattr(sys, "argv", ["steadyplant", "fit", "tank.csv", "--url", service.url, *arguments])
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


def test_the_demo_goes_from_a_log_to_a_simulation(client, capsys):
    demo.tour(client, steps=20)
    printed = capsys.readouterr().out
    assert "certified, by" in printed
    assert "h2: FIT" in printed
    assert "Within the certificate: yes" in printed


def test_load_refuses_a_missing_or_altered_file(api, model):
    content = api.get(f"/v1/models/{model['id']}/file").content
    assert steadyplant.load(content).definition.outputs == ["h1", "h2"]
    with pytest.raises(InputError, match="altered"):
        steadyplant.load(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(InputError, match="Cannot read"):
        steadyplant.load("absent.safetensors")
