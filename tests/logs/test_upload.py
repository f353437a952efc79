"""The reader as users meet it: through the upload route."""

import gzip

import numpy as np
import pytest

from steadyplant.logs.log import data_from_parquet
from tests.logs.files import read
from tests.support.api import ok, refused

pytestmark = pytest.mark.one_set_up

EXPORT = (
    "Kessel 2\r\n\r\nDatum;Zeit;Zufluss;Temperatur;Betrieb\r\n;;m³/h;°C;\r\n"
    "29.10.2023;02:00:00;1,5;80,25;Auto\r\n29.10.2023;02:30:00;2,5;Bad Input;Auto\r\n"
    "29.10.2023;02:00:00;-9999;81,5;Hand\r\n29.10.2023;02:30:00;3,5;-1;Hand\r\n"
).encode("cp1252")


def send(api, content, **options):
    return api.post("/v1/datasets", files={"file": ("export.csv", content)}, data=options)


def test_an_export_with_its_options(api):
    dataset = api.upload(
        gzip.compress(EXPORT), timezone="Europe/Berlin", missing_values=["-9999", "Temperatur=-1"]
    )
    assert [(column["name"], column["unit"], column["missing"]) for column in dataset["columns"]] == [
        ("Zufluss", "m³/h", 1),
        ("Temperatur", "°C", 2),
        ("Betrieb", None, 0),
    ]
    assert ok(api.get(f"/v1/datasets/{dataset['id']}/data")) == {
        "time": [0, 1800, 3600, 5400],
        "run": ["1"] * 4,
        "values": {
            "Zufluss": [1.5, 2.5, None, 3.5],
            "Temperatur": [80.25, None, 81.5, None],
            "Betrieb": ["Auto", "Auto", "Hand", "Hand"],
        },
    }


def test_an_ambiguous_file_is_a_422_that_names_line_column_and_option(api):
    content = "day,y\n01/02/2024,1\n02/02/2024,2\n"
    detail = refused(send(api, content))
    assert all(part in detail for part in ("export.csv", "Line 2", "'day'", "date_order"))
    assert api.upload(content, date_order="dmy")["sample_time"] == 86400
    assert "Europe/Berlin" in refused(send(api, content, timezone="Europe/Berln"))


def test_damaged_bytes_never_give_a_server_error(api):
    rng = np.random.default_rng(0)
    for _ in range(40):
        content = np.frombuffer(EXPORT, np.uint8).copy()
        places = rng.integers(len(content), size=rng.choice([1, 5, 200]))
        content[places] = rng.integers(256, size=len(places))
        reply = send(api, content.tobytes())
        if reply.status_code == 201:
            ok(api.get(f"/v1/datasets/{reply.json()['id']}/data"))
            ok(api.delete(f"/v1/datasets/{reply.json()['id']}"), 204)
        else:
            assert "export.csv" in refused(reply)


@pytest.mark.parametrize(
    ("offset", "limit", "loaded"), [(0, 5, [0]), (18, 14, [10, 20, 30]), (30, 99, [30]), (99, 1, [30])]
)
def test_a_page_of_rows_loads_only_its_own_blocks(monkeypatch, offset, limit, loaded):
    monkeypatch.setattr("steadyplant.logs.log._BLOCK_CELLS", 30)
    log = read("time,u,y\n" + "".join(f"{i % 20},{i},{-i}\n" for i in range(35)))
    stored, asked = log.to_parquet(), []
    blocks = {first: lambda first=first: asked.append(first) or stored[first] for first in stored}
    assert data_from_parquet(blocks, log.summary, offset, limit, ["Y"]) == log.data(offset, limit, ["y"])
    assert asked == loaded
