"""Reading request bodies within their limits, and sending files."""

import re
from operator import itemgetter
from typing import Any, TypeVar, get_origin
from urllib.parse import quote

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.types import Message, Receive

from steadyplant.errors import InputError
from steadyplant_app.settings import MIB, settings
from steadyplant_app.store.tables import Resource

M = TypeVar("M", bound=BaseModel)

JSON = "application/json"
MULTIPART = "multipart/form-data"
BINARY = {"schema": {"type": "string", "format": "binary"}}
"""A file, in the OpenAPI document."""


class LimitedRequest(Request):
    """Refuses a body over the limit: unread if its length is declared, or else as it passes the limit."""

    def __init__(self, request: Request, upload: bool) -> None:
        files = upload and media_type(request) != JSON
        limit = settings().max_upload_bytes if files else settings().max_json_bytes
        declared = request.headers.get("content-length")
        if declared and int(declared) > limit:
            raise _too_large(limit)
        super().__init__(request.scope, request.receive if declared else _counted(request.receive, limit))

    async def json(self) -> Any:
        # Quicker than the standard parser, and it refuses half a surrogate pair, which no store can hold.
        try:
            return from_json(await self.body())
        except ValueError as error:
            raise HTTPException(422, f"The body is not JSON: {error}. Mend it there.") from None


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def parse(schema: type[M], body: bytes) -> M:
    """JSON to a schema in one pass, for routes that read their own body."""
    try:
        return schema.model_validate_json(body)
    except ValidationError as error:
        raise _as_fault_of_request(error) from None


async def read_file(request: Request, schema: type[M]) -> tuple[bytes, M]:
    """The body itself or a form's `file`, with the other fields of the form and the query."""
    fields = request.query_params.multi_items()
    if media_type(request) != MULTIPART:
        content = await request.body()
    else:
        async with request.form() as form:
            files = form.getlist("file")
            if len(files) != 1 or isinstance(files[0], str):
                raise InputError("The form needs one `file`. With curl, that is `-F file=@NAME`.")
            content = await files[0].read()
            for name, value in form.multi_items():
                if name != "file":
                    text = value if isinstance(value, str) else (await value.read()).decode(errors="replace")
                    fields.append((name, text))
    given: dict[str, Any] = {}
    for name, text in filter(itemgetter(1), fields):
        repeats = name in schema.model_fields and get_origin(schema.model_fields[name].annotation) is list
        given[name] = [*given.get(name, []), text] if repeats else text
    try:
        return content, schema.model_validate(given)
    except ValidationError as error:
        raise _as_fault_of_request(error) from None


def json_or_file(schema: type[BaseModel], kind: str, fields: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes JSON, or what `read_file` reads."""
    form = _inlined(fields)
    form |= {"properties": {"file": BINARY["schema"], **form["properties"]}, "required": ["file"]}
    content = {JSON: {"schema": _inlined(schema)}, kind: BINARY, MULTIPART: {"schema": form}}
    return {"requestBody": {"required": True, "content": content}}


def download(content: bytes, filename: str, kind: str = "application/octet-stream") -> Response:
    return Response(content, media_type=kind, headers=disposition(filename))


def disposition(filename: str, how: str = "attachment") -> dict[str, str]:
    """The header that names a file (RFC 6266): in ASCII, which is all that curl reads, and in full."""
    plain = re.sub(r"[^\w .,()+-]", "_", filename, flags=re.ASCII)
    full = quote(filename, safe="")
    return {"Content-Disposition": f"{how}; filename=\"{plain}\"; filename*=UTF-8''{full}"}


def file_name(row: Resource, suffix: str) -> str:
    """The row's name, without what a file system would refuse or take for a path; or else its id."""
    stem = re.sub(r'[\\/:*?"<>|]', "_", row.name or "").encode()[:200].decode(errors="ignore").strip(". ")
    return (stem.removesuffix(suffix) or row.id) + suffix


def _counted(receive: Receive, limit: int) -> Receive:
    seen = 0

    async def counting() -> Message:
        nonlocal seen
        message = await receive()
        seen += len(message.get("body", b""))
        if seen > limit:
            raise _too_large(limit)
        return message

    return counting


def _too_large(limit: int) -> HTTPException:
    return HTTPException(
        413,
        f"The request is larger than the limit of {limit / MIB:.4g} MiB. Send less, or send it in pieces.",
    )


def _as_fault_of_request(error: ValidationError) -> RequestValidationError:
    faults = error.errors(include_url=False, include_input=False)
    return RequestValidationError([{**fault, "loc": ("body", *fault["loc"])} for fault in faults])


def _inlined(schema: type[BaseModel]) -> dict[str, Any]:
    """A JSON schema without references, since FastAPI lists as components only the bodies that it reads."""
    document = schema.model_json_schema()
    definitions = document.pop("$defs", {})

    def resolved(node: Any) -> Any:
        if isinstance(node, list):
            return [resolved(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return resolved(definitions[node["$ref"].rpartition("/")[2]])
        return {key: resolved(value) for key, value in node.items()}

    return resolved(document)
