"""Get, create, rename and delete, the same for every resource."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from steadyplant.errors import InputError
from steadyplant_app.discovery import resource_modules
from steadyplant_app.errors import ConflictError, NotFoundError
from steadyplant_app.jobs.tables import Outcome, Status
from steadyplant_app.store.cache import outlast_caches
from steadyplant_app.store.database import reading, writing
from steadyplant_app.store.space import deleting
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


def rename(table: type[R], id: str, name: str) -> R:
    with writing() as db:
        row = get(db, table, id)
        row.name = name
    return row


def delete(table: type[Resource], id: str) -> None:
    """Delete a resource with what belongs to it. Once this returns, no process serves it any more."""
    try:
        with deleting() as db:
            remove(db, get(db, table, id))
    except IntegrityError:
        raise ConflictError(f"The {table.noun} {id} came into use just now. Ask again to see how.") from None
    outlast_caches()


def remove(db: Session, row: Resource) -> None:
    users, parts = dependents(db, row)
    for each in (row, *parts):
        if isinstance(each, Outcome) and (job := each.job) and job.active:
            raise ConflictError(
                f"The {_called(each)} is in use by job {job.id}, which is {job.status}. "
                f"Wait for it, or cancel it with POST /v1/jobs/{job.id}/cancel."
            )
    if users:
        names = ", ".join(map(_called, users[:_USERS_NAMED]))
        more = f" and {len(users) - _USERS_NAMED} more" if len(users) > _USERS_NAMED else ""
        raise ConflictError(f"The {_called(row)} is in use by {names}{more}. Delete that first.")
    for each in (*parts, row):
        db.delete(each)
        if isinstance(each, Outcome) and each.job:
            db.delete(each.job)
        db.flush()


def dependents(db: Session, row: Resource) -> tuple[list[Resource], list[Resource]]:
    """What keeps the row from being deleted, and what would be deleted with it, in the order to do so.

    What a job failed to make holds no result, so it goes with the row rather than keeping it.
    """
    users: list[Resource] = []
    parts = _referring(db, row, ondelete="CASCADE")
    for other in _referring(db, row, ondelete=None):
        empty = isinstance(other, Outcome) and other.status in (Status.FAILED, Status.CANCELLED)
        (parts if empty else users).append(other)
    for part in parts.copy():
        its_users, its_parts = dependents(db, part)
        users, parts = users + its_users, its_parts + parts
    return [user for user in dict.fromkeys(users) if user not in parts], list(dict.fromkeys(parts))


def _called(row: Resource) -> str:
    return f"{row.noun} {row.id} ({row.name})" if row.name else f"{row.noun} {row.id}"


@cache
def resource_tables() -> dict[str, type[Resource]]:
    resource_modules("tables")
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
