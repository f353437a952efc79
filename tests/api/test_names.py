"""Naming and renaming, and the names of downloads."""

from email.message import EmailMessage
from urllib.parse import unquote

import pytest

from tests.support.api import ok, refused
from tests.support.live import LAG


def test_everything_that_can_be_deleted_can_be_renamed(api):
    paths = ok(api.get("/openapi.json"))["paths"]
    unnamed = [path for path, methods in paths.items() if "delete" in methods and "patch" not in methods]
    assert unnamed == ["/v1/jobs/{job_id}"]


def test_a_new_name_changes_nothing_else(api):
    dataset = api.upload("time,u\n0,1\n1,2\n2,4\n")
    path = f"/v1/datasets/{dataset['id']}"
    assert ok(api.patch(path, json={"name": "Öl 'A' <b>"}))["name"] == "Öl 'A' <b>"
    assert ok(api.get(path)) == dataset | {"name": "Öl 'A' <b>"}

    refusal = api.patch(path, json={"name": "two\nlines", "rows": 1})
    assert "rows is not a known field" in refused(refusal)
    assert sorted(fault["path"] for fault in refusal.json()["errors"]) == [["name"], ["rows"]]
    ok(api.delete(path), 204)
    refused(api.patch(path, json={"name": "gone"}), 404)


@pytest.mark.one_set_up
def test_a_download_carries_the_name_and_the_same_bytes(api):
    id = api.finish(api.post("/v1/models/import", json=LAG))
    unnamed = api.get(f"/v1/models/{id}/file")
    assert unnamed.headers["content-disposition"].endswith(f"{id}.safetensors")

    ok(api.patch(f"/v1/models/{id}", json={"name": '../Kühler "2"; x'}))
    named = api.get(f"/v1/models/{id}/file")
    assert named.content == unnamed.content
    header = EmailMessage()
    header["content-disposition"], _, full = named.headers["content-disposition"].partition("; filename*=")
    assert header.get_filename() == "_K_hler _2__ x.safetensors"
    assert unquote(full) == "UTF-8''_Kühler _2_; x.safetensors"
