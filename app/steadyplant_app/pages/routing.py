"""Routes that answer a browser: errors are pages, and a missing token leads to the sign-in."""

from http import HTTPStatus
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse

from steadyplant.errors import SteadyplantError
from steadyplant.plots.chart import Chart, View, as_json
from steadyplant_app.errors import NotFoundError
from steadyplant_app.http.bodies import JSON
from steadyplant_app.http.paging import Window
from steadyplant_app.http.problems import explain
from steadyplant_app.http.routing import Handler, Route
from steadyplant_app.pages.rendering import render

ROWS_LISTED = 50
NO_PAGE = "There is no page at this address."


class PageRoute(Route):
    def get_route_handler(self) -> Handler:
        guarded = super().get_route_handler()

        async def as_page(request: Request) -> Response:
            try:
                return await guarded(request)
            except HTTPException as error:
                if error.status_code != 401:
                    raise
                here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
                return RedirectResponse(f"/sign-in?{urlencode({'next': here})}", 303)
            except SteadyplantError as error:
                status = HTTPStatus.NOT_FOUND if isinstance(error, NotFoundError) else HTTPStatus.CONFLICT
                return render(request, "error.html", status, missing=status == 404, detail=str(error))
            except RequestValidationError:
                return render(request, "error.html", 404, missing=True, detail=NO_PAGE)

        return as_page


async def not_found(request: Request, error: Exception) -> Response:
    """The reply to an address that no route has: a page for a browser, and a problem for a program."""
    if request.url.path.startswith("/v1/") or "text/html" not in request.headers.get("accept", ""):
        return await explain(request, error)
    return render(request, "error.html", 404, missing=True, detail=NO_PAGE)


def page_router() -> APIRouter:
    return APIRouter(route_class=PageRoute, include_in_schema=False)


def piece_router() -> APIRouter:
    """For pieces of a page that a form asks for. Their errors are the API's, which the form can place."""
    return APIRouter(route_class=Route, include_in_schema=False)


def _window(page: Annotated[int, Query(ge=1, le=10**6)] = 1) -> Window:
    return Window(limit=ROWS_LISTED, offset=(page - 1) * ROWS_LISTED)


def _view(
    panel: Annotated[list[int] | None, Query()] = None,
    start: Annotated[float, Query(allow_inf_nan=False)] = -1e300,
    end: Annotated[float, Query(allow_inf_nan=False)] = 1e300,
) -> View:
    return View(panel, min(start, end), max(start, end))


Paged = Annotated[Window, Depends(_window)]
Suggested = Annotated[list[str], Query(alias="set", default_factory=list)]
"""Settings to fill in, as `option=value`, from a link in a message."""
Viewed = Annotated[View, Depends(_view)]


def panels(chart: Chart, view: View) -> Response:
    """The reply of a chart's `source`: the panels in view, in their order."""
    shown = [panel for index, panel in enumerate(chart.panels) if view.shows(index)]
    return Response(as_json(shown), media_type=JSON)
