"""PostgreSQL and Redis: a corner of the machine's own servers, or private ones for tests that kill them."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
import redis
from sqlalchemy import make_url

from tests.support.api import eventually
from tests.support.site import free_port

POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL", "postgresql://127.0.0.1/postgres")
REDIS_URL = os.environ.get("TEST_REDIS_URL", "redis://127.0.0.1")


def missing(what):
    """Skip the test and say why, except in CI, where nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@contextmanager
def own_database():
    """The URL of a new, empty database."""
    name = f"steadyplant_test_{uuid4().hex[:12]}"
    try:
        server = psycopg.connect(POSTGRES_URL, autocommit=True, connect_timeout=3)
    except psycopg.OperationalError:
        missing("PostgreSQL at TEST_POSTGRES_URL")
    with server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
        try:
            yield make_url(POSTGRES_URL).set(database=name).render_as_string(hide_password=False)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def own_keys():
    """The settings of a broker whose keys nobody else has."""
    prefix = f"steadyplant-test-{uuid4().hex[:12]}:"
    with redis.Redis.from_url(REDIS_URL) as server:
        try:
            server.ping()
        except redis.ConnectionError:
            missing("Redis at TEST_REDIS_URL")
        try:
            yield {"broker_url": REDIS_URL, "broker_prefix": prefix}
        finally:
            for key in server.scan_iter(f"{prefix}*"):
                server.delete(key)


def program(name):
    """Debian keeps PostgreSQL's programs off the PATH."""
    folders = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(f"the program {name}")


class _PrivateServer:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class PrivateRedis(_PrivateServer):
    """It keeps nothing on disk, so it always starts empty."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen([program("redis-server"), *options], stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as server:
            return server.ping()


class PrivatePostgres(_PrivateServer):
    def __init__(self):
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        # PostgreSQL refuses to run as root, and no other user may enter pytest's folders.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="steadyplant-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def kill(self):
        """As in a crash: the next start has to recover."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--mode=immediate")

    def keep_tables_in(self, folder):
        """New tables go to this folder, while the write-ahead log stays where it is."""
        if self.user:
            shutil.chown(folder, self.user)
        with psycopg.connect(self.url, autocommit=True) as server:
            server.execute(f"CREATE TABLESPACE small LOCATION '{folder}'")
            server.execute("ALTER DATABASE postgres SET default_tablespace = small")

    def _run(self, name, *arguments):
        command = [program(name), "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
