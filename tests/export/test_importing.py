import numpy as np
import pytest
import torch
from safetensors.torch import save

from steadyplant.errors import InputError
from steadyplant.models.importing import SignalsSpec, from_state_dict
from tests.stability.cells import imported, nnarx

SIGNALS = SignalsSpec(inputs=["a", "b"], outputs=["y"])


def network(cell, **options):
    torch.manual_seed(0)
    return torch.nn.ModuleDict({"rnn": cell(2, 3, **options), "head": torch.nn.Linear(3, 1)}).double()


@pytest.mark.parametrize("cell", [torch.nn.GRU, torch.nn.LSTM])
@pytest.mark.parametrize("options", [{"num_layers": 2}, {"bias": False}])
def test_a_state_dict_runs_as_it_does_in_torch(cell, options):
    net, u = network(cell, **options), np.random.default_rng(0).normal(size=(30, 2))
    model = from_state_dict(save(net.state_dict()), SIGNALS)
    found = model.simulate({"a": u[:, 0], "b": u[:, 1]}, state=[0] * model.simulator.nx).outputs["y"]
    np.testing.assert_allclose(found, net["head"](net["rnn"](torch.tensor(u))[0]).detach()[:, 0], atol=1e-12)
    assert "A.6" not in [condition.name for condition in model.certificate.conditions]


@pytest.mark.parametrize(
    ("cell", "options"),
    [(torch.nn.GRU, {"bidirectional": True}), (torch.nn.LSTM, {"proj_size": 1}), (torch.nn.RNN, {})],
)
def test_another_kind_of_network_is_refused(cell, options):
    with pytest.raises(InputError, match="GRU or LSTM"):
        from_state_dict(save(network(cell, **options).state_dict()), SIGNALS)


def test_nnarx_weights_follow_the_papers_order_of_lags():
    model = nnarx([0.1, 0.3], Uu=[[0.2, -0.4, 0.7]])
    u, y = np.r_[0, 0, 0, np.random.default_rng(0).normal(size=20)], np.zeros(23)
    for k in range(2, 22):
        y[k + 1] = np.tanh(0.1 * y[k - 1] + 0.3 * y[k] + 0.2 * u[k - 2] - 0.4 * u[k - 1] + 0.7 * u[k])
    np.testing.assert_allclose(model.simulate({"u": u}).outputs["y"], y, atol=1e-12)


def test_esn_weights_follow_the_papers_equations():
    model = imported("esn", {"Wx": [[0.3]], "Wu": [[1]], "Wy": [[0.2]], "Wout1": [[0.9]], "Wout2": [[0.5]]})
    u, x, expected = np.r_[0, np.random.default_rng(0).normal(size=20)], 0.0, []
    for before, now in zip(np.r_[0, u], u, strict=False):
        expected.append(0.9 * x + 0.5 * before)
        x = np.tanh(0.3 * x + now + 0.2 * expected[-1])
    np.testing.assert_allclose(model.simulate({"u": u}).outputs["y"], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("weights", "said"),
    [
        ({"A": [[0.5]], "B": [[1]]}, "'C' are missing"),
        ({"B": [[1]], "C": [[1]]}, "'A' is missing"),
        ({"A": [[0.5]], "B": [[1, 2]], "C": [[1]]}, r"'B' must have the shape \(1, 1\)"),
        ({"A": [[0.5]], "B": [[1]], "C": [[1]], "D": [[1]]}, "no weights 'D'"),
        ({"A": [[0.5], [1, 2]], "B": [[1]], "C": [[1]]}, "'A' must be a list"),
        ({"A": [[None]], "B": [[1]], "C": [[1]]}, "'A' has an entry that is not a finite"),
    ],
)
def test_wrong_weights_are_refused_by_name(weights, said):
    with pytest.raises(InputError, match=said):
        imported("linear", weights)
