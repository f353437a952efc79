from typing import Annotated, Any

from fastapi import Depends, Query, Response

from steadyplant.base.signals import distinct
from steadyplant.errors import InputError
from steadyplant.export.c import to_c
from steadyplant.export.fmu import to_fmu
from steadyplant.export.names import DEFAULT_NAME
from steadyplant.export.structured_text import to_structured_text
from steadyplant_app.http.bodies import BINARY, download, file_name
from steadyplant_app.http.routing import api_router
from steadyplant_app.models.queries import models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.queries import fetch

router = api_router("exports")

ONNX, C, ST, FMU = "application/octet-stream", "text/x-c", "text/plain", "application/zip"

_START = (
    "`NAME=LEVEL`, repeated. The export starts at rest under these inputs, by default each in the middle of "
    "its range. It may also name integrating outputs, and the outputs of a flow model."
)
_BINARIES = "For Windows, Linux and macOS. By default it has them if the service has the `fmu` extra."


def _levels(
    start: Annotated[list[str] | None, Query(description=_START, examples=[["qa=1.6"]])] = None,
) -> dict[str, float]:
    pairs = [_level(entry) for entry in start or []]
    distinct([name for name, _ in pairs], "signal")
    return dict(pairs)


def _level(entry: str) -> tuple[str, float]:
    name, _, level = entry.rpartition("=")
    try:
        return name, float(level)
    except ValueError:
        raise InputError(f"`start` is {entry[:100]!r}. Give NAME=LEVEL, with a decimal point.") from None


Start = Annotated[dict[str, float], Depends(_levels)]
Name = Annotated[
    str | None,
    Query(description="An identifier, by default `plant`. It also names the file.", examples=["tank"]),
]


def _identifier(name: str | None) -> str:
    return DEFAULT_NAME if name is None else name


def _file_name(model_id: str, name: str | None, suffix: str) -> str:
    row = fetch(ModelRow, model_id)
    return file_name(row, suffix) if name is None and row.name else _identifier(name) + suffix


def _file_of(kind: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {kind: BINARY}}}}


@router.get("/models/{model_id}/onnx", **_file_of(ONNX))
def export_onnx(model_id: str, start: Start) -> Response:
    """One step as an ONNX graph, state in and state out, in the plant's units."""
    from steadyplant.export.onnx import to_onnx  # Loading onnx would slow every start of the service.

    return download(to_onnx(models.get(model_id), start), file_name(fetch(ModelRow, model_id), ".onnx"), ONNX)


@router.get("/models/{model_id}/c", **_file_of(C))
def export_c(model_id: str, start: Start, name: Name = None) -> Response:
    """One step as a C99 file with no dependencies. Every identifier in it starts with `name`."""
    code = to_c(models.get(model_id), start, _identifier(name))
    return download(code.encode(), _file_name(model_id, name, ".c"), C)


@router.get("/models/{model_id}/st", **_file_of(ST))
def export_structured_text(model_id: str, start: Start, name: Name = None) -> Response:
    """One step as a function block for a PLC, in IEC 61131-3 Structured Text. It is called FB_ and `name`."""
    code = to_structured_text(models.get(model_id), start, _identifier(name))
    return download(code.encode(), _file_name(model_id, name, ".st"), ST)


@router.get("/models/{model_id}/fmu", **_file_of(FMU))
def export_fmu(
    model_id: str,
    start: Start,
    name: Name = None,
    version: Annotated[int, Query(ge=2, le=3, description="Of FMI.")] = 3,
    binaries: Annotated[bool | None, Query(description=_BINARIES)] = None,
) -> Response:
    """A co-simulation FMU. `name` is its model identifier."""
    content = to_fmu(models.get(model_id), start, _identifier(name), version, binaries)
    return download(content, _file_name(model_id, name, ".fmu"), FMU)
