"""A consistent copy of a SQLite store. Copying its file would miss what is still in the write-ahead log."""

import sqlite3
from pathlib import Path

from steadyplant_app.errors import SetupError
from steadyplant_app.store.database import engine


def back_up(file: Path) -> None:
    if engine().dialect.name != "sqlite":
        raise SetupError("This store is on PostgreSQL. Back it up with `pg_dump --format=custom`.")
    store = Path(engine().url.database or "")
    if not store.exists():
        raise SetupError(f"There is no store at {store}. Name its folder with --data-dir.")
    if file.exists():
        raise SetupError(f"{file} exists. Choose a new name.")
    with engine().connect() as connection:
        try:
            connection.connection.cursor().execute("VACUUM INTO ?", (str(file),))
        except sqlite3.Error as error:
            file.unlink(missing_ok=True)
            raise SetupError(f"{file} could not be written ({error}). Choose a folder with room.") from None
    file.chmod(0o600)
