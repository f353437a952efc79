"""A store on a small file system of its own, which the test fills."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support.api import ok, refused
from tests.support.cluster import Cluster
from tests.support.live import tank_log
from tests.support.servers import PrivatePostgres, PrivateRedis


@pytest.fixture
def disk():
    with tempfile.TemporaryDirectory(prefix="steadyplant-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("needs the right to mount a tmpfs")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def site(set_up, disk, tmp_path):
    with ExitStack() as stack:
        if set_up == "embedded":
            site = stack.enter_context(Cluster(tmp_path, data_dir=disk / "data"))
        else:
            postgres, redis = stack.enter_context(PrivatePostgres()), stack.enter_context(PrivateRedis())
            postgres.keep_tables_in(disk)
            site = stack.enter_context(Cluster(tmp_path, postgres, redis))
        site.start("serve")
        site.wait_until_ready()
        yield site


def test_a_full_disk_refuses_writes_by_name_loses_nothing_and_lets_a_delete_free_it(site, disk):
    dataset = site.dataset
    accepted = site.submit(1)
    site.started(accepted)
    filler = disk / "filler"
    with suppress(OSError):
        filler.write_bytes(bytes(2**25))

    upload = {"file": ("log.csv", tank_log(seed=1).write_csv())}
    assert "disk is full" in refused(site.api.post("/v1/datasets", files=upload), 507)
    assert ok(site.api.get("/v1/datasets"))["items"] == [dataset]
    site.logged(accepted, "the store did not take the result")

    filler.unlink()
    assert site.succeeds_once(accepted)["attempt"] == 1
    ok(site.api.post("/v1/datasets", files=upload), 201)

    values = np.random.default_rng(0).random((200_000, 2))
    content = pl.DataFrame(values, ["u", "y"]).write_csv().encode()
    large = site.api.upload(content)
    assert site.api.get(f"/v1/datasets/{large['id']}/files/0").content == content
    with suppress(OSError):
        filler.write_bytes(bytes(2**25))
    if site.postgres:  # It needs a few pages to note which ones it has freed.
        os.truncate(filler, filler.stat().st_size - 2**17)
    ok(site.api.delete(f"/v1/datasets/{large['id']}"), 204)
    assert shutil.disk_usage(disk).free > len(content)
