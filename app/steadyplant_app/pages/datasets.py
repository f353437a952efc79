from dataclasses import replace
from typing import Any

from fastapi import Request, Response

from steadyplant.families.registry import FAMILIES
from steadyplant.logs import ReadOptions
from steadyplant.plots.chart import View
from steadyplant.plots.signals import plotted_columns, signals_chart
from steadyplant_app.datasets.queries import load_log
from steadyplant_app.datasets.routes import get_dataset, list_datasets
from steadyplant_app.http.paging import Window, page
from steadyplant_app.models.queries import summary
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import Paged, Viewed, page_router, panels

router = page_router()

_FIRST_SCREEN = View(panels=list(range(6)))
"""These signals come with the page. The others are fetched as they scroll into view."""


@router.get("/")
def datasets_page(request: Request, window: Paged) -> Response:
    return render(request, "datasets.html", datasets=list_datasets(window), options=_read_options())


@router.get("/datasets/{dataset_id}")
def dataset_page(request: Request, dataset_id: str) -> Response:
    dataset = get_dataset(dataset_id)
    chart = signals_chart(load_log(dataset_id), _FIRST_SCREEN)
    return render(
        request,
        "dataset.html",
        dataset=dataset,
        columns=plotted_columns(dataset),
        chart=replace(chart, source=f"/datasets/{dataset_id}/chart"),
        models=page(ModelRow, summary, Window(limit=10), ModelRow.dataset_id == dataset_id),
        # A family that needs more than its name, such as a wiring, is asked for through the API.
        families=[
            name
            for name, family in FAMILIES.items()
            if not any(field.is_required() for field in family.architecture.model_fields.values())
        ],
    )


@router.get("/datasets/{dataset_id}/chart")
def dataset_chart(dataset_id: str, view: Viewed) -> Response:
    return panels(signals_chart(load_log(dataset_id), view), view)


def _read_options() -> dict[str, dict[str, Any]]:
    """The JSON schema of each option of the reader, so that the form has whatever a refusal may ask for."""
    fields = ReadOptions.model_json_schema()["properties"]
    return {name: field | field.get("anyOf", [{}])[0] for name, field in fields.items()}
