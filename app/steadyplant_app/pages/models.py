from fastapi import Request, Response

from steadyplant.plots.fit import fit_chart
from steadyplant_app.errors import NotFoundError
from steadyplant_app.models.queries import models
from steadyplant_app.models.routes import list_models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.dossier import comparisons, dossier
from steadyplant_app.pages.jobs import job_in_place_of
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import Paged, Viewed, page_router, panels
from steadyplant_app.store.queries import fetch

router = page_router()


@router.get("/models")
def models_page(request: Request, window: Paged) -> Response:
    return render(request, "models.html", models=list_models(window))


@router.get("/models/{model_id}")
def model_page(request: Request, model_id: str) -> Response:
    waiting = job_in_place_of(request, fetch(ModelRow, model_id))
    return waiting or render(request, "model.html", **vars(dossier(model_id, in_full=1)))


@router.get("/models/{model_id}/chart")
def model_chart(model_id: str, view: Viewed) -> Response:
    if (comparison := comparisons.get(model_id)) is None:
        raise NotFoundError("This model has no log to be compared with.")
    return panels(fit_chart(models.get(model_id), comparison, view), view)
