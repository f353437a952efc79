"""A model on another log."""

from fastapi import Request, Response

from steadyplant.plots.change import change_chart
from steadyplant_app.evaluations.routes import EvaluationRequest, get_evaluation
from steadyplant_app.evaluations.tables import EvaluationRow
from steadyplant_app.pages.jobs import job_in_place_of
from steadyplant_app.pages.model_forms import ask, model_form, other_logs
from steadyplant_app.pages.names import link, next_name
from steadyplant_app.pages.routing import page_router
from steadyplant_app.store.queries import fetch
from steadyplant_app.updates.routes import UpdateRequest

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
    model_id = evaluation.model_id
    return ask(
        request,
        "evaluations/result.html",
        model_id,
        model_form(UpdateRequest, model_id, {"name": f"{link('models', model_id).name[:180]}, updated"}),
        evaluation=evaluation,
        chart=evaluation.change and change_chart(evaluation.change),
    )
