"""The base of every spec and result, which the library, the API and the store all share."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import CoreSchema


def _stop_at_first_fault(node: Any) -> None:
    """In every list of a schema. A fault for each of a million nulls would take a gigabyte to describe."""
    if isinstance(node, dict):
        if node.get("type") == "list":
            node["fail_fast"] = True
        node = [inner for key, inner in node.items() if key not in ("default", "metadata")]
    if isinstance(node, list | tuple):
        for inner in node:
            _stop_at_first_fault(inner)


class Schema(BaseModel):
    """Immutable, with unknown fields and non-finite numbers refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        with suppress(LookupError):  # A schema that holds itself is changed once it is whole.
            _stop_at_first_fault(handler.resolve_ref_schema(schema))
        return schema


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"a range is [low, high], but {ends[0]:g} is above {ends[1]:g}")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_ordered)]
