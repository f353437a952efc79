import numpy as np
import pytest

from steadyplant.analysis.linearization import linearize
from steadyplant.errors import InputError
from tests.control.systems import imported, lag, network


@pytest.mark.parametrize("feedthrough, delay", [(False, 0), (True, 3)])
@pytest.mark.parametrize("family", ["linear", "gru", "lstm", "esn", "nnarx"])
def test_it_follows_the_model_for_small_changes(family, feedthrough, delay):
    model, du = network(family, feedthrough, delay), 1e-6 * np.random.default_rng(0).normal(size=30)
    linear = linearize(model, {"u": 0.4})
    A, B, C, D = map(np.array, (linear.A, linear.B, linear.C, linear.D))
    dx, dy = np.zeros(len(A)), []
    for change in du[:, None]:
        dy.append((C @ dx + D @ change)[0])
        dx = A @ dx + B @ change
    simulated = model.simulate({"u": 0.4 + du}, state=linear.state).outputs["y"]
    assert np.subtract(simulated, linear.outputs["y"]) == pytest.approx(dy, abs=1e-10)


def test_the_gain_is_in_the_plants_units():
    scalers = {"u": {"offset": 50, "scale": 10}, "y": {"offset": 7, "scale": 0.5}}
    linear = linearize(lag(pole=0.9, gain=2, scalers=scalers, delay={"u": 2}), {"u": 70})
    assert linear.outputs == pytest.approx({"y": 9})
    assert linear.steady_gain["y"]["u"] == pytest.approx(0.1)
    assert linear.spectral_radius == pytest.approx(0.9)
    assert not linear.within_data


def test_an_integrator_has_no_equilibrium():
    with pytest.raises(InputError, match="does not come to rest"):
        linearize(imported("linear", {"A": [[1]], "B": [[1]], "C": [[1]]}), {"u": 0.5})
