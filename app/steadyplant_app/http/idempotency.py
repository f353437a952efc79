"""`Idempotency-Key`: a POST that is sent again answers with what the first one made."""

from hashlib import file_digest, sha256
from typing import Annotated

from anyio import to_thread
from fastapi import Depends, Header, Request
from starlette.datastructures import FormData

from steadyplant_app.http.bodies import MULTIPART, media_type
from steadyplant_app.store.queries import Idempotency

_Key = Header(min_length=1, max_length=255, description="Any unique text. Makes it safe to send this again.")


async def _idempotency(
    request: Request, idempotency_key: Annotated[str | None, _Key] = None
) -> Idempotency | None:
    if idempotency_key is None:
        return None
    if request.scope["route"].takes_form or media_type(request) == MULTIPART:
        content = await to_thread.run_sync(_digest_form, await request.form())
    else:
        content = sha256(await request.body()).hexdigest()
    return Idempotency(
        key=_digest(request.state.token_id, idempotency_key),
        request=_digest(request.url.path, request.url.query, content),
    )


IdempotencyKey = Annotated[Idempotency | None, Depends(_idempotency)]


def _digest_form(form: FormData) -> str:
    """Of the fields and not of the body, whose boundary differs each time it is sent."""
    parts = []
    for name, value in form.multi_items():
        if isinstance(value, str):
            parts.append((name, value))
        else:
            parts.append((name, file_digest(value.file, "sha256").hexdigest()))  # type: ignore[call-overload]
            value.file.seek(0)
    return _digest(*parts)


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()
