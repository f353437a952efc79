from fastapi import Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

import steadyplant
from steadyplant.report import templating
from steadyplant_app.http.bodies import disposition, file_name
from steadyplant_app.http.routing import PUBLIC, api_router
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages import (
    comparing,
    control,
    datasets,
    deleting,
    evaluations,
    jobs,
    models,
    pid,
    plans,
    sign_in,
    training,
    verifications,
)
from steadyplant_app.pages.rendering import STATIC
from steadyplant_app.pages.report import model_report
from steadyplant_app.store.queries import fetch

router = api_router("models", prefix="")


@router.get("/v1/models/{model_id}/report", response_class=HTMLResponse)
def get_model_report(model_id: str) -> Response:
    """One HTML file with the model's plots, scores, certificate and verifications. It works offline."""
    name = file_name(fetch(ModelRow, model_id), ".html")
    return HTMLResponse(model_report(model_id), headers=disposition(name, "inline"))


@router.get("/static/plotly.min.js", include_in_schema=False, openapi_extra=PUBLIC)
def plotly() -> Response:
    return FileResponse(templating.plotly_script(), headers={"Cache-Control": "max-age=604800"})


# Scripts import each other by relative addresses, so the version is in the path, where it renews them all.
_assets = StaticFiles(directory=STATIC)
_assets.all_directories.append(templating.STATIC)
router.mount(f"/static/{steadyplant.__version__}", _assets)

for pages in (
    sign_in,
    datasets,
    training,
    models,
    verifications,
    evaluations,
    control,
    pid,
    plans,
    comparing,
    jobs,
    deleting,
):
    router.routes.extend(pages.router.routes)
for pieces in (training.pieces, models.pieces, plans.pieces):
    router.routes.extend(pieces.routes)
