"""What a model's page and its report show of the model itself, kept from one request to the next."""

from functools import partial

from steadyplant.logs import Selection
from steadyplant.plots.fit import Comparison
from steadyplant.report.contents import Sections
from steadyplant.report.held_out import comparison_on
from steadyplant_app.datasets.queries import load_log
from steadyplant_app.models.queries import models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.cache import Cache
from steadyplant_app.store.queries import fetch


def trained(row: ModelRow) -> ModelRow:
    """The row that first had these weights."""
    while row.origin == "recertification" and row.parent_id:
        row = fetch(ModelRow, row.parent_id)
    return row


def _compare(model_id: str) -> Comparison | None:
    model, row = models.get(model_id), trained(fetch(ModelRow, model_id))
    if row.dataset_id is None:
        return None
    log = load_log((model.report.split and row.test_dataset_id) or row.dataset_id)
    return comparison_on(
        model,
        log,
        Selection(**{key: value for key, value in row.spec.items() if key in Selection.model_fields}),
    )


_exists = partial(fetch, ModelRow)
comparisons = Cache(_compare, confirm=_exists, size=2)
"""Kept for zooming, which would otherwise prepare the whole log each time."""
sections = Cache(lambda id: Sections.of(models.get(id), comparisons.get(id)), confirm=_exists, size=8)
