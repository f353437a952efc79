"""Every error as RFC 9457 problem JSON, whose `detail` names the cause and the mend."""

import errno
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException

from steadyplant.base.schema import Schema
from steadyplant.errors import SteadyplantError
from steadyplant_app.errors import ConflictError, NotFoundError, QueueFullError, SetupError
from steadyplant_app.journal import note, request_id
from steadyplant_app.store.database import OUTAGES, describe, is_full

MEDIA_TYPE = "application/problem+json"
EXPECTED = (SteadyplantError, RequestValidationError, HTTPException, *OUTAGES)
NOT_JSON = "The body was not sent as JSON. Add the header `Content-Type: application/json`."

_STATUS: dict[type, int] = {NotFoundError: 404, ConflictError: 409, QueueFullError: 429, SetupError: 503}
_FAULTS_NAMED = 5
_FAULTS_LISTED = 50
_DISK_FULL = "The server's disk is full, so nothing was stored. Free some space, then send this again."


class FieldFault(Schema):
    path: list[str | int] = Field(description="Leads to the field in the request.")
    message: str


class Problem(Schema):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    request_id: str | None
    errors: list[FieldFault] = Field(
        [], description="The first fields that were refused, if it lies with fields."
    )


_CONTENT = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request cannot be used as it is.", "content": _CONTENT},
    "5XX": {"description": "The service cannot answer now.", "content": _CONTENT},
}


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, errors: Sequence[FieldFault] = ()
) -> Response:
    detail = detail.encode(errors="backslashreplace").decode()
    body = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        request_id=request_id.get(),
        errors=list(errors),
    )
    retry = {"Retry-After": "5"} if status in (429, 503) else {}
    return Response(body.model_dump_json(), status, {**retry, **(headers or {})}, MEDIA_TYPE)


async def explain(request: Request, error: Exception) -> Response:
    """The reply to one of the `EXPECTED` errors."""
    if isinstance(error, SteadyplantError):
        return problem(_STATUS.get(type(error), 422), str(error))
    if isinstance(error, RequestValidationError):
        return _invalid(error)
    if isinstance(error, HTTPException):
        return _http(request, error)
    return _outage(error)


def _invalid(error: RequestValidationError) -> Response:
    """The stock handler echoes the input, which may be huge, or NaN and so not JSON."""
    faults = error.errors()
    sentences = [_sentence(fault) for fault in faults[:_FAULTS_NAMED]]
    if len(faults) > _FAULTS_NAMED:
        sentences.append(f"There are {len(faults) - _FAULTS_NAMED} more faults.")
    fields = [
        FieldFault(
            path=[part if isinstance(part, int) else part[:200] for part in fault["loc"][1:]],
            message=_message(fault),
        )
        for fault in faults[:_FAULTS_LISTED]
    ]
    return problem(422, " ".join(sentences), errors=fields)


def _message(fault: Mapping[str, Any]) -> str:
    return fault["msg"].removeprefix("Value error, ").rstrip(".")


def _sentence(fault: Mapping[str, Any]) -> str:
    place = ".".join(str(part)[:100] for part in fault["loc"][1:]) or "The body"
    if fault["loc"] == ("body",) and isinstance(fault.get("input"), bytes):
        return NOT_JSON
    if fault["type"] == "json_invalid":
        return f"The body is not JSON: {fault['ctx']['error']}. Mend it there."
    if fault["type"] == "extra_forbidden":
        return f"{place} is not a known field. Check its spelling against /docs."
    if fault["type"] == "missing":
        return f"{place} is missing. Add it to the request."
    return f"{place}: {_message(fault)}."


def _http(request: Request, error: HTTPException) -> Response:
    if getattr(error.__cause__, "errno", None) == errno.ENOSPC:
        return problem(507, _DISK_FULL)
    detail = error.detail
    if error.status_code in (404, 405):
        detail = f"There is no {request.method} {request.url.path[:200]}. The routes are listed at /docs."
    return problem(error.status_code, detail, error.headers)


def _outage(error: Exception) -> Response:
    note("the store failed", "error", reason=describe(error))
    if is_full(error):
        return problem(507, _DISK_FULL)
    return problem(503, "The store does not answer. Try again shortly; the service's log has the reason.")
