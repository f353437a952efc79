from pydantic import Field

from steadyplant.control.trial import Scenario, Trajectories, Trial, TrialScores
from steadyplant_app.controllers.queries import controllers
from steadyplant_app.controllers.tables import ControllerRow
from steadyplant_app.http.idempotency import IdempotencyKey
from steadyplant_app.http.paging import Page, Paging, page
from steadyplant_app.http.routing import api_router
from steadyplant_app.http.schemas import Name, example
from steadyplant_app.jobs.queue import submit
from steadyplant_app.jobs.schemas import Accepted, StoredOutcome
from steadyplant_app.jobs.tables import Lane
from steadyplant_app.models.queries import models
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import delete, fetch, get
from steadyplant_app.trials.tables import TrialRow

router = api_router("trials")

_SHORT_WORK = 100_000_000_000
"""Steps times the work of each, which is under a minute."""
_LEAST_WORK = 5_000_000


class TrialRequest(Scenario):
    model_config = example(steps=200, reference={"h1": 0.7, "h2": 0.6}, noise={"h1": 0.002})

    plant_model_id: str | None = Field(None, description="By default the controller's own model.")
    name: Name | None = None


class TrialSummary(StoredOutcome):
    controller_id: str
    plant_model_id: str
    scores: TrialScores | None


class TrialDetail(TrialSummary):
    scenario: Scenario
    trajectories: Trajectories | None


@router.post("/controllers/{controller_id}/trials", status_code=202)
def try_controller(controller_id: str, request: TrialRequest, key: IdempotencyKey) -> Accepted:
    """Run the closed loop with a stored model as the plant, under disturbances and noise."""
    plant_id = request.plant_model_id or fetch(ControllerRow, controller_id).model_id
    scenario = Scenario(**request.model_dump(exclude={"plant_model_id", "name"}))
    trial = Trial.of(controllers.get(controller_id), models.get(plant_id), scenario)
    steps = scenario.steps * (1 + scenario.draws)
    lane = Lane.SHORT if steps * (trial.controller.work + _LEAST_WORK) < _SHORT_WORK else Lane.LONG
    row = TrialRow(controller_id=controller_id, plant_model_id=plant_id, scenario=scenario, name=request.name)
    return submit(row, "trial", lane, key)


@router.get("/controllers/{controller_id}/trials")
def list_controller_trials(controller_id: str, paging: Paging) -> Page[TrialSummary]:
    """List the trials of one controller, newest first."""
    own = TrialRow.controller_id == fetch(ControllerRow, controller_id).id
    return page(TrialRow, TrialSummary.of, paging, own)


@router.get("/trials")
def list_trials(paging: Paging) -> Page[TrialSummary]:
    """List trials, newest first."""
    return page(TrialRow, TrialSummary.of, paging)


@router.get("/trials/{trial_id}")
def get_trial(trial_id: str) -> TrialDetail:
    """The trajectories and the scores, once the job has succeeded."""
    with reading() as db:
        return TrialDetail.of(get(db, TrialRow, trial_id))


@router.delete("/trials/{trial_id}", status_code=204)
def delete_trial(trial_id: str) -> None:
    """Delete a trial."""
    delete(TrialRow, trial_id)
