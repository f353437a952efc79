from steadyplant.control.trial import Trial
from steadyplant_app.controllers.queries import controllers
from steadyplant_app.models.queries import models
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import get
from steadyplant_app.trials.tables import TrialRow
from steadyplant_worker.job import Job


def run(job: Job) -> None:
    row = job.row(TrialRow)
    with reading() as db:
        scenario = get(db, TrialRow, row.id).scenario
    trial = Trial.of(controllers.get(row.controller_id), models.get(row.plant_model_id), scenario)
    trajectories, scores = trial.run(lambda fraction: job.report(fraction, "running the loop"))
    job.finish(TrialRow, scores=scores, trajectories=trajectories)
