from anyio import to_thread
from fastapi import Request, Response

from steadyplant.base.signals import by_name
from steadyplant.models.certificate import Certificate
from steadyplant_app.http.bodies import BINARY, download, file_name, json_or_file, read_file
from steadyplant_app.http.idempotency import IdempotencyKey
from steadyplant_app.http.paging import Page, Paging, page
from steadyplant_app.http.routing import api_router
from steadyplant_app.jobs.queue import submit
from steadyplant_app.jobs.schemas import Accepted
from steadyplant_app.jobs.tables import Lane
from steadyplant_app.models.importing import Fields, row_to_import
from steadyplant_app.models.queries import detail, models, submit_training, summary
from steadyplant_app.models.schemas import (
    ModelDetail,
    ModelSummary,
    RangeRequest,
    TrainingRequest,
    WeightsRequest,
)
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pid.queries import model_with_pid, with_pid
from steadyplant_app.store.queries import delete, fetch
from steadyplant_app.verifications.queries import file_with_verifications

router = api_router("models")


@router.post("/models", status_code=202)
def train_model(request: TrainingRequest, key: IdempotencyKey) -> Accepted:
    """Train a model. Only `dataset_id`, `inputs` and `outputs` are needed; a bad spec is refused at once."""
    return submit_training(request, key)


@router.post(
    "/models/import",
    status_code=202,
    openapi_extra=json_or_file(WeightsRequest, "application/octet-stream", Fields),
)
async def import_model(request: Request, key: IdempotencyKey) -> Accepted:
    """Certify a model from elsewhere: a model file, JSON weights, or a PyTorch state dict as safetensors."""
    row = await to_thread.run_sync(row_to_import, *await read_file(request, Fields))
    return await to_thread.run_sync(submit, row, "import_model", Lane.SHORT, key)


@router.post("/models/{model_id}/certify", status_code=202)
def certify_model(model_id: str, request: RangeRequest, key: IdempotencyKey) -> Accepted:
    """Certify the same weights afresh, or for another input range, as a new model."""
    ranges = by_name(request.input_range, models.get(model_id).definition.inputs, "input")
    row = ModelRow(
        origin="recertification", name=request.name, parent_id=model_id, spec={"input_range": ranges}
    )
    return submit(row, "recertify", Lane.SHORT, key)


@router.get("/models")
def list_models(paging: Paging) -> Page[ModelSummary]:
    """List models, newest first."""
    return page(ModelRow, summary, paging)


@router.get("/models/{model_id}")
def get_model(model_id: str) -> ModelDetail:
    """A model's equations, scores, league table and fitness for use."""
    return detail(model_id)


@router.get("/models/{model_id}/certificate")
def get_certificate(model_id: str) -> Certificate:
    """What is proved about the model's stability, for which inputs, and the witness that proves it."""
    return model_with_pid(model_id).certificate


@router.get(
    "/models/{model_id}/file",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": BINARY}}},
)
def get_model_file(model_id: str) -> Response:
    """The model, its certificate and verifications as one file, for `steadyplant check` to re-check."""
    data = with_pid(model_id, file_with_verifications(model_id))
    return download(data, file_name(fetch(ModelRow, model_id), ".safetensors"))


@router.delete("/models/{model_id}", status_code=204)
def delete_model(model_id: str) -> None:
    """Delete a model that nothing uses, with its evaluations and verifications."""
    delete(ModelRow, model_id)
