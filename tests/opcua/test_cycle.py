import asyncio
import re

import pytest

import steadyplant as sp
from steadyplant.opcua.simulator import GAINS
from steadyplant_cli.cycle import FOULING, show_cycle


def test_the_cycle_finds_the_fouling_and_controls_better_after_the_update(tmp_path, capsys):
    asyncio.run(show_cycle(tmp_path / "cycle"))
    _, _, _, clean, fouled, _, swapped = re.split(r"\n\d\. ", capsys.readouterr().out)
    assert "alarm" in fouled and "has changed" in fouled and "has changed" not in clean + swapped
    before, after = (float(re.search(r"is ([\d.]+) K", stage)[1]) for stage in (fouled, swapped))
    assert after < before

    updated = sp.load(tmp_path / "cycle" / "updated.safetensors")
    low, high = (updated.simulate({"steam": [u], "feed": [40]}).outputs["temperature"][0] for u in (50, 60))
    assert (high - low) / 10 == pytest.approx((1 - FOULING) * GAINS[0, 0], rel=0.1)
