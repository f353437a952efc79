from steadyplant.base.schema import Schema
from steadyplant.logs.records import signal_names
from steadyplant.models.report import Scores
from steadyplant.monitoring import Change
from steadyplant_app.datasets.queries import load_log
from steadyplant_app.evaluations.tables import EvaluationRow
from steadyplant_app.http.idempotency import IdempotencyKey
from steadyplant_app.http.paging import Page, Paging, page
from steadyplant_app.http.routing import api_router
from steadyplant_app.http.schemas import Name, example
from steadyplant_app.jobs.queue import submit
from steadyplant_app.jobs.schemas import Accepted, StoredOutcome
from steadyplant_app.jobs.tables import Lane
from steadyplant_app.models.queries import models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.queries import delete, fetch

router = api_router("evaluations")


class EvaluationRequest(Schema):
    model_config = example(dataset_id="...")

    dataset_id: str
    name: Name | None = None


class Evaluation(StoredOutcome):
    model_id: str
    dataset_id: str
    scores: Scores | None
    change: Change | None


@router.post("/models/{model_id}/evaluations", status_code=202)
def evaluate_model(model_id: str, request: EvaluationRequest, key: IdempotencyKey) -> Accepted:
    """Score a model's free run on a dataset with its signals, and test whether the plant has changed."""
    definition = models.get(model_id).definition
    signal_names(load_log(request.dataset_id), definition.inputs + definition.outputs)
    return submit(EvaluationRow(model_id=model_id, **request.model_dump()), "evaluate", Lane.SHORT, key)


@router.get("/models/{model_id}/evaluations")
def list_model_evaluations(model_id: str, paging: Paging) -> Page[Evaluation]:
    """List the evaluations of one model, newest first."""
    return page(EvaluationRow, Evaluation.of, paging, EvaluationRow.model_id == fetch(ModelRow, model_id).id)


@router.get("/evaluations")
def list_evaluations(paging: Paging) -> Page[Evaluation]:
    """List evaluations, newest first."""
    return page(EvaluationRow, Evaluation.of, paging)


@router.get("/evaluations/{evaluation_id}")
def get_evaluation(evaluation_id: str) -> Evaluation:
    """The scores, once the job has succeeded."""
    return Evaluation.of(fetch(EvaluationRow, evaluation_id))


@router.delete("/evaluations/{evaluation_id}", status_code=204)
def delete_evaluation(evaluation_id: str) -> None:
    """Delete an evaluation."""
    delete(EvaluationRow, evaluation_id)
