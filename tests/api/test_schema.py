"""Requests drawn from the OpenAPI document, valid and not: none gives a 500 or a reply outside the schema."""

import json
import subprocess
import sys

import pytest

from tests.support.api import ok

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
OPTIONS = ["--seed=1", "--max-examples=3", "--phases=examples,fuzzing", f"--checks={CHECKS}"]

# Real ids take the requests past the 404.
CONFIGURATION = """
[[operations]]
exclude-method = "DELETE"
parameters = {{ model_id = "{model[id]}", dataset_id = "{model[dataset_id]}", job_id = "{model[job_id]}" }}
"""


def without_tuples(node):
    """Schemathesis rewrites `prefixItems` into a form that it then refuses. Our pairs are of one type."""
    if "prefixItems" in node:
        node["items"] = {"anyOf": node.pop("prefixItems")}
    return node


@pytest.mark.one_set_up("scaled")  # PostgreSQL is the stricter about what it stores.
def test_generated_requests_get_documented_replies(service, model, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION.format(model=model))
    with service.restored_backup(tmp_path) as copy:
        # A job that never runs keeps the model in use, so that no generated request can delete it.
        ok(copy.api.post(f"/v1/models/{model['id']}/certify", json={"input_range": {"qa": [1, 2]}}), 202)
        document = copy.api.get("/openapi.json").json(object_hook=without_tuples)
        (tmp_path / "api.json").write_text(json.dumps(document))
        command = [sys.executable, "-m", "schemathesis.cli", "run", "api.json", f"--url={copy.url}", *OPTIONS]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        faults = [line["traceback"] for line in copy.events("request failed")]
    assert result.returncode == 0, "\n".join([result.stdout, result.stderr, *faults])
    for route in ("simulate", "certificate"):
        assert copy.events("request", path=f"/v1/models/{model['id']}/{route}", status=200)
