from typing import Annotated

from anyio import to_thread
from fastapi import Body
from pydantic import Field

from steadyplant.control.design import Design
from steadyplant.control.spec import ControllerSpec, Step, StepRequest
from steadyplant.errors import InputError
from steadyplant.models.mismatch import MismatchBound
from steadyplant_app.controllers.queries import build, controllers
from steadyplant_app.controllers.tables import ControllerRow
from steadyplant_app.http.idempotency import IdempotencyKey
from steadyplant_app.http.paging import Page, Paging, page
from steadyplant_app.http.routing import READ, api_router
from steadyplant_app.http.schemas import Name, Stored, example
from steadyplant_app.store.queries import create, delete, fetch
from steadyplant_app.verifications.queries import mismatch_of

router = api_router("controllers")

_STEP = {
    "measurement": {"h1": 0.65, "h2": 0.66},
    "applied": {"qa": 1.6, "qb": 2.0},
    "reference": {"h1": 0.7, "h2": 0.6},
}
_QUICK_WORK = 20_000_000
"""A step of up to a few milliseconds runs on the event loop: in a thread it would wait on the loop anyway."""


class ControllerRequest(ControllerSpec):
    model_config = example(model_id="...", input_limits={"qa": [1.0, 2.2], "qb": [1.2, 2.7]})

    model_id: str
    verification_id: str | None = Field(
        None, description="A `mismatch` verification of the model, whose bounds tighten the output limits."
    )
    name: Name = ""


class Controller(Design, Stored):
    name: str
    model_id: str
    verification_id: str | None
    mismatch: MismatchBound | None
    spec: ControllerSpec
    """What was asked for."""


def show(row: ControllerRow) -> Controller:
    """A design without a margin is an earlier release's. Steps follow today's tuning, so that is shown."""
    if row.design.margin is not None:
        return Controller.of(row, row.design)
    try:
        return Controller.of(row, controllers.get(row.id).design)
    except InputError as refusal:
        return Controller.of(row, row.design, notes=[f"This controller can no longer be run. {refusal}"])


@router.post("/controllers", status_code=201)
def create_controller(request: ControllerRequest, key: IdempotencyKey) -> Controller:
    """Design a predictive controller on a certified model. Read `guarantees` for what is proved of it."""
    settings = set(ControllerSpec.model_fields)
    row = ControllerRow(
        spec=ControllerSpec(**request.model_dump(include=settings)), **request.model_dump(exclude=settings)
    )
    if request.verification_id is not None:
        row.mismatch = mismatch_of(request.verification_id, request.model_id).bound
    row.design = build(row).design
    row = create(row, key)
    controllers.get(row.id)  # So that the first step is as quick as the rest.
    return show(row)


@router.get("/controllers")
def list_controllers(paging: Paging) -> Page[Controller]:
    """List controllers, newest first."""
    return page(ControllerRow, show, paging)


@router.get("/controllers/{controller_id}")
def get_controller(controller_id: str) -> Controller:
    """A controller's settings and guarantees."""
    return show(fetch(ControllerRow, controller_id))


@router.delete("/controllers/{controller_id}", status_code=204)
def delete_controller(controller_id: str) -> None:
    """Delete a controller and its trials."""
    delete(ControllerRow, controller_id)


@router.post("/controllers/{controller_id}/step", openapi_extra=READ)
async def step_controller(
    controller_id: str, request: Annotated[StepRequest, Body(examples=[_STEP])]
) -> Step:
    """The input to apply now. Nothing is stored, so a step is safe to repeat."""
    controller = await controllers.aget(controller_id)
    if controller.work < _QUICK_WORK:
        return controller.step(request)
    return await to_thread.run_sync(controller.step, request)
