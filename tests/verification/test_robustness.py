import numpy as np
import pytest

from steadyplant.errors import InputError
from steadyplant.verification import RobustnessSpec, verify
from tests.verification.models import echo, gru, impulse_response, inside, replayed, resonator


def perturb(model, perturbation, **fields):
    return verify(model, RobustnessSpec(perturbation=perturbation, epsilon=0.05, beta=1e-3, **fields))


@pytest.mark.parametrize(("size", "precision"), [(0.1, "float32"), (1e-7, "float64")])
def test_a_linear_model_deviates_by_its_peak_gain(size, precision):
    result = perturb(resonator(), {"u": size}, horizon=250)
    worst = size * np.abs(impulse_response(resonator(), 1000)).sum()
    assert result.precision == precision
    assert 0.4 * worst < result.bounds["y"][1] < 0.95 * worst
    assert result.found_bounds["y"] == pytest.approx((-worst, worst), rel=1e-3)
    assert result.certified_bounds["y"] == pytest.approx((-worst, worst), rel=1e-3)


def test_the_worst_pair_of_a_network_replays_and_is_admissible():
    model = gru()
    result = perturb(model, {"u": 2, "v": 0.05}, horizon=60)
    assert (result.scenarios, result.free_parameters, result.within_certificate) == (181, 2, True)
    assert inside(result.bounds, result.certified_bounds)
    assert inside(result.found_bounds, result.certified_bounds)
    assert all(max(np.abs(result.found_bounds[name])) > 1.1 * result.bounds[name][1] for name in "yz")
    assert "clipped to the certified" in result.statement
    for case in (result.worst_scenario, result.worst_found):
        assert replayed(model, case) == case.value
        assert model.simulate(**dict(case.perturbed)).within_certificate
        for name, size in result.spec.perturbation.items():
            assert (
                np.abs(np.subtract(case.perturbed.inputs[name], case.simulate.inputs[name])).max()
                <= size + 1e-12
            )


def test_inputs_left_out_are_not_perturbed():
    result = perturb(echo(), {"U": 0.5}, horizon=20)
    assert result.bounds["y"] == pytest.approx((-0.5, 0.5), abs=0.01)
    assert result.bounds["z"] == (0, 0)
    assert result.outside_data == {"u": (-1.5, 1.5)}
    with pytest.raises(InputError, match="zero for every input"):
        perturb(echo(), {"u": 0})


def test_a_model_that_is_only_bounded_has_no_certified_bound():
    result = perturb(gru(recurrence=1.5), {"u": 1}, horizon=20, initial_state="state_set")
    assert result.certified_bounds is None
    assert "certified_bounds" not in result.statement
