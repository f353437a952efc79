"""Every release opens the store and the model files that each earlier one wrote. `record.py` keeps them."""

import gzip
import json
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, insert, make_url, select

from steadyplant import __version__
from steadyplant.families.registry import FAMILIES
from steadyplant.models.file import check, loads
from tests.support.api import ok
from tests.support.servers import own_database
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


def copy_to_postgresql(file, url):
    """The same tables, by the migrations of that release, with the same rows."""
    source, target = (
        create_engine(f"sqlite:///{file}"),
        create_engine(make_url(url).set(drivername="postgresql+psycopg")),
    )
    with source.connect() as old, target.begin() as new:
        tables = MetaData()
        tables.reflect(old)
        config = Config(attributes={"connection": new})
        config.set_main_option("script_location", "steadyplant_migrations:")
        command.upgrade(config, old.scalar(select(tables.tables["alembic_version"])))
        for table in tables.sorted_tables:
            if table.name != "alembic_version" and (rows := old.execute(select(table)).mappings().all()):
                new.execute(insert(table), rows)
    source.dispose()
    target.dispose()


@pytest.mark.parametrize("store", STORES, ids=name)
def test_a_store_is_migrated_and_serves_all_that_it_holds(store, set_up, tmp_path):
    with ExitStack() as stack:
        url = stack.enter_context(own_database()) if set_up == "scaled" else ""
        site = stack.enter_context(Site(tmp_path, database_url=url))
        file = site.settings["data_dir"] / "store.sqlite"
        file.parent.mkdir()
        file.write_bytes(gzip.decompress(store.read_bytes()))
        if url:
            copy_to_postgresql(file, url)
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
        uploaded = site.api.get(f"/v1/datasets/{held['datasets']['id']}/files/0").content
        assert sha256(uploaded).hexdigest() == held["datasets"]["sha256"]
        ok(site.api.patch(f"/v1/verifications/{held['verifications']['id']}", json={"name": "kept"}))
        request, outputs = recorded(store, held["models"]["family"])
        assert (
            ok(site.api.post(f"/v1/models/{held['models']['id']}/simulate", json=request))["outputs"]
            == outputs
        )
