"""The list of logs, and how a log is read."""

from fastapi import Request, Response

from steadyplant.logs import ReadOptions
from steadyplant_app.datasets.routes import get_dataset, list_datasets
from steadyplant_app.datasets.schemas import Reading
from steadyplant_app.pages.forms import Form
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import Paged, Suggested, page_router

router = page_router()


@router.get("/")
def datasets_page(request: Request, window: Paged) -> Response:
    return render(request, "datasets/list.html", datasets=list_datasets(window), form=Form(ReadOptions))


@router.get("/datasets/{dataset_id}/read")
def reading_page(request: Request, dataset_id: str, suggested: Suggested) -> Response:
    dataset = get_dataset(dataset_id)
    values = dataset.options.model_dump(mode="json") | {"name": f"{dataset.name[:180]}, read again"}
    form = Form(Reading, values).suggest(suggested)
    return render(request, "datasets/read.html", dataset=dataset, form=form)
