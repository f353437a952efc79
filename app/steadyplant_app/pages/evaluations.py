"""A model on another log."""

from fastapi import Request, Response

from steadyplant_app.evaluations.routes import EvaluationRequest, get_evaluation
from steadyplant_app.evaluations.tables import EvaluationRow
from steadyplant_app.models.queries import models
from steadyplant_app.pages.jobs import job_in_place_of
from steadyplant_app.pages.model_forms import ask, model_form, other_logs
from steadyplant_app.pages.names import next_name
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import page_router
from steadyplant_app.store.queries import fetch

router = page_router()


@router.get("/models/{model_id}/evaluate")
def evaluate_page(request: Request, model_id: str) -> Response:
    values = {"name": next_name(EvaluationRow, "Evaluation", EvaluationRow.model_id == model_id)}
    form = model_form(EvaluationRequest, model_id, values)
    return ask(request, "evaluations/ask.html", model_id, form, logs=other_logs(model_id))


@router.get("/evaluations/{evaluation_id}")
def evaluation_page(request: Request, evaluation_id: str) -> Response:
    if waiting := job_in_place_of(request, fetch(EvaluationRow, evaluation_id)):
        return waiting
    evaluation = get_evaluation(evaluation_id)
    return render(
        request, "evaluations/result.html", evaluation=evaluation, model=models.get(evaluation.model_id)
    )
