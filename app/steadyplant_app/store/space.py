"""Disk space: deleting works on a full disk, and gives back what it frees."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy.orm import Session

from steadyplant_app.journal import note
from steadyplant_app.settings import MIB
from steadyplant_app.store.database import OUTAGES, describe, engine, sqlite_file, writing

_RESERVE_BYTES = 8 * MIB
"""More than the journal that SQLite writes to delete the largest dataset, or for one step of shrinking."""
_PAGES_A_STEP = 512
_INCREMENTAL = 2


def prepare_space() -> None:
    """Make a SQLite store one that can shrink. One that was made otherwise is rewritten, once."""
    if file := sqlite_file():
        with engine().connect() as connection:
            if connection.exec_driver_sql("PRAGMA auto_vacuum").scalar() != _INCREMENTAL:
                connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
                try:
                    connection.exec_driver_sql("VACUUM")
                except OUTAGES as error:  # The service must start all the same, or nothing could be deleted.
                    note("the store cannot shrink yet", "warning", reason=describe(error))
        _shrink()
        _keep_reserve(file)


@contextmanager
def deleting() -> Iterator[Session]:
    """`writing`, for a transaction that deletes. SQLite needs room to do that, and gets the reserve."""
    file = sqlite_file()
    if file:
        with suppress(OSError):
            _reserve(file).unlink()
    try:
        with writing() as db:
            yield db
        with suppress(*OUTAGES, sqlite3.OperationalError):  # Then the next delete shrinks the store.
            _shrink()
    finally:
        if file:
            _keep_reserve(file)


def _shrink() -> None:
    if sqlite_file() is None:
        with engine().connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM (SKIP_LOCKED) dataset_chunks")
        return
    with engine().connect() as connection:
        free = connection.exec_driver_sql("PRAGMA freelist_count").scalar_one()
        for _ in range(0, free, _PAGES_A_STEP):
            # As a script, since the driver would otherwise stop the statement after its first page.
            with closing(connection.connection.cursor()) as cursor:
                cursor.executescript(f"PRAGMA incremental_vacuum({_PAGES_A_STEP})")


def _reserve(store: Path) -> Path:
    return store.with_name(f"{store.name}-reserve")


def _keep_reserve(store: Path) -> None:
    """As much of it as there is room for."""
    with suppress(OSError), _reserve(store).open("ab") as reserve:
        reserve.write(bytes(max(0, _RESERVE_BYTES - reserve.tell())))
