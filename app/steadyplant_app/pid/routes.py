from steadyplant.pid import PidCertificate, PidSpec, tune
from steadyplant_app.http.idempotency import IdempotencyKey
from steadyplant_app.http.paging import Page, Paging, page
from steadyplant_app.http.routing import api_router
from steadyplant_app.http.schemas import Name, Stored, example
from steadyplant_app.models.queries import models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pid.tables import PidRow
from steadyplant_app.store.queries import create, delete, fetch

router = api_router("pid")


class PidRequest(PidSpec):
    model_config = example(loops=[{"output": "h1", "input": "qb"}, {"output": "h2", "input": "qa"}])

    name: Name | None = None


class Pid(PidCertificate, Stored):
    name: str | None
    model_id: str


def show(row: PidRow) -> Pid:
    return Pid.of(row, row.result)


@router.post("/models/{model_id}/pid", status_code=201)
def tune_pid(model_id: str, request: PidRequest, key: IdempotencyKey) -> Pid:
    """Propose PI or PID settings, or take yours, and certify the loops around the model.

    Certified loops become part of the model's certificate and file.
    """
    result = tune(models.get(model_id), request)
    return show(create(PidRow(model_id=model_id, name=request.name, result=result), key))


@router.get("/models/{model_id}/pid")
def list_model_pid_loops(model_id: str, paging: Paging) -> Page[Pid]:
    """List the PID loops of one model, newest first."""
    return page(PidRow, show, paging, PidRow.model_id == fetch(ModelRow, model_id).id)


@router.get("/pid_loops")
def list_pid_loops(paging: Paging) -> Page[Pid]:
    """List the PID loops of all models, newest first."""
    return page(PidRow, show, paging)


@router.get("/pid_loops/{pid_certificate_id}")
def get_pid_loops(pid_certificate_id: str) -> Pid:
    """The settings of some PID loops, and what is proved of them."""
    return show(fetch(PidRow, pid_certificate_id))


@router.delete("/pid_loops/{pid_certificate_id}", status_code=204)
def delete_pid_loops(pid_certificate_id: str) -> None:
    """Delete PID loops, and so take them out of their model's certificate and file."""
    delete(PidRow, pid_certificate_id)
