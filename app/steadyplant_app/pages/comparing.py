"""Models, or closed-loop runs, laid over each other."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request, Response

from steadyplant.errors import InputError
from steadyplant.plots.overlay import MOST_LAID_OVER, overlaid_responses, overlaid_runs, responses_alike
from steadyplant_app.models.queries import models
from steadyplant_app.pages.control import tried
from steadyplant_app.pages.names import link
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import page_router
from steadyplant_app.updates.routes import compare_models

router = page_router()

Ticked = Annotated[list[str], Query(alias="id", default_factory=list)]


@router.get("/compare/models")
def compare_models_page(request: Request, ids: Ticked) -> Response:
    links = [link("models", id) for id in _few(ids, "models")]
    compared = [models.get(id) for id in ids]
    gains = responses_alike(compared)
    chart = overlaid_responses([one.name for one in links], gains, compared[0].definition.units)
    rows = list(zip(links, compared, gains, strict=True))
    summary = None
    with suppress(InputError):  # Only models of the same signals have a summary.
        summary = compare_models(ids[0], against=ids[1]).summary
    return render(request, "models/compare.html", compared=rows, chart=chart, summary=summary)


@router.get("/compare/trials")
def compare_trials_page(request: Request, ids: Ticked) -> Response:
    runs = {id: tried(id) for id in _few(ids, "runs")}
    each = [(run.name, run.chart(), run.trajectories.time[-1]) for run in runs.values()]
    chart = overlaid_runs(*zip(*each, strict=True))
    return render(request, "control/compare.html", runs=runs, chart=chart)


def _few(ids: list[str], nouns: str) -> list[str]:
    if not 2 <= len(set(ids)) <= len(ids) <= MOST_LAID_OVER:
        raise InputError(f"Go back and tick from 2 to {MOST_LAID_OVER} {nouns} to compare.")
    return ids
