"""Fields that many resources have."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from steadyplant.base.schema import Schema

Name = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$", description="A label of your own.")]


def example(**body: Any) -> ConfigDict:
    """The `model_config` of a request with this example in the OpenAPI document."""
    return ConfigDict(json_schema_extra={"examples": [body]})


class Stored(Schema):
    id: str
    created_at: datetime

    @classmethod
    def of(cls, row: object, *documents: BaseModel | None, **fields: Any) -> Self:
        """A reply with the fields of the row, of the documents and of the keywords.

        Later sources win. A document that is None leaves its fields at their defaults.
        """
        found: dict[str, Any] = {}
        for source in (row, *documents):
            found |= {name: getattr(source, name) for name in cls.model_fields if hasattr(source, name)}
        return cls.model_validate(found | fields)
