import sys

import control
import numpy as np
import pytest

from steadyplant.errors import InputError
from steadyplant.export.python_control import to_control
from tests.export.specimens import random_model, simulated, specimen


@pytest.mark.parametrize("which", [("gru", "plain"), ("linear", "integrating")])
def test_its_step_response_is_that_of_a_small_step_of_the_model(which):
    model = specimen(*which)
    system = to_control(model, {"flow": 1.5})
    assert (system.input_labels, system.output_labels) == (["flow", "power"], ["level", "cold", "hot"])
    assert (system.dt, system.fitness.verdict) == (0.1, "doubtful")
    held = np.tile([1.5, 1e5], (20, 1))
    assert list(system.operating_point.values()) == pytest.approx(
        [*held[0], *simulated(model, held, None)[0]]
    )
    up, down = (simulated(model, held + np.array([0, step]), model.rest(held[0])) for step in (1, -1))
    response = control.step_response(system[:, "power"], 0.1 * np.arange(20), squeeze=False).outputs[:, 0]
    np.testing.assert_allclose(response.T, (up - down) / 2, rtol=1e-4, atol=1e-13)


def test_tags_with_full_stops_get_names_that_python_control_takes():
    names = {"inputs": ["FIC1.OP", "FIC1_OP"], "outputs": ["TI2.PV"]}
    ranges = dict.fromkeys(names["inputs"], (0, 1))
    system = to_control(random_model("linear", **names, input_range=ranges, sample_time=1, feedthrough=False))
    assert system.input_labels + system.output_labels == ["FIC1_OP", "FIC1_OP_", "TI2_PV"]


def test_without_the_package_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "control", None)
    with pytest.raises(InputError, match=r"steadyplant\[control\]"):
        to_control(specimen("gru"))
