from typing import Annotated

from fastapi import Path

from steadyplant.base.schema import Schema
from steadyplant_app.http.routing import api_router
from steadyplant_app.http.schemas import Name, Stored, example
from steadyplant_app.store.queries import rename, resource_tables
from steadyplant_app.store.tables import Resource

router = api_router("names")


class NameRequest(Schema):
    model_config = example(name="Tank 3, after cleaning")

    name: Name


class Named(Stored):
    name: str


def _add_route(collection: str, table: type[Resource]) -> None:
    noun = table.noun.lower().replace(" ", "_")

    @router.patch(
        f"/{collection}/{{{noun}_id}}",
        name=f"rename_{noun}",
        description=f"Name the {table.noun}. Nothing else about it changes.",
    )
    def endpoint(id: Annotated[str, Path(alias=f"{noun}_id")], request: NameRequest) -> Named:
        return Named.of(rename(table, id, request.name))


for _collection, _table in sorted(resource_tables().items()):
    _add_route(_collection, _table)
