"""Controllers, and their closed-loop runs."""

from dataclasses import dataclass

from fastapi import Request, Response

from steadyplant.plots.chart import Chart, View
from steadyplant.plots.loop import loop_chart
from steadyplant_app.controllers.routes import Controller, get_controller
from steadyplant_app.jobs.queue import get_finished
from steadyplant_app.models.queries import models, summary
from steadyplant_app.models.schemas import ModelSummary
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.jobs import job_in_place_of
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import Paged, Viewed, page_router, panels
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import fetch
from steadyplant_app.trials.routes import TrialDetail, list_controller_trials
from steadyplant_app.trials.tables import TrialRow

router = page_router()


@dataclass(frozen=True)
class Tried:
    """A finished closed-loop run, ready to show."""

    trial: TrialDetail
    controller: Controller
    plant: ModelSummary
    units: dict[str, str | None]
    chart: Chart

    @classmethod
    def of(cls, trial_id: str, view: View) -> "Tried":
        with reading() as db:
            trial = TrialDetail.of(get_finished(db, TrialRow, trial_id))
        assert trial.trajectories
        controller, plant = get_controller(trial.controller_id), fetch(ModelRow, trial.plant_model_id)
        units = models.get(plant.id).definition.units
        chart = loop_chart(controller, trial.scenario, trial.trajectories, units, view)
        return cls(trial, controller, summary(plant), units, chart)


@router.get("/controllers/{controller_id}")
def controller_page(request: Request, controller_id: str, window: Paged) -> Response:
    controller = get_controller(controller_id)
    return render(
        request,
        "controller.html",
        controller=controller,
        summary=summary(fetch(ModelRow, controller.model_id)),
        model=models.get(controller.model_id),
        trials=list_controller_trials(controller_id, window),
    )


@router.get("/trials/{trial_id}")
def trial_page(request: Request, trial_id: str) -> Response:
    waiting = job_in_place_of(request, fetch(TrialRow, trial_id))
    return waiting or render(request, "trial.html", tried=Tried.of(trial_id, View()))


@router.get("/trials/{trial_id}/chart")
def trial_chart(trial_id: str, view: Viewed) -> Response:
    return panels(Tried.of(trial_id, view).chart, view)
