"""A log's own page, on which its rows and signals are chosen and a model is trained."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import ConfigDict

from steadyplant.logs import ReadOptions, Selection
from steadyplant.plots.chart import View
from steadyplant.plots.marks import left_out_marks, period_of, periods_between
from steadyplant.plots.signals import plotted_columns, signals_chart
from steadyplant_app.datasets.queries import load_log
from steadyplant_app.datasets.routes import get_dataset, preview_dataset
from steadyplant_app.datasets.schemas import Dataset, PreviewRequest
from steadyplant_app.datasets.tables import DatasetRow
from steadyplant_app.http.paging import Window, page
from steadyplant_app.http.routing import READ
from steadyplant_app.models.queries import models, summary
from steadyplant_app.models.schemas import TrainingRequest
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.forms import Form
from steadyplant_app.pages.names import choices, link, next_name
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import Suggested, Viewed, page_router, panels, piece_router
from steadyplant_app.store.queries import fetch

router, pieces = page_router(), piece_router()

Signals = Annotated[list[str], Query(default_factory=list, max_length=200)]

_FIRST_SCREEN = View(panels=list(range(6)))
"""These signals come with the page. The others are fetched as they scroll into view."""


class Draft(Selection):
    """As much of the training form as says which rows are used."""

    model_config = ConfigDict(extra="ignore")

    inputs: list[str] = []
    outputs: list[str] = []


@router.get("/datasets/{dataset_id}")
def dataset_page(
    request: Request,
    dataset_id: str,
    suggested: Suggested,
    like: str | None = None,
    parent: str | None = None,
) -> Response:
    """`like` is a model whose settings are filled in, and `parent` one to train further."""
    dataset, own = get_dataset(dataset_id), ModelRow.dataset_id == dataset_id
    values: dict[str, Any] = {}
    if like:
        row = fetch(ModelRow, like)
        values = row.spec | {key: getattr(row, key) for key in ("validation_dataset_id", "test_dataset_id")}
        parent = row.parent_id
    elif parent:
        values = models.get(parent).definition.model_dump(include={"inputs", "outputs"})
    values["name"] = next_name(ModelRow, "Model")
    return render(
        request,
        "datasets/dataset.html",
        dataset=dataset,
        options=dataset.options.model_dump(mode="json", exclude_defaults=True),
        columns=plotted_columns(dataset),
        chart=replace(signals_chart(load_log(dataset_id), _FIRST_SCREEN), source=f"{request.url.path}/chart"),
        models=page(ModelRow, summary, Window(limit=10), own),
        form=_form(dataset, values).suggest(suggested),
        like=like and link("models", like),
        parent=parent and link("models", parent),
        other_logs=choices(DatasetRow, DatasetRow.id != dataset_id),
        remedies=_HERE | _reading(dataset_id, ReadOptions.model_fields),
    )


@router.get("/datasets/{dataset_id}/chart")
def dataset_chart(dataset_id: str, view: Viewed) -> Response:
    return panels(signals_chart(load_log(dataset_id), view), view)


@pieces.get("/datasets/{dataset_id}/signals")
def signal_settings(request: Request, dataset_id: str, inputs: Signals, outputs: Signals) -> Response:
    form = _form(get_dataset(dataset_id), {"inputs": inputs, "outputs": outputs})
    return render(request, "datasets/signals.html", form=form)


@pieces.get("/datasets/{dataset_id}/periods")
def marked_periods(request: Request, dataset_id: str, option: str, view: Viewed) -> Response:
    """The rules for a stretch that was marked on the plot."""
    periods = [period.model_dump(mode="json") for period in periods_between(load_log(dataset_id), view)]
    return render(
        request, "datasets/periods.html", dataset=get_dataset(dataset_id), option=option, periods=periods
    )


@pieces.post("/datasets/{dataset_id}/left-out", openapi_extra=READ)
def left_out(request: Request, dataset_id: str, draft: Draft) -> Response:
    chosen = draft.inputs and draft.outputs
    usage = preview_dataset(dataset_id, PreviewRequest(**dict(draft))) if chosen else None
    log = load_log(dataset_id)
    found = [*usage.shutdowns, *usage.spikes] if usage else []
    return render(
        request,
        "datasets/left_out.html",
        dataset=log.summary,
        usage=usage,
        marks=left_out_marks(log, draft, usage),
        findings=[(one, period_of(log, one).model_dump(mode="json")) for one in found],
        remedies=_reading(dataset_id, ReadOptions.model_fields) | _HERE,
    )


_HERE = dict.fromkeys(TrainingRequest.model_fields, "")


def remedies(dataset_id: str, like: str | None) -> dict[str, str]:
    """The form that has each option of reading and of training, with the settings of the model `like`."""
    training = f"/datasets/{dataset_id}?" + (f"like={like}&" if like else "")
    nested = [control.path[-1] for control in Form(TrainingRequest).others() if not control.only_if]
    return _reading(dataset_id, ReadOptions.model_fields) | dict.fromkeys([*_HERE, *nested], training)


def _reading(dataset_id: str, options: Iterable[str]) -> dict[str, str]:
    return dict.fromkeys(options, f"/datasets/{dataset_id}/read?")


def _form(dataset: Dataset, values: dict[str, Any]) -> Form:
    units = {column.name: column.unit for column in dataset.columns}
    return Form(
        TrainingRequest, values, units, **{side: values.get(side, []) for side in ("inputs", "outputs")}
    )
