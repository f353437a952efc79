import numpy as np
import pytest

from steadyplant.estimation.observer import Observer
from tests.control.systems import coupled, lag, network

CORRECTED = [
    ("linear", False, 0, 1),
    ("linear", True, 3, 1),
    ("esn", False, 2, 1),
    ("esn", True, 0, 1),
    ("gru", False, 0, 1),
    ("gru", True, 2, 1),
    ("lstm", False, 0, 1),
    ("lstm", True, 0, 1),
    ("gru", False, 0, 2),
]
ALL = [*CORRECTED, ("nnarx", False, 0, 1), ("nnarx", True, 2, 1)]


def any_state(model, rng):
    allowed = model.state_set
    return rng.uniform(np.maximum(allowed.low, -1), np.minimum(allowed.high, 1))


@pytest.mark.parametrize("kind", CORRECTED, ids=str)
def test_the_error_keeps_to_a_certified_rate_that_beats_the_open_loop(kind):
    model, rng = network(*kind), np.random.default_rng(0)
    observer = Observer.of(model)
    claim, open_loop = observer.convergence, model.certificate.delta_iss
    assert claim.kind == "corrected"
    assert (claim.rate, claim.overshoot) < (open_loop.rate, open_loop.overshoot)
    for _ in range(20):
        u = rng.uniform(-1, 1, (60, 1))
        y, x = model.simulator.trajectory(u, any_state(model, rng))
        estimates = observer.state(observer.trajectory(u, y, observer.start(any_state(model, rng))).state)
        error = np.abs(estimates - x).max(axis=1)[1:]
        assert (error <= claim.overshoot * claim.rate ** np.arange(60) * error[0] + 1e-12).all()


@pytest.mark.parametrize("kind", ALL, ids=str)
def test_without_measurements_it_is_the_model(kind):
    model, rng = network(*kind), np.random.default_rng(0)
    observer, u, x = Observer.of(model, bias_gain=0.5), rng.uniform(-1, 1, (30, 1)), any_state(model, rng)
    expected = model.simulator.run(u, x)
    run = observer.run(u, np.full((30, 1), np.nan), observer.start(x))
    assert run.outputs == pytest.approx(expected.outputs, abs=1e-12)
    assert observer.state(run.state) == pytest.approx(expected.state, abs=1e-12)


@pytest.mark.parametrize("kind", ALL, ids=str)
def test_a_constant_error_ends_up_in_the_bias_and_not_in_the_state(kind):
    model, u = network(*kind), np.full((400, 1), 0.3)
    observer, x = Observer.of(model, bias_gain=0.3), model.rest(u[0])
    y = model.simulator.run(u, x).outputs + 0.2
    run = observer.run(u, y, observer.start(x))
    assert run.outputs[-1] == pytest.approx(y[-1])
    assert observer.bias(run.state) == pytest.approx([0.2])
    assert observer.state(run.state) == pytest.approx(x, abs=1e-9)


@pytest.mark.parametrize("every", [2, 3, 10])
@pytest.mark.parametrize("model", [network("nnarx"), network("linear"), network("esn"), coupled()])
def test_sparse_measurements_do_not_make_it_diverge(model, every):
    observer, rng = Observer.of(model), np.random.default_rng(0)
    u = rng.uniform(-1, 1, (600, model.simulator.nu))
    y, x = model.simulator.run(u, any_state(model, rng))
    y[(np.arange(600)[:, None] + np.arange(y.shape[1])) % every > 0] = np.nan
    memory = observer.run(u, y, observer.start(any_state(model, rng))).state
    assert observer.state(memory) == pytest.approx(x, abs=1e-6)


def test_the_state_of_an_nnarx_is_exact_once_its_lags_are_logged():
    model, rng = network("nnarx"), np.random.default_rng(0)
    observer, u = Observer.of(model), rng.uniform(-1, 1, (3, 1))
    y, x = model.simulator.run(u, any_state(model, rng))
    assert observer.convergence.kind == "past_outputs"
    assert observer.state(observer.run(u, y, observer.start(0 * x)).state) == pytest.approx(x)


def test_a_wild_measurement_leaves_a_gated_state_finite_and_is_forgotten():
    model, u = network("lstm"), np.zeros((200, 1))
    observer, x = Observer.of(model), model.rest(u[0])
    y = model.simulator.run(u, x).outputs
    y[0] = 1e12
    assert observer.state(observer.run(u, y, observer.start(x)).state) == pytest.approx(x, abs=1e-9)


def test_an_uncertified_model_runs_open_loop_and_claims_no_rate():
    claim = Observer.of(lag(pole=1.01)).convergence
    assert (claim.kind, claim.rate) == ("open_loop", None)
