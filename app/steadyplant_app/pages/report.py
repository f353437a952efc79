"""The report of a stored model, with what was stored about it."""

from steadyplant import report
from steadyplant.plots.wording import moment
from steadyplant_app.controllers.tables import ControllerRow
from steadyplant_app.datasets.tables import DatasetRow
from steadyplant_app.models.queries import models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.control import runs_of, tried
from steadyplant_app.pages.names import Link, choices, link
from steadyplant_app.pages.sections import comparisons, trained
from steadyplant_app.pages.verifications import verified
from steadyplant_app.pid.tables import PidRow
from steadyplant_app.store.queries import fetch
from steadyplant_app.trials.tables import TrialRow
from steadyplant_app.verifications.tables import VerificationRow

_IN_FULL = 10


def model_report(model_id: str) -> str:
    """With the newest verifications, controllers and runs, and the controller of each of those runs."""
    model, row = models.get(model_id), fetch(ModelRow, model_id)
    verifications = list(choices(VerificationRow, VerificationRow.model_id == model_id))[:_IN_FULL]
    trials = [fetch(TrialRow, id) for id in list(choices(TrialRow, runs_of(model_id)))[:_IN_FULL]]
    newest = list(choices(ControllerRow, ControllerRow.model_id == model_id))[:_IN_FULL]
    ids = dict.fromkeys(newest + [trial.controller_id for trial in trials])
    controllers = [fetch(ControllerRow, id) for id in ids]
    pids = list(choices(PidRow, PidRow.model_id == model_id).items())[:_IN_FULL]
    return report.html(
        model,
        comparisons.get(model_id),
        row.name,
        verifications=[verified(id) for id in verifications],
        controllers=[(Link.of(controller).name, controller.design) for controller in controllers],
        trials=[tried(trial.id) for trial in trials],
        pids=[(name, fetch(PidRow, id).result) for id, name in pids],
        origin=origin(row),
    )


def origin(row: ModelRow) -> dict[str, str]:
    lines = {"Created": moment(row.created_at), "Id for the API": row.id}
    if row.parent_id:
        lines["Made from"] = link("models", row.parent_id).name
    if dataset_id := trained(row).dataset_id:
        dataset = fetch(DatasetRow, dataset_id)
        lines |= {"Log": Link.of(dataset).name, "Log SHA-256": dataset.sha256}
    return lines
