"""The protocol has its own specification and form of errors, so our OpenAPI document leaves it out."""

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic_core import from_json
from sqlalchemy import select

from steadyplant import __version__
from steadyplant.base.columns import unused_name
from steadyplant.base.names import match_names
from steadyplant.base.signals import distinct
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant_app.http.bodies import JSON, parse
from steadyplant_app.http.problems import EXPECTED, explain
from steadyplant_app.http.routing import PUBLIC, READ, Handler, Route
from steadyplant_app.inference.schemas import (
    InferenceRequest,
    InferenceResponse,
    ModelMetadata,
    Tensor,
    TensorMetadata,
)
from steadyplant_app.models.queries import models
from steadyplant_app.simulation.limits import check_size
from steadyplant_app.store.database import reading


class ProtocolRoute(Route):
    def get_route_handler(self) -> Handler:
        guarded = super().get_route_handler()

        async def with_its_errors(request: Request) -> Response:
            try:
                return await guarded(request)
            except EXPECTED as error:
                problem = await explain(request, error)
            status = 400 if problem.status_code in (409, 422) else problem.status_code
            headers = {name: value for name, value in problem.headers.items() if "content" not in name}
            return JSONResponse({"error": from_json(bytes(problem.body))["detail"]}, status, headers)

        return with_its_errors


router = APIRouter(prefix="/v2", route_class=ProtocolRoute, include_in_schema=False)


@router.get("")
def get_server_metadata() -> dict[str, object]:
    return {"name": "steadyplant", "version": __version__, "extensions": []}


@router.get("/health/live", openapi_extra=PUBLIC)
def get_server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready", openapi_extra=PUBLIC)
def get_server_ready() -> dict[str, bool]:
    """Simulating needs the store, and neither the broker nor a worker."""
    with reading() as db:
        db.execute(select(1))
    return {"ready": True}


@router.get("/models/{model_id}")
def get_model_metadata(model_id: str) -> ModelMetadata:
    model = models.get(model_id)
    state = TensorMetadata(name=_state_name(model), shape=[model.layout.sums.stop])
    inputs, outputs = (
        [*(TensorMetadata(name=name, shape=[-1]) for name in names), state]
        for names in (model.definition.inputs, model.definition.outputs)
    )
    return ModelMetadata(name=model_id, inputs=inputs, outputs=outputs)


@router.get("/models/{model_id}/ready")
def get_model_ready(model_id: str) -> dict[str, object]:
    models.get(model_id)
    return {"name": model_id, "ready": True}


@router.post("/models/{model_id}/infer", openapi_extra=READ)
async def infer(model_id: str, request: Request) -> Response:
    if "inference-header-content-length" in request.headers:
        raise InputError("Tensors must be sent as JSON. In tritonclient, that is `binary_data=False`.")
    return await to_thread.run_sync(_infer, model_id, await request.body())


def _infer(model_id: str, body: bytes) -> Response:
    model, asked = models.get(model_id), parse(InferenceRequest, body)
    distinct([tensor.name for tensor in asked.inputs], "tensor")
    inputs, state = {tensor.name: tensor.data for tensor in asked.inputs}, _state_name(model)
    start = inputs.pop(state, None)
    check_size(model, max(map(len, inputs.values()), default=0))
    run = model.simulate(inputs, start)

    found = run.outputs | {state: run.state}
    wanted = match_names([output.name for output in asked.outputs or []], list(found), "output") or found
    reply = InferenceResponse(
        model_name=model_id,
        id=asked.id,
        parameters=run.model_dump(include={"start", "within_certificate", "within_data"}),
        outputs=[
            Tensor.model_construct(name=name, shape=[len(found[name])], data=found[name]) for name in wanted
        ],
    )
    return Response(reply.model_dump_json(exclude_none=True), media_type=JSON)


def _state_name(model: ModelCore) -> str:
    return unused_name("state", model.definition.inputs + model.definition.outputs)
