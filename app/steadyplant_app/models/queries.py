from functools import partial
from typing import Any

from steadyplant.identification import ModelSpec, Problem, pose
from steadyplant.models.core import ModelCore
from steadyplant.models.file import dumps, loads
from steadyplant_app.datasets.queries import load_log
from steadyplant_app.jobs.queue import get_finished, submit
from steadyplant_app.jobs.schemas import Accepted
from steadyplant_app.jobs.tables import Lane
from steadyplant_app.models.schemas import Brief, ModelDetail, ModelSummary, TrainingRequest
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.cache import Cache
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import Idempotency, fetch


def model_file(id: str) -> bytes:
    with reading() as db:
        file = get_finished(db, ModelRow, id).file
    assert file is not None
    return file


def _load(id: str) -> ModelCore:
    model = loads(model_file(id))
    _ = model.simulator  # Built here in a thread, and not by the first caller on the event loop.
    return model


models = Cache(_load, confirm=partial(fetch, ModelRow))
"""Loaded models by id. A model never changes, so it is enough to confirm that it is still there."""


def summary(row: ModelRow) -> ModelSummary:
    return ModelSummary.of(row, row.brief)


def detail(id: str) -> ModelDetail:
    row = fetch(ModelRow, id)
    if row.status != "succeeded":
        return ModelDetail.of(row, row.brief)
    model = models.get(id)
    return ModelDetail.of(row, row.brief, model.definition, model.report)


def submit_training(request: TrainingRequest, idempotency: Idempotency | None = None) -> Accepted:
    """Queue a training, unless the problem cannot even be posed."""
    if request.parent_id is not None:
        parent = models.get(request.parent_id).definition
        signals = {"inputs": request.inputs or parent.inputs, "outputs": request.outputs or parent.outputs}
        request = request.model_copy(update=signals)
    spec = set(ModelSpec.model_fields)
    row = ModelRow(
        origin="training",
        spec=request.model_dump(mode="json", include=spec),
        **request.model_dump(exclude=spec),
    )
    template = problem_of(row).template
    row.brief = Brief(inputs=template.inputs, outputs=template.outputs, sample_time=template.sample_time)
    return submit(row, "train", Lane.LONG, idempotency)


def problem_of(row: ModelRow) -> Problem:
    assert row.dataset_id is not None
    validation, test = (
        None if id is None else load_log(id) for id in (row.validation_dataset_id, row.test_dataset_id)
    )
    parent = None if row.parent_id is None else models.get(row.parent_id)
    return pose(ModelSpec.model_validate(row.spec), load_log(row.dataset_id), validation, test, parent)


def result(model: ModelCore) -> dict[str, Any]:
    """The columns with which a job completes a model's row."""
    return {"file": dumps(model), "brief": Brief.describing(model), "source": None}
