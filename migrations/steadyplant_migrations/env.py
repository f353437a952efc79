"""Alembic's entry. `steadyplant migrate` lends a connection; the `alembic` command uses the settings."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import Connection, TypeDecorator

from steadyplant_app.discovery import resource_modules
from steadyplant_app.store.database import engine
from steadyplant_app.store.tables import Base


def render_type(kind: str, item: Any, _: object) -> str | Literal[False]:
    """A revision names plain SQL types, so that it outlives the classes of its day."""
    return f"sa.{item.impl!r}" if kind == "type" and isinstance(item, TypeDecorator) else False


def run(connection: Connection) -> None:
    context.configure(
        connection=connection, target_metadata=Base.metadata, render_as_batch=True, render_item=render_type
    )
    with context.begin_transaction():
        context.run_migrations()


if lent := context.config.attributes.get("connection"):
    run(lent)
else:
    resource_modules("tables")
    with engine().connect() as own:
        run(own)
