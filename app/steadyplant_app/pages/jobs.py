from fastapi import Request, Response

from steadyplant_app.jobs.queue import NO_WORKER, live_workers
from steadyplant_app.jobs.routes import get_job, list_jobs
from steadyplant_app.jobs.tables import ACTIVE, Outcome, Status
from steadyplant_app.models.queries import models
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.loss import loss_chart
from steadyplant_app.pages.names import Link
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import Paged, Viewed, page_router, panels
from steadyplant_app.pages.training import remedies
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import fetch, resource_tables
from steadyplant_app.store.tables import Resource
from steadyplant_app.trials.tables import TrialRow
from steadyplant_app.verifications.tables import VerificationRow

router = page_router()


@router.get("/jobs")
def jobs_page(request: Request, window: Paged) -> Response:
    jobs = list_jobs(window)
    with reading() as db:
        stranded = any(job.status in ACTIVE for job in jobs.items) and not live_workers(db)
    return render(request, "jobs.html", jobs=jobs, warning=NO_WORKER if stranded else None)


@router.get("/jobs/{job_id}")
def job_page(request: Request, job_id: str) -> Response:
    job = get_job(job_id)
    row = fetch(resource_tables()[job.resource], job.resource_id)
    training = isinstance(row, ModelRow) and row.origin == "training"
    return render(
        request,
        "job.html",
        job=job,
        made=Link.of(row),
        chart=loss_chart(job) if training else None,
        chosen=models.get(row.id) if training and job.status == Status.SUCCEEDED else None,
        again=_form_of(row),
        remedies=remedies(row.dataset_id, row.id) if isinstance(row, ModelRow) and row.dataset_id else {},
    )


def _form_of(row: Resource) -> str | None:
    """The address of the form that made it, with what was typed there."""
    match row:
        case ModelRow(origin="training"):
            return f"/datasets/{row.dataset_id}?like={row.id}"
        case VerificationRow():
            return f"/models/{row.model_id}/verify?like={row.id}"
        case TrialRow():
            return f"/controllers/{row.controller_id}?like={row.id}"
    return None


def job_in_place_of(request: Request, row: Outcome) -> Response | None:
    """Until something has been made, its address shows its job."""
    return job_page(request, row.job_id) if row.job_id and row.status != Status.SUCCEEDED else None


@router.get("/jobs/{job_id}/chart")
def job_chart(job_id: str, view: Viewed) -> Response:
    return panels(loss_chart(get_job(job_id)), view)
