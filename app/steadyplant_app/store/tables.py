"""The bases of all tables."""

from datetime import datetime
from typing import Any, ClassVar
from uuid import uuid4

from sqlalchemy import JSON, Double, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from steadyplant_app.store.columns import Moment, now


def new_id() -> str:
    return uuid4().hex


class Base(DeclarativeBase):
    # SQLite alters a table by copying it, and can only carry over constraints that have names.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        datetime: Moment,
        dict[str, Any]: JSON(none_as_null=True),
    }


class Listed(Base):
    """A row that clients can list and ask for by id."""

    __abstract__ = True
    noun: ClassVar[str]
    """What messages call it."""

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id, sort_order=-2)
    created_at: Mapped[datetime] = mapped_column(default=now, index=True, sort_order=-2)


class Resource(Listed):
    """Something that a POST makes.

    A foreign key to another resource keeps that one from being deleted, unless it has `ondelete="CASCADE"`:
    then this one is deleted with it. Large columns are deferred and come last, as SQLite reads rows in order.
    """

    __abstract__ = True

    idempotency_key: Mapped[str | None] = mapped_column(unique=True, sort_order=-2)
    request_sha256: Mapped[str | None] = mapped_column(sort_order=-2)
    name: Mapped[str | None] = mapped_column(sort_order=-1)
    """The user's label. Nothing is derived from it, so it may change."""


class ReleaseRow(Base):
    """The release that last migrated the store, for an older one to name. This table never changes."""

    __tablename__ = "release"

    version: Mapped[str] = mapped_column(primary_key=True)
