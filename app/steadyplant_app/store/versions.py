"""Bringing a store up to this release, and refusing one that does not match it."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, delete, func, insert, select

from steadyplant import __version__
from steadyplant_app.errors import SetupError
from steadyplant_app.store.database import engine
from steadyplant_app.store.space import prepare_space
from steadyplant_app.store.tables import ReleaseRow

_MIGRATION_LOCK = 0x5354_4459


def migrate() -> None:
    """Apply the revisions that are missing, all or none. Several processes may try at once."""
    if not _is_current():
        _upgrade()
    prepare_space()


def _upgrade() -> None:
    with engine().execution_options(writer=True).connect() as connection:
        if connection.dialect.name == "sqlite":
            # Altering a table drops and remakes it, which would empty the tables that cascade from it.
            connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        connection.execute(select(1))  # Begins the one transaction that holds every revision.
        command.upgrade(_config(connection), "head")
        connection.execute(delete(ReleaseRow))
        connection.execute(insert(ReleaseRow).values(version=__version__))
        connection.commit()
    engine().dispose()  # Later connections have foreign keys again.


def require_current() -> None:
    if not _is_current():
        raise SetupError(f"The store is not ready for steadyplant {__version__}. Run `steadyplant migrate`.")


def _is_current() -> bool:
    with engine().connect() as connection:
        scripts = ScriptDirectory.from_config(_config(connection))
        applied = set(MigrationContext.configure(connection).get_current_heads())
        if unknown := applied - {script.revision for script in scripts.walk_revisions()}:
            release = connection.scalar(select(ReleaseRow.version))
            raise SetupError(
                f"The store was written by steadyplant {release} (revision {', '.join(sorted(unknown))}), "
                f"and this is {__version__}. Install that release or a later one."
            )
        return applied == set(scripts.get_heads())


def _config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("steadyplant_migrations")).replace("%", "%%"))
    return config
