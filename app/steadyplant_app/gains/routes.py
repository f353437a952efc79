from typing import Annotated

from fastapi import Body

from steadyplant.analysis.gains import Gains, GainsRequest, gains
from steadyplant_app.http.routing import READ, api_router
from steadyplant_app.models.queries import models

router = api_router("gains")

_EXAMPLE = {"operating_point": {"qa": 1.6, "qb": 2.0}, "step": {"qa": 0.1}}


@router.get("/models/{model_id}/gains")
def get_gains(model_id: str) -> Gains:
    """Signed gains, dead times, step responses and relative gains, at the training rows' mean inputs."""
    return gains(models.get(model_id))


@router.post("/models/{model_id}/gains", openapi_extra=READ)
def get_gains_at(model_id: str, request: Annotated[GainsRequest, Body(examples=[_EXAMPLE])]) -> Gains:
    """The same at a chosen operating point, with chosen steps. Nothing is stored."""
    return gains(models.get(model_id), request)
