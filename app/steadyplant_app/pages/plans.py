"""Planning a plant test, from a model or from rough gains."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Annotated

from fastapi import Query, Request, Response

from steadyplant.planning import PlantTest, PlantTestSpec, plan_test
from steadyplant.plots.plan import plan_chart
from steadyplant_app.http.routing import READ
from steadyplant_app.models.queries import models
from steadyplant_app.pages.forms import Form
from steadyplant_app.pages.model_forms import ask, model_form
from steadyplant_app.pages.names import link
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import page_router, piece_router
from steadyplant_app.plans.routes import RoughTestRequest

router, pieces = page_router(), piece_router()

Lines = Annotated[str, Query(max_length=2000)]


@router.get("/models/{model_id}/test-plan")
def plan_page(request: Request, model_id: str) -> Response:
    return ask(request, "plans/next.html", model_id, model_form(PlantTestSpec, model_id))


@router.get("/test-plan")
def first_plan_page(request: Request, inputs: Lines = "", outputs: Lines = "") -> Response:
    form = Form(RoughTestRequest, inputs=_names(inputs), outputs=_names(outputs))
    return render(request, "plans/first.html", form=form)


@pieces.post("/models/{model_id}/test-plan", openapi_extra=READ)
def planned(request: Request, model_id: str, spec: PlantTestSpec) -> Response:
    model = models.get(model_id)
    name = f"Test of {link('models', model_id).name}"
    return _shown(request, plan_test(model, spec), name, model.definition.units)


@pieces.post("/test-plan", openapi_extra=READ)
def first_planned(request: Request, spec: RoughTestRequest) -> Response:
    return _shown(request, plan_test(spec, spec), "First test", {})


def _shown(request: Request, test: PlantTest, name: str, units: Mapping[str, str | None]) -> Response:
    """A plan is not stored, so its file comes with it."""
    csv = b64encode(test.to_csv()).decode()
    return render(request, "plans/plan.html", test=test, chart=plan_chart(test, units), name=name, csv=csv)


def _names(lines: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, lines.splitlines()))))
