from typing import Annotated

from fastapi import Body
from pydantic import Field

from steadyplant.base.schema import Schema
from steadyplant.errors import LimitError
from steadyplant.models.flow import MAX_EVENTS, FlowAnswer, FlowRun
from steadyplant_app.http.routing import READ, api_router
from steadyplant_app.models.queries import models

router = api_router("flow")

_EXAMPLE = {"initial": {"x1": 1, "x2": 0}, "inputs": {"u": [0.5, -0.5]}, "times": [0.1, 0.35]}


class FlowBatch(Schema):
    runs: list[FlowRun] = Field(min_length=1, max_length=10_000)


class FlowAnswers(Schema):
    runs: list[FlowAnswer]


@router.post("/models/{model_id}/flow", openapi_extra=READ)
def flow(
    model_id: str, asked: Annotated[FlowRun | FlowBatch, Body(examples=[_EXAMPLE])]
) -> FlowAnswer | FlowAnswers:
    """The plant's state at any times, from an initial state and one input a control period.

    Send one run, or several as `runs`.
    """
    model = models.get(model_id)
    if isinstance(asked, FlowRun):
        return model.flow(asked)
    if (events := sum(run.events for run in asked.runs)) > MAX_EVENTS:
        raise LimitError(
            f"The runs have {events:,} periods and times, over {MAX_EVENTS:,}. Send fewer at once."
        )
    return FlowAnswers(runs=[model.flow(run) for run in asked.runs])
