from pydantic import Field

from steadyplant.analysis.linearization import Linearization, linearize
from steadyplant.base.schema import Schema
from steadyplant.control.spec import Number
from steadyplant_app.http.routing import READ, api_router
from steadyplant_app.http.schemas import example
from steadyplant_app.models.queries import models

router = api_router("linearization")


class LinearizationRequest(Schema):
    model_config = example(inputs={"qa": 1.6, "qb": 2.0})

    inputs: dict[str, Number] = Field(description="The constant value of each input.")
    dead_times_apart: bool = Field(
        False,
        description="List the dead times as `taps`, rather than as states of A.",
    )


@router.post("/models/{model_id}/linearize", openapi_extra=READ)
def linearize_model(model_id: str, request: LinearizationRequest) -> Linearization:
    """The equilibrium for a constant input, and A, B, C, D around it in the plant's units."""
    return linearize(models.get(model_id), request.inputs, request.dead_times_apart)
