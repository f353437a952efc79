"""A consistent copy of a SQLite store. Copying its file could catch it in the middle of a write."""

import sqlite3
from pathlib import Path

from steadyplant_app.errors import SetupError
from steadyplant_app.store.database import engine, sqlite_file


def back_up(file: Path) -> None:
    store = sqlite_file()
    if store is None:
        raise SetupError("This store is on PostgreSQL. Back it up with `pg_dump --format=custom`.")
    if not store.exists() or not store.stat().st_size:
        raise SetupError(f"There is no store at {store}. Name its folder with --data-dir.")
    if file.exists():
        raise SetupError(f"{file} exists. Choose a new name.")
    with engine().connect() as connection:
        try:
            file.touch(0o600)
            connection.connection.cursor().execute("VACUUM INTO ?", (str(file),))
        except (OSError, sqlite3.Error) as error:
            file.unlink(missing_ok=True)
            raise SetupError(f"{file} could not be written ({error}). Choose a folder with room.") from None
