"""Lists, newest first, a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import Field
from sqlalchemy import ColumnElement, func, select

from steadyplant.base.schema import Schema
from steadyplant_app.store.database import reading
from steadyplant_app.store.tables import Listed

T = TypeVar("T")
L = TypeVar("L", bound=Listed)


class Page(Schema, Generic[T]):
    items: list[T]
    total: int = Field(description="Of all pages.")
    limit: int
    offset: int


@dataclass(frozen=True)
class Window:
    limit: Annotated[int, Query(ge=1, le=1000)] = 100
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0


Paging = Annotated[Window, Depends()]


def page(table: type[L], show: Callable[[L], T], window: Window, *conditions: ColumnElement[bool]) -> Page[T]:
    """The rows that meet the conditions, each turned into a reply by `show`."""
    rows = select(table).where(*conditions).order_by(table.created_at.desc(), table.id)
    with reading() as db:
        total = db.execute(select(func.count()).select_from(table).where(*conditions)).scalar_one()
        items = [show(row) for row in db.scalars(rows.limit(window.limit).offset(window.offset))]
    return Page(items=items, total=total, limit=window.limit, offset=window.offset)
