"""What stored things are called, and where their pages are."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

from sqlalchemy import ColumnElement, select

from steadyplant.plots.wording import words
from steadyplant.report.sentences import mapping
from steadyplant_app.jobs.tables import Outcome, Status
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import fetch, resource_tables
from steadyplant_app.store.tables import Resource

R = TypeVar("R", bound=Resource)

_NOUNS = {"trial": "run"}
_MOST_CHOICES = 200


@dataclass(frozen=True)
class Link:
    id: str
    name: str
    noun: str
    address: str

    @classmethod
    def of(cls, row: Resource) -> "Link":
        noun = _NOUNS.get(row.noun, row.noun)
        return cls(row.id, _name(row, noun), noun, f"/{row.__tablename__}/{row.id}")


def _name(row: Resource, noun: str) -> str:
    if row.name:
        return row.name
    if isinstance(row, ModelRow) and row.brief and row.brief.inputs and row.brief.outputs:
        return mapping(row.brief.inputs, row.brief.outputs)
    return f"{words(noun)} of {row.created_at:%d %b, %H:%M:%S}"


def _is_finished(row: Resource) -> bool:
    return not isinstance(row, Outcome) or row.status == Status.SUCCEEDED


def link(collection: str, id: str) -> Link:
    return Link.of(fetch(resource_tables()[collection], id))


def next_name(table: type[Resource], noun: str, *conditions: ColumnElement[bool]) -> str:
    """Such as `Run 3`, for a form to propose."""
    with reading() as db:
        taken = list(db.scalars(select(table.name).where(*conditions)))
    return next(name for k in count(len(taken) + 1) if (name := f"{noun} {k}") not in taken)


def choices(
    table: type[R], *conditions: ColumnElement[bool], suits: Callable[[R], bool] = lambda _: True
) -> dict[str, str]:
    """The newest finished things of a kind, by id. Those with the same name are told apart by their time."""
    newest = select(table).where(*conditions).order_by(table.created_at.desc()).limit(_MOST_CHOICES)
    with reading() as db:
        rows = [row for row in db.scalars(newest) if _is_finished(row) and suits(row)]
    names = [Link.of(row).name for row in rows]
    return {
        row.id: name if names.count(name) == 1 else f"{name} ({row.created_at:%d %b, %H:%M:%S})"
        for row, name in zip(rows, names, strict=True)
    }
