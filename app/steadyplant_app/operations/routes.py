from typing import Literal

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import Field

from steadyplant import __version__
from steadyplant.base.schema import Schema
from steadyplant_app.errors import SetupError
from steadyplant_app.http.routing import PUBLIC, api_router
from steadyplant_app.jobs.broker import broker_answers
from steadyplant_app.jobs.queue import NO_WORKER, live_workers
from steadyplant_app.operations.metrics import exposition
from steadyplant_app.store.database import reading

router = api_router("operations", prefix="")


class Health(Schema):
    status: Literal["ok"] = "ok"
    version: str = __version__


class Readiness(Health):
    workers: int = Field(description="How many are alive. Without one, jobs are accepted and wait.")
    warning: str | None


@router.get("/healthz", openapi_extra=PUBLIC)
async def get_health() -> Health:
    """The process is up."""
    return Health()


@router.get("/readyz", openapi_extra=PUBLIC)
def get_readiness() -> Readiness:
    """The store answers, and the broker if there is one; otherwise a 503 says which does not."""
    with reading() as db:
        workers = len(live_workers(db))
    if not broker_answers():
        raise SetupError("The broker does not answer. Jobs still run, and start a little later.")
    return Readiness(workers=workers, warning=None if workers else NO_WORKER)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics() -> PlainTextResponse:
    """Prometheus metrics: the requests of this process, and the jobs and workers of the whole site."""
    return PlainTextResponse(exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
