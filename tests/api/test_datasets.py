from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.support.api import ok, refused

LOG = "time,u,y\n10,1,0.5\n12,2,\n14,3,0.75\n16,4,1\n"


def post(api, content=LOG, key=None, **options):
    headers = {"Idempotency-Key": key} if key else {}
    return api.post("/v1/datasets", files={"file": ("log.csv", content)}, data=options, headers=headers)


def test_an_upload_comes_back_as_logged(api):
    dataset = api.upload(LOG)
    assert (dataset["rows"], dataset["sample_time"], dataset["name"]) == (4, 2, "log.csv")
    assert [(column["name"], column["missing"]) for column in dataset["columns"]] == [("u", 0), ("y", 1)]

    path = f"/v1/datasets/{dataset['id']}"
    assert ok(api.get(path)) == dataset
    data = ok(api.get(f"{path}/data"))
    assert data["time"] == [0, 2, 4, 6]
    assert data["values"] == {"u": [1, 2, 3, 4], "y": [0.5, None, 0.75, 1]}
    part = ok(api.get(f"{path}/data", params={"offset": 2, "limit": 1, "column": "y"}))
    assert (part["time"], part["values"]) == ([4], {"y": [0.75]})
    assert api.get(f"{path}/files/0").text == LOG
    assert "0 to 0" in refused(api.get(f"{path}/files/1"), 404)


def test_several_files_are_several_runs(api):
    files = [("file", ("monday.csv", LOG)), ("file", ("tuesday.csv", LOG))]
    dataset = ok(api.post("/v1/datasets", files=files, data={"name": "week"}), 201)
    assert (dataset["name"], dataset["rows"], len(dataset["runs"])) == ("week", 8, 2)
    assert [file["name"] for file in dataset["files"]] == ["monday.csv", "tuesday.csv"]


def test_options_reach_the_reader(api):
    assert api.upload("u,y\n1,2\n3,5\n2,4\n", sample_time=0.5, time_column="")["sample_time"] == 0.5


@pytest.mark.one_set_up
@pytest.mark.parametrize(
    ("options", "named"),
    [({"sample_tim": 1}, "sample_tim"), ({"sample_time": "nan"}, "sample_time"), ({"name": "a\0"}, "name")],
)
def test_a_bad_option_is_named(api, options, named):
    assert named in refused(post(api, **options))


def test_a_refused_file_stores_nothing(api):
    before = ok(api.get("/v1/datasets"))["total"]
    refused(post(api, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"))
    assert "file" in refused(api.post("/v1/datasets", data={"name": "nothing"}))
    assert ok(api.get("/v1/datasets"))["total"] == before


def test_the_list_is_paged_newest_first(api):
    ids = [api.upload(LOG)["id"] for _ in range(3)]
    page = ok(api.get("/v1/datasets", params={"limit": 2, "offset": 1}))
    assert [dataset["id"] for dataset in page["items"]] == [ids[1], ids[0]]
    assert page["total"] >= 3
    assert "limit" in refused(api.get("/v1/datasets", params={"limit": 0}))


def test_a_deleted_dataset_is_gone(api):
    path = f"/v1/datasets/{api.upload(LOG)['id']}"
    ok(api.delete(path), 204)
    for reply in (api.get(path), api.get(f"{path}/data"), api.delete(path), api.get("/v1/datasets/a%00b")):
        assert "There is no dataset" in refused(reply, 404)


def test_a_repeated_upload_makes_one_dataset_even_in_a_race(api):
    key = uuid4().hex
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: ok(post(api, key=key), 201), range(6)))
    assert all(reply == replies[0] for reply in replies)
    assert "different request" in refused(post(api, LOG + "18,5,1\n", key=key))
    assert ok(post(api, key=uuid4().hex), 201)["id"] != replies[0]["id"]


def test_a_stored_log_is_read_again_with_other_options(api):
    first = api.upload(LOG, missing_values=["1"])
    again = ok(api.post(f"/v1/datasets/{first['id']}/readings", json={"time_unit": "min"}), 201)
    assert (again["sample_time"], again["sha256"], again["name"]) == (120, first["sha256"], "log.csv")
    assert (again["options"]["missing_values"], again["columns"][0]["missing"]) == ([], 0)
    assert ok(api.get(f"/v1/datasets/{first['id']}")) == first
    assert "no column 'x'" in refused(
        api.post(f"/v1/datasets/{first['id']}/readings", json={"run_column": "x"})
    )


@pytest.mark.one_set_up
def test_a_preview_shows_spikes_and_lets_them_be_overruled(api):
    rows = (f"{2 * i},{i // 20 % 2},{900 if i == 70 else i // 10 % 4 + i % 3 / 10}\n" for i in range(200))
    dataset = api.upload("time,u,y\n" + "".join(rows))
    path = f"/v1/datasets/{dataset['id']}/preview"
    request = {"inputs": ["u"], "outputs": ["y"], "leave_out": [{"start": 300}]}
    found = ok(api.post(path, json=request))
    assert found["spikes"] == [{"signal": "y", "run": "1", "start": 140, "end": 140, "rows": 1, "value": 900}]
    assert found["used"] == [{"run": "1", "start": 0, "end": 298, "rows": 150}]
    assert ok(api.post(path, json=request | {"keep": [{"start": 140, "end": 142}]}))["spikes"] == []
