"""The one running service of each set-up, which all API tests share."""

import subprocess
from contextlib import ExitStack, contextmanager
from functools import cached_property

from steadyplant.plants import QUADRUPLE_TANK, make_log
from tests.support.servers import own_database, own_keys, program
from tests.support.site import Site

TANK_SIGNALS = {"inputs": ["qa", "qb"], "outputs": ["h1", "h2"]}
QUICK_GRU = {
    **TANK_SIGNALS,
    "architecture": {"family": "gru", "units": [6]},
    "feedthrough": False,
    "split": {"test": 0.25, "validation": 0.25},
    "training": {"steps": 1200},
}
LAG = {
    "family": "linear",
    "inputs": ["u"],
    "outputs": ["y"],
    "weights": {"A": [[0.9]], "B": [[0.1]], "C": [[1]]},
}
"""For `POST /v1/models/import`: a model that costs no training."""


def tank_log(seed=0):
    return make_log(QUADRUPLE_TANK, runs=4, steps=500, noise=0.001, seed=seed)


class LiveService(Site):
    @cached_property
    def dataset(self):
        return self.api.upload(tank_log())

    @cached_property
    def model(self):
        return self.api.train(self.dataset, **QUICK_GRU)

    @contextmanager
    def restored_backup(self, folder):
        """An API without a worker on a copy of the store, made as the manual says."""
        backup = folder / "backup"
        with ExitStack() as stack:
            if original := self.settings.get("database_url"):
                url = stack.enter_context(own_database())
                subprocess.run(
                    [program("pg_dump"), "--format=custom", "--file", backup, original], check=True
                )
                subprocess.run([program("pg_restore"), "--no-owner", "--dbname", url, backup], check=True)
                copy = stack.enter_context(Site(folder, database_url=url, **stack.enter_context(own_keys())))
            else:
                self.run("backup", backup).check_returncode()
                copy = stack.enter_context(Site(folder))
                copy.settings["data_dir"].mkdir()
                backup.rename(copy.settings["data_dir"] / "store.sqlite")
            copy.start("api", log_level="debug")
            copy.wait_until_ready(workers=0)
            yield copy


@contextmanager
def live_service(set_up, folder):
    with ExitStack() as stack:
        if set_up == "embedded":
            service = stack.enter_context(LiveService(folder))
            service.start("serve")
        else:
            servers = {"database_url": stack.enter_context(own_database()), **stack.enter_context(own_keys())}
            service = stack.enter_context(LiveService(folder, **servers))
            migration = service.run("migrate")
            assert migration.returncode == 0, migration.stderr
            service.start("api")
            service.start("worker")
        service.wait_until_ready()
        yield service
