"""The FastAPI application, put together from the `router` in each resource's `routes.py`."""

import mimetypes
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline

import steadyplant
from steadyplant_app.discovery import resource_modules
from steadyplant_app.http.guard import Guard
from steadyplant_app.http.problems import EXPECTED, Problem, explain
from steadyplant_app.http.routing import Route
from steadyplant_app.pages.routing import not_found


def create_app() -> FastAPI:
    # The registry of Windows may call a script plain text, which a browser then refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    resource_modules("tables")
    routes = [route for module in resource_modules("routes") for route in module.router.routes]
    if unguarded := [r.path for r in routes if isinstance(r, APIRoute) and not isinstance(r, Route)]:
        raise TypeError(f"{unguarded} would check no token. Make their router with `api_router`.")
    # The stock /docs loads its scripts from the internet, which a plant does not have.
    app = FastAPIOffline(
        title="steadyplant",
        summary=steadyplant.__doc__,
        version=steadyplant.__version__,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    # The router tries them in turn, which would take longer than a step of a control loop does.
    app.router.routes.extend(sorted(routes, key=lambda route: not getattr(route, "computes", False)))
    app.add_middleware(Guard)
    for kind in EXPECTED:
        app.add_exception_handler(kind, explain)
    app.add_exception_handler(404, not_found)
    app.openapi = lambda: _document(app)  # type: ignore[method-assign]
    return app


def _document(app: FastAPI) -> dict[str, Any]:
    """The OpenAPI document, with the components that every route refers to."""
    document = FastAPI.openapi(app)
    document["paths"] = dict(sorted(document["paths"].items()))
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= {**problem.pop("$defs"), "Problem": problem}
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document
