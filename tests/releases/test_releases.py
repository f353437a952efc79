"""Every release opens the store and the model files that each earlier one wrote. `record.py` keeps them."""

import gzip
import json
from pathlib import Path

import pytest

from steadyplant import __version__
from steadyplant.families.registry import FAMILIES
from steadyplant.models.file import check, loads
from tests.support.api import ok
from tests.support.site import Site

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("*/*.safetensors"))
STORES = sorted(HERE.glob("*/store.sqlite.gz"))


def name(path):
    return f"{path.parent.name}-{path.stem}"


def recorded(path, family):
    simulation = json.loads((path.parent / "simulations.json").read_text())[family]
    return simulation["request"], {
        key: pytest.approx(rows, rel=1e-6) for key, rows in simulation["outputs"].items()
    }


def test_this_release_is_recorded_with_every_family():
    assert {file.stem for file in FILES if file.parent.name == __version__} == set(FAMILIES)
    assert HERE / __version__ / "store.sqlite.gz" in STORES


@pytest.mark.parametrize("file", FILES, ids=name)
def test_a_model_file_keeps_its_certificate_and_its_outputs(file):
    assert check(file.read_bytes()).faults == []
    request, outputs = recorded(file, file.stem)
    assert loads(file.read_bytes()).simulate(**request).outputs == outputs


@pytest.mark.parametrize("store", STORES, ids=name)
def test_a_store_is_migrated_and_serves_all_that_it_holds(store, tmp_path):
    with Site(tmp_path) as site:
        site.settings["data_dir"].mkdir()
        (site.settings["data_dir"] / "store.sqlite").write_bytes(gzip.decompress(store.read_bytes()))
        migration = site.run("migrate")
        assert migration.returncode == 0, migration.stderr
        site.start("api")
        site.wait_until_ready(workers=0)

        held = {}
        for collection in ("datasets", "jobs", "models", "evaluations", "verifications", "controllers"):
            item, *_ = ok(site.api.get(f"/v1/{collection}"))["items"]
            held[collection] = ok(site.api.get(f"/v1/{collection}/{item['id']}"))
        data = ok(site.api.get(f"/v1/datasets/{held['datasets']['id']}/data"))
        assert len(data["time"]) == held["datasets"]["rows"]
        request, outputs = recorded(store, held["models"]["family"])
        assert (
            ok(site.api.post(f"/v1/models/{held['models']['id']}/simulate", json=request))["outputs"]
            == outputs
        )
