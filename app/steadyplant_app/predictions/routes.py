from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import Body

from steadyplant.estimation.predictor import Predictor
from steadyplant.estimation.schemas import Prediction, PredictionRequest
from steadyplant_app.http.routing import READ, api_router
from steadyplant_app.models.queries import models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.store.cache import Cache
from steadyplant_app.store.queries import fetch

router = api_router("prediction")

_EXAMPLE = {
    "history": {"inputs": {"qa": [1.6, 1.6], "qb": [2, 2]}, "outputs": {"h1": [0.65, None]}},
    "inputs": {"qa": [1.8, 1.8], "qb": [2, 2]},
}

# Up to about a millisecond of work is done on the event loop, as handing it to a thread takes as long.
_QUICK_WORK = 3_000_000

predictors = Cache(lambda id: Predictor(models.get(id)), confirm=partial(fetch, ModelRow))


@router.post("/models/{model_id}/predict", openapi_extra=READ)
async def predict(
    model_id: str, request: Annotated[PredictionRequest, Body(examples=[_EXAMPLE])]
) -> Prediction:
    """The current estimate, and a forecast under planned inputs with an interval.

    Send the rows since the last call, with whatever outputs were measured, and the `state` of the last
    reply. Nothing is stored, so a call is safe to repeat.
    """
    predictor = await predictors.aget(model_id)
    if request.state is not None and predictor.work(request) < _QUICK_WORK:
        return predictor.predict(request)
    return await to_thread.run_sync(predictor.predict, request)
