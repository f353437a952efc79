"""A short way to the endpoints that control loops call.

FastAPI's router and general handler each take longer than a step of a model does. An `async` endpoint whose
parameters are only strings from the path, one JSON body or the request is called without them, to the same
effect.
"""

from collections.abc import Callable, Coroutine
from inspect import isclass, iscoroutinefunction
from typing import Any, get_type_hints

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter
from starlette.types import ASGIApp, Receive, Scope, Send

from steadyplant.errors import InputError
from steadyplant_app.http.bodies import JSON, media_type, parse
from steadyplant_app.http.problems import EXPECTED, NOT_JSON, explain

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class Shortcut:
    """Middleware that answers a POST to a direct route before the router has tried all the others."""

    def __init__(self, app: ASGIApp, routes: list[APIRoute]) -> None:
        self.app = app
        self.routes = [(route, route.get_route_handler()) for route in routes if route.methods == {"POST"}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route, handler in self.routes if scope.get("method") == "POST" else ():
            if match := route.path_regex.match(scope["path"]):
                scope.update(route=route, path_params=match.groupdict())
                request = Request(scope, receive)
                try:
                    response = await handler(request)
                except EXPECTED as error:
                    response = await explain(request, error)
                return await response(scope, receive, send)
        return await self.app(scope, receive, send)


def direct_handler(route: APIRoute) -> Handler | None:
    """None if the route needs more than this gives."""
    if not iscoroutinefunction(route.endpoint) or route.dependencies:
        return None
    kinds = get_type_hints(route.endpoint, include_extras=True)
    kinds.pop("return", None)
    strings = [name for name, kind in kinds.items() if kind is str and name in route.param_convertors]
    requests = [name for name, kind in kinds.items() if kind is Request]
    bodies = [name for name, kind in kinds.items() if isclass(kind) and issubclass(kind, BaseModel)]
    if len(strings + requests + bodies[:1]) != len(kinds) or route.response_model is None:
        return None
    if len(route.dependant.body_params) != len(bodies) or len(strings) != len(route.param_convertors):
        return None
    dump = TypeAdapter(route.response_model).dump_json

    async def direct(request: Request) -> Response:
        arguments = request.path_params | dict.fromkeys(requests, request)
        for name in bodies:
            if media_type(request) != JSON:
                raise InputError(NOT_JSON)
            arguments[name] = parse(kinds[name], await request.body())
        reply = await route.endpoint(**arguments)
        if isinstance(reply, Response):
            return reply
        return Response(dump(reply, by_alias=True), route.status_code or 200, media_type=JSON)

    return direct
