"""The question before a deletion, which says what goes and what stands in the way."""

from fastapi import Request, Response

from steadyplant_app.jobs.tables import Outcome
from steadyplant_app.pages.names import Link
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import page_router
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import dependents, get, resource_tables
from steadyplant_app.store.tables import Resource

router = page_router()


def delete_page(request: Request, id: str) -> Response:
    collection = request.url.path.split("/")[1]
    with reading() as db:
        row = get(db, resource_tables()[collection], id)
        users, parts = dependents(db, row)
    busy = [one for one in (row, *parts) if isinstance(one, Outcome) and one.job and one.job.active]
    return render(
        request,
        "delete.html",
        thing=Link.of(row),
        users=list(map(Link.of, users)),
        busy=list(map(Link.of, busy)),
        going=list(map(Link.of, parts)),
        then=_owner(row),
    )


def _owner(row: Resource) -> str:
    """The page that listed it."""
    for noun in ("controller", "model"):
        if id := getattr(row, f"{noun}_id", None):
            return f"/{noun}s/{id}"
    return "/models" if row.noun == "model" else "/"


for _collection in resource_tables():
    router.get(f"/{_collection}/{{id}}/delete")(delete_page)
