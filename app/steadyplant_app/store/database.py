"""Connections and transactions. Keep a transaction short, and compute outside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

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
    options = {
        "connect_timeout": 3,
        "tcp_user_timeout": 1000 * LOCK_SECONDS,
        # The server takes back the locks of a process that froze in the middle of a transaction.
        "options": f"-c idle_in_transaction_session_timeout={round(2000 * settings().lease_seconds)}",
    }
    url = url.set(drivername="postgresql+psycopg")
    return create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)


@contextmanager
def reading() -> Iterator[Session]:
    """A session whose rows stay readable after it ends, but for their deferred columns."""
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
        return URL.create("sqlite", database=str(settings().embedded_file("store.sqlite")))
    if not given.startswith(("sqlite:///", "postgres://", "postgresql://", "postgresql+psycopg://")):
        raise SetupError("STEADYPLANT_DATABASE_URL must be postgresql://USER@HOST/NAME or sqlite:///FILE.")
    return make_url(given)


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver would begin no transaction before SELECT or DDL.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA journal_size_limit = 16777216")
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads first and takes the write lock later fails at once if another got between.
    writer = connection.get_execution_options().get("writer")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writer else "BEGIN")
