"""What a model's page and its report show of the model itself, kept from one request to the next."""

from functools import partial

from steadyplant.analysis.split import Stretch
from steadyplant.plots.fit import Comparison
from steadyplant.report.contents import Sections
from steadyplant_app.datasets.routes import get_dataset
from steadyplant_app.models.queries import models, problem_of
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.cache import Cache
from steadyplant_app.store.queries import fetch


def trained(row: ModelRow) -> ModelRow:
    """The row that first had these weights."""
    while row.origin == "recertification" and row.parent_id:
        row = fetch(ModelRow, row.parent_id)
    return row


def _compare(model_id: str) -> Comparison | None:
    """The log is split again as it was for training, and the model is run on the test part."""
    model, row = models.get(model_id), trained(fetch(ModelRow, model_id))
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


_exists = partial(fetch, ModelRow)
comparisons = Cache(_compare, confirm=_exists, size=2)
"""Kept for zooming, which would otherwise prepare the whole log each time."""
sections = Cache(lambda id: Sections.of(models.get(id), comparisons.get(id)), confirm=_exists, size=8)
