from typing import Annotated, Any, Literal

from fastapi import Body, Header, Query, Response

from steadyplant.planning import PlantTest, PlantTestSpec, RoughPlant, plan_test
from steadyplant_app.http.bodies import JSON, download
from steadyplant_app.http.routing import READ, api_router
from steadyplant_app.http.schemas import example
from steadyplant_app.models.queries import models

router = api_router("test plans")

CSV = "text/csv"
_EXAMPLE = {"input_limits": {"qa": [1.3, 1.9]}, "output_limits": {"h1": [0.4, 0.9]}, "hold": 4}
_ROUTE: dict[str, Any] = {
    "response_model": PlantTest,
    "responses": {200: {"content": {CSV: {"schema": {"type": "string"}}}}},
    "openapi_extra": READ,
}

Format = Annotated[Literal["json", "csv"] | None, Query(description="By default as `Accept` says, or JSON.")]
Accept = Annotated[str, Header(include_in_schema=False)]


class RoughTestRequest(PlantTestSpec, RoughPlant):
    model_config = example(
        sample_time=60,
        gains={"top": {"reflux": 13, "steam": -19}, "bottom": {"reflux": 7, "steam": -19}},
        settling_time=4000,
        input_limits={"reflux": [1.8, 2.1], "steam": [1.6, 1.8]},
    )


@router.post("/models/{model_id}/test-plan", **_ROUTE)
def plan_model_test(
    model_id: str,
    request: Annotated[PlantTestSpec, Body(examples=[_EXAMPLE])],
    format: Format = None,
    accept: Accept = "",
) -> Response:
    """The test that would best improve this model, and the grades to expect. Nothing is stored."""
    return _reply(plan_test(models.get(model_id), request), format, accept)


@router.post("/test-plan", **_ROUTE)
def plan_first_test(request: RoughTestRequest, format: Format = None, accept: Accept = "") -> Response:
    """The inputs of a first test, from rough gains and settling times. Nothing is stored."""
    return _reply(plan_test(request, request), format, accept)


def _reply(test: PlantTest, format: str | None, accept: str) -> Response:
    if format == "csv" or (format is None and CSV in accept):
        return download(test.to_csv(), "test-plan.csv", CSV)
    return Response(test.model_dump_json(), media_type=JSON)
