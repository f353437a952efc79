"""The README's and the tutorial's commands, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.one_set_up
def test_the_readme_goes_from_a_log_to_a_checked_model(service, tmp_path):
    if not (shutil.which("curl") and shutil.which("jq")) and not os.environ.get("CI"):
        pytest.skip("curl and jq are not both installed")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    environment = os.environ | {"API": f"{service.url}/v1"}
    script = ["bash", "-e", "-c", blocks("README.md", "sh")[1]]
    run = subprocess.run(script, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=200)
    assert run.returncode == 0, run.stdout + run.stderr
    assert '"certified": true' in run.stdout
    assert (tmp_path / "simulated.csv").read_text().startswith("time,h1,h2")


@pytest.mark.one_set_up("scaled")
def test_the_tutorial_ends_with_the_levels_on_their_reference(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEADYPLANT_URL", service.url)
    names = {}
    exec("\n".join(blocks("docs/tutorial.md", "python")), names)
    assert names["proof"].certified and names["error"] < 0.1
    assert [names["h1"], names["h2"]] == pytest.approx([0.8, 0.78], abs=0.01)
    assert {file.name for file in tmp_path.iterdir()} == {"tank.safetensors", "tank.html", "tank.c"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#\s]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
