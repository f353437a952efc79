import numpy as np
import pytest

from steadyplant.analysis.gains import GainsRequest, gains
from steadyplant.errors import InputError
from steadyplant.models.file import dumps, loads
from steadyplant.models.importing import WeightsSpec, from_weights
from tests.diagnosis.loops import FIRST_ORDER, Loop, trained


def linear(A, B, C, **more):
    inputs, outputs = ["a", "b"][: len(B[0])], ["y", "z"][: len(C)]
    weights = {"A": A, "B": B, "C": C}
    return from_weights(WeightsSpec(family="linear", inputs=inputs, outputs=outputs, weights=weights, **more))


def test_gains_dead_times_and_relative_gains_of_a_known_plant():
    B = 0.1 * np.array([[2.0, -1.0], [3.0, 4.0]])
    found = gains(
        linear((0.9 * np.eye(2)).tolist(), B.tolist(), [[1, 0], [0, 1]], delay={"b": 7}, sample_time=2)
    )
    assert [[g.gain for g in row.values()] for row in found.gains.values()] == pytest.approx(10 * B)
    assert found.relative_gain_array["y"] == pytest.approx({"a": 8 / 11, "b": 3 / 11})
    prompt, late = found.gains["y"].values()
    assert (prompt.dead_time, late.dead_time) == (0, 14)
    assert (prompt.settling_time, late.settling_time) == (2 * 29, 2 * 36)
    rows = np.maximum(np.array(found.time) / 2 - 7, 0)
    assert late.response == pytest.approx(-found.step["b"] * (1 - 0.9**rows))
    assert (found.spread_over, late.gain_spread, late.response_low) == (None, None, None)


def test_an_input_with_no_effect_has_no_dead_time_and_a_singular_plant_no_relative_gains():
    found = gains(linear([[0.5]], [[1, 0]], [[1], [2]]))
    assert (found.gains["y"]["b"].gain, found.gains["y"]["b"].dead_time) == (0, None)
    assert found.relative_gain_array is None


def test_the_gain_is_the_slope_at_the_operating_point():
    zero = [[0]]
    layer = dict.fromkeys(["Wz", "Uz", "Wf", "Uf", "Ur"], zero) | {
        "Wr": [[1]],
        "bz": [0],
        "bf": [0],
        "br": [0],
    }
    weights = {"layers": [layer], "C": [[3]], "by": [0]}
    model = from_weights(WeightsSpec(family="gru", inputs=["u"], outputs=["y"], weights=weights))
    for u in (0.0, 0.8, 2.0):
        found = gains(model, GainsRequest(operating_point={"U": u}, step={"u": -0.5}, horizon=60))
        assert found.outputs["y"] == pytest.approx(3 * np.tanh(u))
        assert found.gains["y"]["u"].gain == pytest.approx(3 / np.cosh(u) ** 2)
        assert found.gains["y"]["u"].response[-1] == pytest.approx(3 * (np.tanh(u - 0.5) - np.tanh(u)))
        assert found.within_data == (u < 1)


def test_a_model_that_never_rests_has_no_gain():
    entry = gains(linear([[1.0]], [[1]], [[1]]), GainsRequest(horizon=10)).gains["y"]["a"]
    assert (entry.gain, entry.settling_time) == (None, None)
    with pytest.raises(InputError, match="diverges"):
        gains(linear([[3.0]], [[1]], [[1]]))


def test_a_step_of_nothing_is_refused():
    with pytest.raises(InputError, match="does not move"):
        gains(linear([[0.5]], [[1]], [[1]]), GainsRequest(step={"a": 0}))


def test_the_interval_grows_with_the_noise_and_survives_the_file():
    widths = []
    for noise in (0.02, 0.4):
        found = gains(loads(dumps(trained(Loop(noise=noise, rows=600).open(), FIRST_ORDER))))
        entry = found.gains["y"]["u"]
        assert found.spread_over == "posterior"
        assert entry.gain_spread[0] <= entry.gain <= entry.gain_spread[1]
        assert entry.response_low[-1] < entry.response_high[-1]
        widths.append(np.ptp(entry.gain_spread))
    assert widths[1] > 5 * widths[0]
