"""The Open Inference Protocol, through the client of its working group."""

import pytest
from open_inference.openapi import BadRequestError, InferenceRequest, NotFoundError
from open_inference.openapi.client import OpenInferenceClient

from tests.support.api import ok
from tests.support.live import LAG

pytestmark = pytest.mark.one_set_up


@pytest.fixture(scope="module")
def client(service):
    return OpenInferenceClient(base_url=service.url, httpx_client=service.api)


@pytest.fixture(scope="module")
def lag(api):
    """Its output has the name that the state would have."""
    return api.finish(api.post("/v1/models/import", json=LAG | {"outputs": ["state"]}))


def tensor(name, data, shape=None):
    return {"name": name, "shape": shape or [len(data)], "datatype": "FP64", "data": data}


def infer(client, model, *tensors, **fields):
    reply = client.model_infer(model, request=InferenceRequest(inputs=list(tensors), **fields))
    return reply, {output.name: output.data.__root__ for output in reply.outputs}


def test_the_server_and_a_model_describe_themselves(client, lag):
    client.check_server_liveness()
    client.check_server_readiness()
    client.check_model_readiness(lag)
    assert client.read_server_metadata().name == "steadyplant"
    model = client.read_model_metadata(lag)
    assert [(each.name, each.shape) for each in model.inputs] == [("u", [-1]), ("state_", [1])]
    assert [each.name for each in model.outputs] == ["state", "state_"]
    with pytest.raises(NotFoundError):
        client.check_model_readiness("unknown")


def test_in_pieces_it_gives_what_simulate_does(client, api, lag):
    whole = ok(api.post(f"/v1/models/{lag}/simulate", json={"inputs": {"u": [0, 1, 1, 1]}}))["outputs"]
    reply, first = infer(client, lag, tensor("u", [[0], [1]], [2, 1]), id="run 7")
    assert (reply.id, reply.model_name, reply.parameters["start"]) == ("run 7", lag, "rest")
    _, second = infer(
        client, lag, tensor("u", [1, 1]), tensor("state_", first["state_"]), outputs=[{"name": "state"}]
    )
    assert list(second) == ["state"]
    assert first["state"] + second["state"] == whole["state"] == pytest.approx([0, 0, 0.1, 0.19])


@pytest.mark.parametrize(
    ("tensors", "said"),
    [
        ([tensor("v", [1])], "no input 'v'"),
        ([tensor("u", [1, 2, 3, 4], [2, 2])], "one run at a time"),
        ([tensor("u", [1, 2], [3])], "has 2 values"),
        ([tensor("u", [1]), tensor("u", [2])], "'u'"),
    ],
)
def test_a_refusal_has_the_protocol_s_form(client, lag, tensors, said):
    with pytest.raises(BadRequestError) as refusal:
        infer(client, lag, *tensors)
    assert said in refusal.value.body["error"]
