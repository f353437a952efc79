"""The class of every route, which checks the token and the size before it reads a body."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response, params
from fastapi.routing import APIRoute

from steadyplant_app.http.access import authorise
from steadyplant_app.http.bodies import LimitedRequest
from steadyplant_app.http.problems import PROBLEMS

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

# Marks to give as a route's `openapi_extra`; join them with `|`. Unmarked, a GET needs a `read` token and
# any other method a `full` one, and only forms may be as large as an upload.
PUBLIC: dict[str, Any] = {"x-scope": "public"}
READ: dict[str, Any] = {"x-scope": "read"}
UPLOAD: dict[str, Any] = {"x-upload": True}


class Route(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        marks = {"x-scope": "read" if set(options.get("methods") or ["GET"]) == {"GET"} else "full"}
        marks |= options.get("openapi_extra") or {}
        self.needs = marks["x-scope"]
        security: list[dict[str, list[str]]] = [] if self.needs == "public" else [{"token": []}]
        options["openapi_extra"] = {**marks, "security": security}
        super().__init__(path, endpoint, **options)
        self.takes_form = self.body_field is not None and isinstance(self.body_field.field_info, params.Form)
        self.computes = self.needs == "read" and self.methods == {"POST"}
        """Whether it answers a question and stores nothing, as a control loop asks at every sample."""
        self.upload = self.takes_form or "x-upload" in marks

    def get_route_handler(self) -> Handler:
        answer = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if self.needs != "public":
                await authorise(request, self.needs)
            return await answer(LimitedRequest(request, self.upload))

        return guarded


def api_router(tag: str, prefix: str = "/v1") -> APIRouter:
    """The `router` of a resource. The name of each function is its operation id."""
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=Route,
        responses=PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
    )
