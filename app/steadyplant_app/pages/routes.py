from fastapi import Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from steadyplant_app.http.routing import PUBLIC, api_router
from steadyplant_app.pages import control, datasets, jobs, models, sign_in, verifications
from steadyplant_app.pages.rendering import STATIC, plotly_script
from steadyplant_app.pages.report import model_report

router = api_router("models", prefix="")


@router.get("/v1/models/{model_id}/report", response_class=HTMLResponse)
def get_model_report(model_id: str) -> Response:
    """One HTML file with the model's plots, scores, certificate and verifications. It works offline."""
    filename = {"Content-Disposition": f'inline; filename="{model_id}.html"'}
    return HTMLResponse(model_report(model_id), headers=filename)


@router.get("/static/plotly.min.js", include_in_schema=False, openapi_extra=PUBLIC)
def plotly() -> Response:
    return FileResponse(plotly_script(), headers={"Cache-Control": "max-age=604800"})


router.mount("/static", StaticFiles(directory=STATIC))
for pages in (sign_in, datasets, models, verifications, control, jobs):
    router.routes.extend(pages.router.routes)
