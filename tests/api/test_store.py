"""Migrations, backups, and stores of other releases."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.site import Site

ROOT = Path(__file__).parents[2]


def test_the_migrations_make_exactly_the_tables_of_the_code(service):
    check = [sys.executable, "-m", "alembic", "check"]
    result = subprocess.run(check, env=service.environment(), cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_backup_of_the_running_store_restores(service, model, tmp_path):
    paths = f"models/{model['id']}", f"models/{model['id']}/file", f"datasets/{model['dataset_id']}/data"
    with service.restored_backup(tmp_path) as copy:
        for path in paths:
            assert (
                copy.api.get(f"/v1/{path}").content
                == service.api.get(f"/v1/{path}").raise_for_status().content
            )


def test_a_store_of_a_newer_release_is_refused_by_name_and_left_alone(tmp_path):
    with Site(tmp_path) as site:
        assert "steadyplant migrate" in site.run("worker").stderr
        assert site.run("migrate").returncode == 0
        with closing(sqlite3.connect(site.settings["data_dir"] / "store.sqlite")) as store, store:
            store.execute("INSERT INTO alembic_version VALUES ('future')")
            store.execute("UPDATE release SET version = '9.4.0'")
        for command in ("serve", "worker"):
            result = site.run(command)
            assert result.returncode == 1
            assert "written by steadyplant 9.4.0" in result.stderr


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ({"lease_seconds": "soon"}, "STEADYPLANT_LEASE_SECONDS"),
        ({"broker_url": "amqp://127.0.0.1"}, "STEADYPLANT_BROKER_URL"),
        ({"database_url": "mysql://127.0.0.1/x"}, "STEADYPLANT_DATABASE_URL"),
        ({"database_url": "sqlite:///no/such/folder.sqlite"}, "does not answer"),
    ],
)
def test_a_bad_setting_is_named_without_a_traceback(tmp_path, setting, named):
    with Site(tmp_path, **setting) as site:
        result = site.run("migrate")
    assert result.returncode == 1
    assert named in result.stderr
    assert "Traceback" not in result.stderr


def test_the_store_has_no_write_ahead_log_and_only_its_owner_reads_it(tmp_path):
    with Site(tmp_path) as site:
        folder = site.settings["data_dir"]
        folder.mkdir(mode=0o755)
        with closing(sqlite3.connect(folder / "store.sqlite")) as store:
            store.execute("PRAGMA journal_mode = WAL")
        site.run("migrate").check_returncode()
    with closing(sqlite3.connect(folder / "store.sqlite")) as store:
        assert store.execute("PRAGMA journal_mode").fetchone() != ("wal",)
    modes = {
        file.name: file.stat().st_mode & 0o777 for file in folder.iterdir() if "reserve" not in file.name
    }
    assert set(modes.values()) == {0o600}, modes
