"""The examples of the manual, the docstrings and the notebook, run as they are written.

Each page runs in a folder of its own that holds the README's logs and model file. Its `python` blocks share
one namespace. Of its `sh` blocks, those run that call `steadyplant plant`, `fit` or `check`, or `curl` on
`$API`; there `$DATASET` and `$MODEL` are that log and model. A block under `<!-- not run -->` is left out.

Networks train for STEPS steps only, and equal trainings are done once. Set MANUAL_MODELS to a folder to keep
them between runs while you write.
"""

import doctest
import hashlib
import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest

import steadyplant as sp
from docs import make_reference
from steadyplant.client import Client
from steadyplant.identification.origin import Origin
from steadyplant.models.file import dumps, loads
from steadyplant_cli.commands import demo
from steadyplant_cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"^steadyplant (?:plant|fit|check) .*", re.MULTILINE)
ON_SERVICE = re.compile(r"\$API|steadyplant\.client")
STEPS = 600

pytestmark = pytest.mark.xdist_group("manual")


def blocks(page):
    """The language and the code of each block that is to run, with empty lines to keep its line numbers."""
    text = page.read_text("utf-8")
    found = re.finditer(r"(?<!<!-- not run -->\n)^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [
        (block[1], "\n" * text.count("\n", 0, block.start(2)) + block[2])
        for block in found
        if block[1] == "python" or "$API" in block[2] or COMMAND.search(block[2])
    ]


def run_commands(code):
    for line in COMMAND.findall(code.replace("\\\n", " ")):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as exit:
            patch.setattr(sys, "argv", shlex.split(line, comments=True))
            main()
        assert exit.value.code == 0, line


def run_curl(code):
    if not (shutil.which("curl") and shutil.which("jq")) and not os.environ.get("CI"):
        pytest.skip("curl and jq are not both installed")
    script = f'curl() {{ command curl --fail "$@"; }}\n{code}'
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = ["bash", "-e", "-o", "pipefail", "-c", script]
    run = subprocess.run(shell, env=os.environ | {"PATH": path}, capture_output=True, text=True, timeout=200)
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr


@pytest.fixture(scope="module")
def first_steps(tmp_path_factory):
    """The folder that the README's first example leaves."""
    folder, train = tmp_path_factory.mktemp("manual"), Origin.train
    kept = Path(os.environ.get("MANUAL_MODELS") or tmp_path_factory.mktemp("models"))

    def train_once(origin, progress):
        problem = origin.problem
        parent = problem.parent and problem.parent.certificate.model_sha256
        key = f"{problem.spec.model_dump_json()} {problem.data_sha256} {problem.template.units} {parent}"
        file = kept / hashlib.sha256(key.encode()).hexdigest()
        if not file.exists():
            settings = problem.spec.training.model_copy(
                update={"steps": problem.spec.training.steps or STEPS}
            )
            briefly = replace(problem, spec=problem.spec.model_copy(update={"training": settings}))
            file.write_bytes(dumps(train(replace(origin, problem=briefly), progress)))
        return loads(file.read_bytes())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Origin, "train", train_once)
        patch.delenv("STEADYPLANT_URL", raising=False)
        with chdir(folder):
            run_commands(blocks(PAGES[0])[0][1])
            sp.fit("tank.csv", inputs=["qa", "qb"], outputs=["h1", "h2"]).save("tank.safetensors")
        yield folder


@pytest.fixture
def folder(first_steps, tmp_path):
    with chdir(shutil.copytree(first_steps, tmp_path / "work")):
        yield


@pytest.fixture(scope="module")
def on_service(services, first_steps):
    url = services("embedded").url
    with Client(url) as client:
        dataset = client.upload(first_steps / "tank.csv")
        model = client.import_model(first_steps / "tank.safetensors")
    return {"STEADYPLANT_URL": url, "API": f"{url}/v1", "DATASET": dataset.id, "MODEL": model.id}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_the_examples_of_a_page_run(page, folder, request, monkeypatch):
    names = {"__name__": "__main__"}
    for language, code in blocks(page):
        if ON_SERVICE.search(code):
            for name, value in request.getfixturevalue("on_service").items():
                monkeypatch.setenv(name, value)
        if language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            (run_curl if "$API" in code else run_commands)(code)
    if page.stem == "tutorial":
        assert [names["h1"], names["h2"]] == pytest.approx([0.8, 0.78], abs=0.01)


def test_the_examples_of_the_docstrings_give_what_they_show(folder):
    things = list(make_reference.public().values())
    things += [
        member for kind in filter(inspect.isclass, things) for member in make_reference.members(kind).values()
    ]
    runner, names = doctest.DocTestRunner(), {"sp": sp, "model": sp.load("tank.safetensors")}
    for thing in things:
        runner.run(doctest.DocTestParser().get_doctest(inspect.getdoc(thing), names, thing.__name__, None, 0))
    assert runner.tries > 10 and not runner.failures


def test_the_notebook_runs(folder):
    cells, names = json.loads((ROOT / "examples" / "tank.ipynb").read_text("utf-8"))["cells"], {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["again"].certificate.model_sha256 == names["model"].certificate.model_sha256


def test_the_demo_ends_with_the_levels_on_their_set_points(folder, capsys):
    demo.command()
    printed = capsys.readouterr().out
    ends = re.findall(r"ends at ([\d.]+) m, for a set point of ([\d.]+) m", printed)
    assert "certified, by" in printed and len(ends) == 2
    assert all(abs(float(level) - float(wanted)) < 0.01 for level, wanted in ends)


def test_the_reference_is_current():
    assert make_reference.PAGE.read_text("utf-8") == make_reference.page(), (
        "Run python docs/make_reference.py"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#\s]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
