"""Controllers, and their closed-loop runs."""

from typing import Any

from fastapi import Request, Response
from sqlalchemy import ColumnElement, select

from steadyplant.report import Tried
from steadyplant_app.controllers.routes import ControllerRequest, get_controller
from steadyplant_app.controllers.tables import ControllerRow
from steadyplant_app.jobs.queue import get_finished
from steadyplant_app.models.queries import models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.jobs import job_in_place_of
from steadyplant_app.pages.model_forms import ask, mismatches, model_form
from steadyplant_app.pages.names import choices, link, next_name
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import Paged, Viewed, page_router, panels
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import fetch
from steadyplant_app.trials.routes import TrialDetail, TrialRequest, get_trial, list_controller_trials
from steadyplant_app.trials.tables import TrialRow

router = page_router()


def runs_of(model_id: str) -> ColumnElement[bool]:
    """The trials of all of a model's controllers."""
    return TrialRow.controller_id.in_(select(ControllerRow.id).filter_by(model_id=model_id))


def tried(trial_id: str) -> Tried:
    with reading() as db:
        trial = TrialDetail.of(get_finished(db, TrialRow, trial_id))
    assert trial.trajectories and trial.scores
    controller = get_controller(trial.controller_id)
    return Tried(
        models.get(controller.model_id),
        controller,
        trial.scenario,
        trial.trajectories,
        trial.scores,
        name=f"{link('trials', trial_id).name} of {link('controllers', controller.id).name}",
        plant=None
        if trial.plant_model_id == controller.model_id
        else link("models", trial.plant_model_id).name,
    )


@router.get("/models/{model_id}/design")
def design_page(request: Request, model_id: str, like: str | None = None) -> Response:
    """`like` is a controller whose settings are filled in."""
    row = fetch(ControllerRow, like) if like else None
    values = row.spec.model_dump(mode="json") | {"verification_id": row.verification_id} if row else {}
    values["name"] = next_name(ControllerRow, "Controller", ControllerRow.model_id == model_id)
    return ask(
        request,
        "control/design.html",
        model_id,
        model_form(ControllerRequest, model_id, values),
        mismatches=mismatches(model_id),
    )


@router.get("/controllers/{controller_id}")
def controller_page(request: Request, controller_id: str, window: Paged, like: str | None = None) -> Response:
    """The form has the scenario of the run `like`, or of the model's last, so that runs can be compared."""
    controller = get_controller(controller_id)
    model_id, definition = controller.model_id, models.get(controller.model_id).definition
    values: dict[str, Any] = {"steps": max(4 * controller.horizon, 50)}
    if like := like or next(iter(choices(TrialRow, runs_of(model_id))), None):
        trial = get_trial(like)
        values = trial.scenario.model_dump(mode="json") | {"plant_model_id": trial.plant_model_id}
    values["name"] = next_name(TrialRow, "Run", runs_of(model_id))

    def can_stand_in(row: ModelRow) -> bool:
        signals = (row.brief.inputs, row.brief.outputs) if row.brief else None
        return signals == (definition.inputs, definition.outputs)

    return ask(
        request,
        "control/controller.html",
        model_id,
        model_form(TrialRequest, model_id, values),
        controller=controller,
        plants=choices(ModelRow, ModelRow.id != model_id, suits=can_stand_in),
        trials=list_controller_trials(controller_id, window),
    )


@router.get("/trials/{trial_id}")
def trial_page(request: Request, trial_id: str) -> Response:
    row = fetch(TrialRow, trial_id)
    return job_in_place_of(request, row) or render(
        request, "control/trial.html", row=row, tried=tried(trial_id)
    )


@router.get("/trials/{trial_id}/chart")
def trial_chart(trial_id: str, view: Viewed) -> Response:
    return panels(tried(trial_id).chart(view), view)
