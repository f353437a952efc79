"""A site whose every part may be killed: `serve`, or an API and two workers on private servers."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property

import psutil

from tests.support.api import eventually, ok
from tests.support.live import QUICK_GRU, tank_log
from tests.support.servers import PrivatePostgres, PrivateRedis
from tests.support.site import Site, alive

LEASE_SECONDS = 3


class Cluster(Site):
    def __init__(self, folder, postgres=None, redis=None, **settings):
        self.postgres, self.redis = postgres, redis
        servers = {"database_url": postgres.url, "broker_url": redis.url} if postgres else {"cores": 1}
        quick = {"lease_seconds": LEASE_SECONDS, "log_level": "debug"}
        super().__init__(folder, **servers | quick | settings)

    def mend(self):
        """Start whatever is not running, and wait until the API answers. Workers may take longer."""
        for process in alive(self.processes):
            process.resume()
        running = [process.args[-2] for process in alive(self.processes)]
        for command in ["api", "worker", "worker"] if self.postgres else ["serve"]:
            if command in running:
                running.remove(command)
            else:
                self.start(command)
        self.wait_until_ready(workers=0)

    def running(self, command):
        return [process for process in alive(self.processes) if process.args[-2] == command]

    def freeze(self, worker):
        """Stop a worker between two transactions: SQLite cannot take a lock back from a frozen process."""

        def frozen():
            worker.suspend()
            eventually(lambda: worker.status() == psutil.STATUS_STOPPED)
            try:
                for file in self.settings["data_dir"].glob("*.sqlite"):
                    with _locked(file, seconds=0.5):
                        pass
            except sqlite3.OperationalError:
                worker.resume()
                return False
            return True

        eventually(frozen)

    @cached_property
    def dataset(self):
        return self.api.upload(tank_log())

    def submit(self, seconds=None, **spec):
        """The 202 reply to a training that takes this long, or else hardly any time."""
        request = {
            "dataset_id": self.dataset["id"],
            **QUICK_GRU,
            "training": {"max_seconds": seconds, "steps": 10**7} if seconds else {"steps": 10},
            **spec,
        }
        return ok(self.api.post("/v1/models", json=request), 202)

    def logged(self, accepted, event, seconds=60, **fields):
        """The first such line about a job, once it is there."""
        return eventually(lambda: self.events(event, job_id=accepted["job_id"], **fields), seconds)[0]

    def started(self, accepted, attempt=1):
        """The worker that has taken up the job, and the job's own process."""
        line = self.logged(accepted, "job started", attempt=attempt)
        return psutil.Process(line["worker_pid"]), psutil.Process(line["pid"])

    def computing(self, accepted):
        """As `started`, once it has read its rows. A process frozen as it connects would lose the store."""
        processes = self.started(accepted)
        eventually(lambda: self.api.job(accepted)["progress"]["stage"])
        return processes

    def succeeds_once(self, accepted):
        """Wait for the job, and check that it left one result that can be used."""
        job = self.api.wait(accepted)
        assert job["status"] == "succeeded", job["error"]
        self.logged(accepted, "job succeeded")
        assert len(self.events("job succeeded", job_id=job["id"])) == 1
        assert ok(self.api.get(f"/v1/models/{accepted['id']}/certificate"))["delta_iss"]["certified"]
        return job


@contextmanager
def _locked(file, seconds=10):
    with closing(sqlite3.connect(file, timeout=seconds)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield connection


@contextmanager
def cluster(set_up, folder, **settings):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(server()) for server in (PrivatePostgres, PrivateRedis) if set_up == "scaled"
        ]
        site = stack.enter_context(Cluster(folder, *servers, **settings))
        if servers:
            assert site.run("migrate").returncode == 0
        yield site
