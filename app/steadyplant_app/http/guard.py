"""The one middleware: it keeps other web sites out, and gives each request an id, a log line and a count."""

import re
import traceback
from functools import lru_cache
from random import getrandbits
from time import perf_counter

from prometheus_client import Histogram
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steadyplant.base.hosts import is_loopback
from steadyplant_app.http.problems import problem
from steadyplant_app.journal import note, request_id
from steadyplant_app.settings import settings

_SECONDS = Histogram(
    "steadyplant_request_seconds",
    "Time to answer a request.",
    ["operation", "status"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
_seconds = lru_cache(maxsize=None)(_SECONDS.labels)

_USABLE_ID = re.compile(rb"[\w.-]{1,64}")
_POLLED = {"get_job", "jobs_page", "job_page", "job_chart", "get_health", "get_readiness", "get_metrics"}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        began = perf_counter()
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        id = given if given and _USABLE_ID.fullmatch(given) else b"%016x" % getrandbits(64)
        request_id.set(id.decode())
        status = 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = (b"x-request-id", id), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message.get("headers", ()), *marks]
            await send(message)

        origin = None if scope["method"] in ("GET", "HEAD") else headers.get(b"origin")
        refusal = _refusal(headers.get(b"host", b""), origin)
        try:
            await (problem(*refusal) if refusal else self.app)(scope, receive, send_marked)
        except ClientDisconnect:
            status = 499
        except Exception:
            note("request failed", "error", traceback=traceback.format_exc())
            if not status:
                detail = (
                    f"The service has a fault. Report it with what its log says of request {id.decode()}."
                )
                await problem(500, detail)(scope, receive, send_marked)
        _record(scope, status, perf_counter() - began)


@lru_cache(maxsize=64)
def _refusal(host: bytes, origin: bytes | None) -> tuple[int, str] | None:
    """A page of another site can reach a local port by rebinding its own name, or by posting a form."""
    allowed = settings().allowed_hosts
    address = host.decode("latin-1").lower()
    name = _without_port(address)
    # Off loopback every route needs a token, which such a page does not have.
    any_name = not allowed and not is_loopback(settings().host)
    if not (any_name or is_loopback(name) or name in allowed):
        return 400, f"The host {name[:100]!r} is not served here. Add it to STEADYPLANT_ALLOWED_HOSTS."
    if origin is not None:
        site = origin.decode("latin-1").lower().partition("://")[2]
        if site != address and site not in allowed:
            return 403, "The request comes from a page of another site. Use this service's own pages."
    return None


def _without_port(address: str) -> str:
    return re.sub(r":\d*$", "", address).strip("[]")


def _record(scope: Scope, status: int, seconds: float) -> None:
    route = scope.get("route")
    operation = getattr(route, "name", "other")
    _seconds(operation, status).observe(seconds)
    # Polls and control loops would drown everything else.
    routine = status == 200 and (operation in _POLLED or getattr(route, "computes", False))
    # The query and the headers stay out of the log, since either may hold a secret.
    note(
        "request",
        "debug" if routine else "info",
        method=scope["method"],
        path=scope["path"],
        status=status,
        ms=round(1000 * seconds, 2),
        token_id=scope.get("state", {}).get("token_id"),
    )
