"""From the keywords of a call to the spec that they stand for."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from steadyplant.base.schema import Schema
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


class _Levels(Schema):
    levels: dict[str, float]


def levels_of(given: Mapping[str, float] | None) -> dict[str, float]:
    """A finite number for each of some signals."""
    return spec_of(_Levels, {"levels": {} if given is None else given}).levels


def is_named(value: Any) -> bool:
    """Whether it has entries by name: a mapping, or a row of a pandas frame."""
    row = hasattr(value, "iloc") and value.ndim == 1 and all(isinstance(name, str) for name in value.index)
    return row or isinstance(value, Mapping)


def _plain(value: Any) -> Any:
    if is_named(value):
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
