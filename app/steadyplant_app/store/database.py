"""Connections and transactions. Keep a transaction short, and compute outside it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url
from sqlalchemy.orm import Session

from steadyplant_app.errors import SetupError
from steadyplant_app.settings import settings

OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
"""What is raised while the store is away, locked or full."""

LOCK_SECONDS = 30


@cache
def engine() -> Engine:
    url = _url()
    if url.get_backend_name() == "sqlite":
        sqlite = create_engine(url, connect_args={"timeout": LOCK_SECONDS}, hide_parameters=True)
        event.listen(sqlite, "connect", _prepare_sqlite)
        event.listen(sqlite, "begin", _begin_sqlite)
        return sqlite
    # The server takes back the locks of a process that froze in the middle of a transaction.
    ours = f"-c idle_in_transaction_session_timeout={round(2000 * settings().lease_seconds)}"
    theirs = url.normalized_query.get("options") or [os.environ.get("PGOPTIONS", "")]
    defaults = {"connect_timeout": "3", "tcp_user_timeout": str(1000 * LOCK_SECONDS)}
    query = {**defaults, **url.query, "options": " ".join([ours, *theirs])}
    url = url.set(drivername="postgresql+psycopg", query=query)
    return create_engine(url, pool_pre_ping=True, hide_parameters=True)


def sqlite_file() -> Path | None:
    """None if the store is on PostgreSQL."""
    return Path(engine().url.database or "") if engine().dialect.name == "sqlite" else None


@contextmanager
def reading() -> Iterator[Session]:
    """A session whose rows stay readable after it ends, but for their deferred columns.

    On both databases each statement sees what was committed before it, and holds no lock once it is over.
    """
    with Session(engine()) as db:
        yield db


@contextmanager
def writing() -> Iterator[Session]:
    """A transaction that commits unless an exception ends it."""
    with Session(engine().execution_options(writer=True), expire_on_commit=False) as db, db.begin():
        yield db


def is_full(error: BaseException) -> bool:
    """Whether an outage is for want of disk space."""
    cause = getattr(error, "orig", None)
    full_sqlite = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return full_sqlite or getattr(cause, "sqlstate", None) == "53100"


def describe(error: BaseException) -> str:
    """The driver's own words for an outage, without the statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def _url() -> URL:
    given = settings().database_url
    if given is None:
        return URL.create("sqlite", database=str(_embedded_store()))
    if not given.startswith(("sqlite:///", "postgres://", "postgresql://", "postgresql+psycopg://")):
        raise SetupError("STEADYPLANT_DATABASE_URL must be postgresql://USER@HOST/NAME or sqlite:///FILE.")
    return make_url(given)


def _embedded_store() -> Path:
    """The file in the data directory, which only its owner may read. SQLite gives its journal that mode."""
    folder = settings().data_dir
    file = folder.resolve() / "store.sqlite"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(0o600)
        file.chmod(0o600)
    except OSError as error:
        raise SetupError(
            f"The data directory {folder} cannot be used ({error.strerror}). Choose another with --data-dir."
        ) from None
    return file


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver would begin no transaction before SELECT or DDL.
    # Not a write-ahead log: before SQLite 3.51.3, which most Pythons link, two processes that write one
    # at the same moment can corrupt the file.
    connection.execute("PRAGMA journal_mode = TRUNCATE")
    # Some builds overwrite all that is deleted, for which the journal needs as much room again.
    connection.execute("PRAGMA secure_delete = FAST")
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads first and takes the write lock later fails at once if another got between.
    if connection.get_execution_options().get("writer"):
        connection.exec_driver_sql("BEGIN IMMEDIATE")
