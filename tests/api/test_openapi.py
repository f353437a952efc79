"""What generated clients and readers of /docs rely on."""

import re

import pytest
from jsonschema import validate

from tests.support.api import ok

pytestmark = pytest.mark.one_set_up

# Clients are generated from these. Add to them, but change none.
OPERATIONS = {
    "upload_dataset": "post /v1/datasets",
    "get_dataset_data": "get /v1/datasets/{dataset_id}/data",
    "get_job": "get /v1/jobs/{job_id}",
    "cancel_job": "post /v1/jobs/{job_id}/cancel",
    "train_model": "post /v1/models",
    "import_model": "post /v1/models/import",
    "get_model": "get /v1/models/{model_id}",
    "get_certificate": "get /v1/models/{model_id}/certificate",
    "get_model_file": "get /v1/models/{model_id}/file",
    "get_model_report": "get /v1/models/{model_id}/report",
    "export_onnx": "get /v1/models/{model_id}/onnx",
    "export_c": "get /v1/models/{model_id}/c",
    "export_fmu": "get /v1/models/{model_id}/fmu",
    "simulate": "post /v1/models/{model_id}/simulate",
    "predict": "post /v1/models/{model_id}/predict",
    "flow": "post /v1/models/{model_id}/flow",
    "verify_model": "post /v1/models/{model_id}/verifications",
    "get_verification": "get /v1/verifications/{verification_id}",
    "create_controller": "post /v1/controllers",
    "step_controller": "post /v1/controllers/{controller_id}/step",
}


@pytest.fixture(scope="module")
def document(api):
    return ok(api.get("/openapi.json"))


def operations(document):
    return {
        f"{verb} {path}": entry for path, verbs in document["paths"].items() for verb, entry in verbs.items()
    }


def examples(node, document):
    """Of a body: its own, its schema's, or those of the members of its union."""
    if "$ref" in node:
        yield from examples(document["components"]["schemas"][node["$ref"].rpartition("/")[2]], document)
    found = node.get("examples", [])
    yield from [entry["value"] for entry in found.values()] if isinstance(found, dict) else found
    for inner in [
        *node.get("anyOf", []),
        *node.get("oneOf", []),
        *([node["schema"]] if "schema" in node else []),
    ]:
        yield from examples(inner, document)


def test_operation_ids_are_distinct_short_and_stable(document):
    routes = {entry["operationId"]: route for route, entry in operations(document).items()}
    assert len(routes) == len(operations(document))
    assert [id for id in routes if not re.fullmatch(r"[a-z]+(_[a-z]+){0,3}", id)] == []
    assert OPERATIONS.items() <= routes.items()


def test_every_operation_is_described(document):
    assert [route for route, entry in operations(document).items() if not entry.get("description")] == []


def test_every_json_body_has_an_example_that_fits_its_schema(document):
    bodies = {
        route: body
        for route, entry in operations(document).items()
        if (body := entry.get("requestBody", {}).get("content", {}).get("application/json"))
    }
    assert [route for route, body in bodies.items() if not list(examples(body, document))] == []
    for body in bodies.values():
        for example in examples(body, document):
            validate(example, body["schema"] | {"components": document["components"]})
