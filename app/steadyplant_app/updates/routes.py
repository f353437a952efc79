from typing import Annotated

from fastapi import Query
from pydantic import Field

from steadyplant.base.schema import Schema
from steadyplant.errors import InputError
from steadyplant.identification.updating import update_spec
from steadyplant.monitoring import Comparison, compare
from steadyplant_app.http.idempotency import IdempotencyKey
from steadyplant_app.http.routing import api_router
from steadyplant_app.http.schemas import Name, example
from steadyplant_app.jobs.schemas import Accepted
from steadyplant_app.models.queries import models, submit_training
from steadyplant_app.models.schemas import TrainingRequest
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.queries import fetch

router = api_router("models")


class UpdateRequest(Schema):
    model_config = example(dataset_id="...")

    dataset_id: str = Field(description="A log of the plant as it is now.")
    name: Name | None = None


@router.post("/models/{model_id}/update", status_code=202)
def update_model(model_id: str, request: UpdateRequest, key: IdempotencyKey) -> Accepted:
    """Fit and certify a new model of a plant that has changed. This one stays, as its parent."""
    spec = update_spec(models.get(model_id)).model_dump(exclude_unset=True)
    return submit_training(TrainingRequest(**spec, **request.model_dump(), parent_id=model_id), key)


@router.get("/models/{model_id}/comparison")
def compare_models(
    model_id: str,
    against: Annotated[str | None, Query(description="The old model. By default this one's parent.")] = None,
) -> Comparison:
    """This model's gains and verdict beside an older one's."""
    if (old := against or fetch(ModelRow, model_id).parent_id) is None:
        raise InputError("This model has no parent. Name the model to compare it with in `against`.")
    return compare(models.get(old), models.get(model_id))
