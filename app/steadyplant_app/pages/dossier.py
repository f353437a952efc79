"""Everything that a model's page and its report show. A panel that does not apply to the model is None."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select

from steadyplant.analysis.gains import Gains, gains
from steadyplant.analysis.split import Stretch
from steadyplant.errors import InputError
from steadyplant.families.family import Continuous
from steadyplant.models.core import ModelCore
from steadyplant.plots.chart import Chart, View
from steadyplant.plots.fit import Comparison, fit_chart, residual_chart
from steadyplant.plots.responses import responses_chart
from steadyplant_app.controllers.routes import Controller, show
from steadyplant_app.controllers.tables import ControllerRow
from steadyplant_app.datasets.routes import get_dataset
from steadyplant_app.datasets.schemas import Dataset
from steadyplant_app.http.paging import Page, Window, page
from steadyplant_app.jobs.tables import Status
from steadyplant_app.models.queries import models, problem_of, summary
from steadyplant_app.models.schemas import ModelSummary
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.control import Tried
from steadyplant_app.pages.verifications import Verified
from steadyplant_app.store.cache import Cache
from steadyplant_app.store.queries import fetch
from steadyplant_app.trials.routes import TrialSummary
from steadyplant_app.trials.tables import TrialRow
from steadyplant_app.verifications.routes import list_model_verifications
from steadyplant_app.verifications.schemas import VerificationSummary


@dataclass(frozen=True)
class Dossier:
    summary: ModelSummary
    model: ModelCore
    dataset: Dataset | None
    comparison: Comparison | None
    fit: Chart | None
    residuals: Chart | None
    gains: Gains | None
    responses: Chart | None
    verifications: Page[VerificationSummary]
    verified: list[Verified]
    controllers: Page[Controller]
    tried: list[Tried]


def dossier(model_id: str, in_full: int) -> Dossier:
    """The newest `in_full` of the verifications, and of the closed-loop runs, come with their plots."""
    model, row, listed = models.get(model_id), fetch(ModelRow, model_id), Window(limit=200)
    dataset_id = _trained(row).dataset_id
    comparison, steps = comparisons.get(model_id), _gains.get(model_id)
    held_out = model.report.scores.test or model.report.scores.validation
    correlated = held_out and all(output.input_correlation for output in held_out.outputs.values())

    verifications = list_model_verifications(model_id, listed)
    own = TrialRow.controller_id.in_(select(ControllerRow.id).filter_by(model_id=model_id))
    trials = page(TrialRow, TrialSummary.of, listed, own)
    verification_ids, trial_ids = (
        [item.id for item in found.items if item.status == Status.SUCCEEDED][:in_full]
        for found in (verifications, trials)
    )
    return Dossier(
        summary(row),
        model,
        dataset=get_dataset(dataset_id) if dataset_id else None,
        comparison=comparison,
        fit=fit_chart(model, comparison, View()) if comparison else None,
        residuals=residual_chart(held_out) if held_out and correlated else None,
        gains=steps,
        responses=responses_chart(steps) if steps else None,
        verifications=verifications,
        verified=[Verified.of(id) for id in verification_ids],
        controllers=page(ControllerRow, show, listed, ControllerRow.model_id == model_id),
        tried=[Tried.of(id, View()) for id in trial_ids],
    )


def _trained(row: ModelRow) -> ModelRow:
    """The row that first had these weights."""
    while row.origin == "recertification" and row.parent_id:
        row = fetch(ModelRow, row.parent_id)
    return row


def _compare(model_id: str) -> Comparison | None:
    """The log is split again as it was for training, and the model is run on the test part."""
    model, row = models.get(model_id), _trained(fetch(ModelRow, model_id))
    if row.dataset_id is None:
        return None
    parts, tested = problem_of(row).parts, model.report.scores.test is not None
    if tested:
        stretches, dataset_id = parts.test, row.test_dataset_id
    elif row.validation_dataset_id:
        stretches, dataset_id = parts.folds[0].validation, row.validation_dataset_id
    else:
        stretches, dataset_id = [Stretch.of(record) for record in parts.records], None
    return Comparison.of(model, stretches, get_dataset(dataset_id or row.dataset_id), tested)


def _step(model_id: str) -> Gains | None:
    """None if the model has no rest to start from, or diverges."""
    model = models.get(model_id)
    if isinstance(model.definition.architecture, Continuous) and not model.certificate.delta_iss.certified:
        return None
    with suppress(InputError):
        return gains(model)
    return None


_exists = partial(fetch, ModelRow)
_gains = Cache(_step, confirm=_exists, size=8)
comparisons = Cache(_compare, confirm=_exists, size=2)
"""Kept for zooming, which would otherwise prepare the whole log each time."""
