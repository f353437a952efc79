"""From the keywords of a call to the spec that they stand for."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from steadyplant.errors import InputError

S = TypeVar("S", bound=BaseModel)

_FAULTS_NAMED = 5


def spec_of(schema: type[S], keywords: Mapping[str, Any]) -> S:
    """Raises InputError with a sentence for each fault. Arrays and series count as lists."""
    try:
        return schema.model_validate(_plain(keywords))
    except ValidationError as error:
        faults = error.errors()[:_FAULTS_NAMED]
        raise InputError(" ".join(_sentence(schema, fault) for fault in faults)) from None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(entry) for name, entry in value.items()}
    if hasattr(value, "to_list"):
        return value.to_list()
    return value.tolist() if hasattr(value, "tolist") else value


def _sentence(schema: type[BaseModel], fault: Mapping[str, Any]) -> str:
    place = ".".join(str(part)[:100] for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        return f"{place} is not a known field.{_nearest(schema, str(fault['loc'][-1])[:100], place)}"
    if fault["type"] == "missing":
        return f"{place} is missing."
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{place}: {message}." if place else f"{message[:1].upper()}{message[1:]}."


def _nearest(schema: type[BaseModel], name: str, place: str) -> str:
    """A hint at the field that was meant, which may be one level down, as `training.seed` is."""
    places = {field: field for field in schema.model_fields}
    for field, info in schema.model_fields.items():
        if isinstance(info.default, BaseModel):
            places = {
                inner: f'{field}={{"{inner}": ...}}' for inner in type(info.default).model_fields
            } | places
    meant = [places[match] for match in get_close_matches(name, places, n=1) if places[match] != place]
    return f" Did you mean {meant[0]}?" if meant else ""
