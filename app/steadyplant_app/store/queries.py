"""Get, create and delete, the same for every resource."""

import re
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from steadyplant.errors import InputError
from steadyplant_app.errors import ConflictError, NotFoundError
from steadyplant_app.jobs.tables import Outcome
from steadyplant_app.store.cache import outlast_caches
from steadyplant_app.store.database import reading, writing
from steadyplant_app.store.tables import Listed, Resource

L = TypeVar("L", bound=Listed)
R = TypeVar("R", bound=Resource)

_ID = re.compile(r"[0-9a-f]{32}")
_USERS_NAMED = 10


@dataclass(frozen=True)
class Idempotency:
    """Hashes of a request's `Idempotency-Key` with its sender, and of what the request asks for."""

    key: str
    request: str


def get(db: Session, table: type[L], id: str) -> L:
    row = db.get(table, id) if _ID.fullmatch(id) else None
    if row is None:
        raise NotFoundError(f"There is no {table.noun} {id[:64]!r}. Check the id; it may have been deleted.")
    return row


def fetch(table: type[L], id: str) -> L:
    """`get` in a session of its own."""
    with reading() as db:
        return get(db, table, id)


def create(row: R, idempotency: Idempotency | None) -> R:
    """Store the row and return it, or else the one that an earlier copy of this request made.

    The key is a unique column of the row itself, so neither a race nor a crash can part the two.
    """
    if idempotency:
        row.idempotency_key, row.request_sha256 = idempotency.key, idempotency.request
    try:
        with writing() as db:
            db.add(row)
    except IntegrityError:
        if earlier := made_earlier(type(row), idempotency):
            return earlier
        raise ConflictError(f"Something that this {row.noun} needs was deleted just now.") from None
    return row


def made_earlier(table: type[R], idempotency: Idempotency | None) -> R | None:
    if idempotency is None:
        return None
    with reading() as db:
        row = db.scalar(select(table).filter_by(idempotency_key=idempotency.key))
    if row and row.request_sha256 != idempotency.request:
        raise InputError(
            f"This Idempotency-Key made {row.noun} {row.id} from a different request. Use a new key."
        )
    return row


def delete(table: type[Resource], id: str) -> None:
    """Delete a resource with what belongs to it. Once this returns, no process serves it any more."""
    try:
        with writing() as db:
            remove(db, get(db, table, id))
    except IntegrityError:
        raise ConflictError(f"The {table.noun} {id} came into use just now. Ask again to see how.") from None
    outlast_caches()


def remove(db: Session, row: Resource) -> None:
    job = row.job if isinstance(row, Outcome) else None
    if job and job.active:
        raise ConflictError(
            f"The {row.noun} {row.id} is in use by job {job.id}, which is {job.status}. "
            f"Wait for it, or cancel it with POST /v1/jobs/{job.id}/cancel."
        )
    if users := _referring(db, row, ondelete=None):
        names = ", ".join(f"{user.noun} {user.id}" for user in users[:_USERS_NAMED])
        more = f" and {len(users) - _USERS_NAMED} more" if len(users) > _USERS_NAMED else ""
        raise ConflictError(f"The {row.noun} {row.id} is in use by {names}{more}. Delete that first.")
    for part in _referring(db, row, ondelete="CASCADE"):
        remove(db, part)
    db.delete(row)
    if job:
        db.delete(job)
    db.flush()


def resource_tables() -> dict[str, type[Resource]]:
    tables = (mapper.class_ for mapper in Resource.registry.mappers)
    return {table.__tablename__: table for table in tables if issubclass(table, Resource)}


def _referring(db: Session, row: Resource, ondelete: str | None) -> list[Resource]:
    """The resources that have a foreign key of this kind to the row."""
    found = {
        other.id: other
        for table in resource_tables().values()
        for key in table.__table__.foreign_keys
        if key.column.table is row.__table__ and key.ondelete == ondelete
        for other in db.scalars(select(table).where(key.parent == row.id))
    }
    return sorted(found.values(), key=lambda other: other.created_at)
