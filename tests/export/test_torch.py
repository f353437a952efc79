import copy
import pickle

import numpy as np
import pytest
import torch

from steadyplant.errors import InputError
from steadyplant.export.nameplate import Nameplate
from steadyplant.export.torch import from_torch, to_torch
from steadyplant.families.registry import FAMILIES
from steadyplant.models.file import check, dumps
from tests.export.specimens import SPECIMENS, assert_matches, excitation, simulated, specimen


def start_of(model):
    """None, unless the model has no rest to start from."""
    return None if model.rates.certificate.delta_iss.certified else Nameplate.of(model).initial_state


@pytest.mark.parametrize(("family", "variant"), SPECIMENS)
def test_it_follows_simulate_in_one_piece_or_two(family, variant):
    model = specimen(family, variant)
    module, batch, start = to_torch(model), excitation(model, 80).reshape(2, 40, -1), start_of(model)
    with torch.no_grad():
        first, state = module(batch[:, :2], start)
        second, state = module(batch[:, 2:], state)
    for inputs, outputs, end in zip(batch, torch.cat([first, second], 1).numpy(), state.numpy(), strict=True):
        expected = model.simulate(dict(zip(model.definition.inputs, inputs.T, strict=True)), start)
        np.testing.assert_allclose(outputs.T, list(expected.outputs.values()), rtol=1e-12)
        np.testing.assert_allclose(end, expected.state, atol=1e-9)


@pytest.mark.parametrize(("family", "variant"), SPECIMENS)
def test_its_gradients_are_those_of_finite_differences_through_the_rest_too(family, variant):
    model = specimen(family, variant)
    module, start, rng = to_torch(model), start_of(model), np.random.default_rng(0)
    u = torch.tensor(excitation(model, 30)[None, ::5], requires_grad=True)
    offset, scale = map(torch.tensor, model.definition.scaling(model.definition.outputs))

    def loss():
        return ((module(u, start)[0] - offset) / scale).square().sum()

    for tensors, size in ([u], np.array([1, 1e3])), (list(module.parameters()), 1.0):
        moves = [torch.tensor(size * rng.normal(size=tensor.shape)) for tensor in tensors]
        slopes = torch.autograd.grad(loss(), tensors, materialize_grads=True)
        ends = []
        with torch.no_grad():
            for length in 1e-5, -2e-5:
                torch._foreach_add_(tensors, moves, alpha=length)
                ends.append(loss().item())
        found = sum((slope * move).sum().item() for slope, move in zip(slopes, moves, strict=True))
        assert found == pytest.approx((ends[0] - ends[1]) / 2e-5, rel=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_that_were_trained_further_are_certified_again(family):
    model = specimen(family, "dressed")
    module, inputs, start = to_torch(model), excitation(model, 30), start_of(model)
    assert from_torch(module) is model
    module(inputs[None], start)[0].sum().backward()
    for weight in module.parameters():
        weight.data -= 1e-3 * weight.grad.sign()
    tuned = from_torch(module)
    assert tuned.report.parent_sha256 == model.certificate.model_sha256 != tuned.certificate.model_sha256
    assert tuned.certificate.delta_iss.certified == model.certificate.delta_iss.certified
    assert check(dumps(tuned)).faults == []
    assert_matches(module(inputs[None], start)[0][0].detach().numpy(), simulated(tuned, inputs, start))


def test_weights_that_have_become_unstable_lose_their_certificate():
    module = to_torch(specimen("linear"))
    module.A.data += 2 * torch.eye(3)
    assert not from_torch(module).certificate.iss.certified
    assert specimen("linear").weights["A"].max() < 1


@pytest.mark.parametrize("kind", [torch.nn.GRU, torch.nn.LSTM])
@pytest.mark.parametrize("with_head", [False, True])
def test_a_plain_network_is_certified_in_one_call(kind, with_head):
    torch.manual_seed(0)
    network, head = kind(2, 3, num_layers=2), torch.nn.Linear(3, 1) if with_head else None
    for weight in network.parameters():
        weight.data *= 0.3
    model = from_torch(network, head, inputs=["a", "b"], sample_time=2)
    assert model.certificate.delta_iss.certified
    assert model.definition.outputs == ["y1", "y2", "y3"][: 1 if with_head else 3]
    inputs = excitation(model, 30)
    expected = (head or torch.nn.Identity())(network(torch.tensor(inputs).float())[0]).detach()
    np.testing.assert_allclose(simulated(model, inputs, [0] * model.simulator.nx), expected, atol=1e-6)


def test_it_can_be_copied_and_saved_and_states_its_verdict():
    module = to_torch(specimen("network"))
    inputs = excitation(module.model, 5)[None]
    for other in copy.deepcopy(module), pickle.loads(pickle.dumps(module)):
        assert torch.equal(other(inputs)[0], module(inputs)[0])
    assert module.state_dict().keys() == module.model.weights.keys()
    assert "verdict is DOUBTFUL" in repr(module)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: to_torch(specimen("gru"))(np.ones((5, 2))), r"\(batch, time, 2\), not \(5, 2\)"),
        (lambda: to_torch(specimen("gru"))(np.ones((1, 5, 2)), [0]), r"state must be \(5,\)"),
        (lambda: from_torch(torch.nn.Sequential(torch.nn.GRU(1, 1))), "what its `forward` does"),
        (lambda: from_torch(torch.nn.GRU(1, 1, bidirectional=True)), "unidirectional"),
        (lambda: from_torch(to_torch(specimen("gru")), inputs=["a"]), "Give it alone"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()
