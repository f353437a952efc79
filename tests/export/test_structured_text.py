import numpy as np
import pytest

from steadyplant.errors import InputError
from steadyplant.export.nameplate import Nameplate
from steadyplant.export.structured_text import to_structured_text
from tests.export.plc import FunctionBlock, run_structured_text
from tests.export.specimens import SPECIMENS, assert_matches, excitation, simulated, specimen


@pytest.mark.parametrize(("family", "variant"), SPECIMENS)
def test_it_follows_simulate(family, variant):
    model = specimen(family, variant)
    inputs = excitation(model, 200)
    expected = simulated(model, inputs, Nameplate.of(model).initial_state)
    assert_matches(np.array(run_structured_text(to_structured_text(model), inputs)), expected)


def test_it_holds_through_a_failed_sensor_flags_the_range_and_restarts():
    model = specimen("gru", "dressed")
    block = FunctionBlock(to_structured_text(model, {"flow": 1.5}, "Tank_2"))
    assert block.name == "FB_Tank_2"
    expected = simulated(model, np.array([[1.5, 1e5], [3, 1e5], [1e9, 1e5]]), None)[:, 1]
    rows = [dict(block(u1_flow=flow)) for flow in (1.5, 3.0, np.nan, np.inf, 1e9)]
    rows.append(block(u1_flow=1.5, restart=True))
    assert [row["y2_cold"] for row in rows] == pytest.approx(expected[[0, 1, 1, 1, 2, 0]], abs=1e-10)
    assert [row["valid"] for row in rows] == [True, True, False, False, True, True]
    assert [row["in_range"] for row in rows] == [True, True, False, False, False, True]


@pytest.mark.parametrize("name", ["a__b", "a_", "a b", "2nd"])
def test_a_name_must_be_an_identifier(name):
    with pytest.raises(InputError, match="underscore"):
        to_structured_text(specimen("linear"), name=name)
