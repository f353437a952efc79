from fastapi import Request, Response

from steadyplant.analysis.gains import GainsRequest
from steadyplant.export.fmu import can_compile
from steadyplant.report.contents import Responses, shown_fit
from steadyplant_app.controllers.routes import show
from steadyplant_app.controllers.tables import ControllerRow
from steadyplant_app.datasets.routes import get_dataset
from steadyplant_app.errors import NotFoundError
from steadyplant_app.evaluations.routes import list_model_evaluations
from steadyplant_app.gains.routes import get_gains_at
from steadyplant_app.http.paging import Window, page
from steadyplant_app.http.routing import READ
from steadyplant_app.models.importing import Fields
from steadyplant_app.models.queries import models, summary
from steadyplant_app.models.schemas import RangeRequest
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.control import runs_of
from steadyplant_app.pages.forms import Form
from steadyplant_app.pages.jobs import job_in_place_of
from steadyplant_app.pages.model_forms import ask, model_form
from steadyplant_app.pages.names import link
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.report import origin
from steadyplant_app.pages.routing import Paged, Viewed, page_router, panels, piece_router
from steadyplant_app.pages.sections import comparisons, sections, trained
from steadyplant_app.pages.training import remedies
from steadyplant_app.pid.routes import list_model_pid_loops
from steadyplant_app.store.queries import fetch
from steadyplant_app.trials.routes import TrialSummary
from steadyplant_app.trials.tables import TrialRow
from steadyplant_app.verifications.routes import list_model_verifications

router, pieces = page_router(), piece_router()

_LISTED = Window(limit=200)


@router.get("/models")
def models_page(request: Request, window: Paged, dataset: str | None = None) -> Response:
    own = [ModelRow.dataset_id == dataset] if dataset else []
    return render(
        request,
        "models/list.html",
        models=page(ModelRow, summary, window, *own),
        dataset=dataset and link("datasets", dataset),
        form=Form(Fields),
    )


@router.get("/models/{model_id}")
def model_page(request: Request, model_id: str) -> Response:
    row = fetch(ModelRow, model_id)
    if waiting := job_in_place_of(request, row):
        return waiting
    first = trained(row)
    return render(
        request,
        "models/model.html",
        summary=summary(row),
        dataset=first.dataset_id and get_dataset(first.dataset_id),
        compiles=can_compile(),
        trained_id=first.id,
        origin=origin(row),
        remedies=remedies(first.dataset_id, first.id) if first.dataset_id else {},
        form=model_form(GainsRequest, model_id),
        evaluations=list_model_evaluations(model_id, _LISTED),
        verifications=list_model_verifications(model_id, _LISTED),
        pids=list_model_pid_loops(model_id, _LISTED),
        controllers=page(ControllerRow, show, _LISTED, ControllerRow.model_id == model_id),
        trials=page(TrialRow, TrialSummary.of, _LISTED, runs_of(model_id)),
        **vars(sections.get(model_id)),
    )


@router.get("/models/{model_id}/chart")
def model_chart(model_id: str, view: Viewed) -> Response:
    if (comparison := comparisons.get(model_id)) is None:
        raise NotFoundError("This model has no log to be compared with.")
    return panels(shown_fit(models.get(model_id), comparison, view), view)


@pieces.post("/models/{model_id}/responses", openapi_extra=READ)
def responses_at(request: Request, model_id: str, asked: GainsRequest) -> Response:
    responses = Responses.of(models.get(model_id), get_gains_at(model_id, asked))
    return render(request, "model/responses.html", model=models.get(model_id), responses=responses)


@router.get("/models/{model_id}/certify")
def certify_page(request: Request, model_id: str) -> Response:
    name = f"{link('models', model_id).name[:180]}, certified again"
    return ask(request, "models/certify.html", model_id, model_form(RangeRequest, model_id, {"name": name}))
