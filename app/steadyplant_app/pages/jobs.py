from fastapi import Request, Response
from sqlalchemy import select

from steadyplant_app.jobs.queue import NO_WORKER, live_workers
from steadyplant_app.jobs.routes import get_job, list_jobs
from steadyplant_app.jobs.tables import ACTIVE, Outcome, Status
from steadyplant_app.models.queries import summary
from steadyplant_app.models.tables import ModelRow
from steadyplant_app.pages.loss import loss_chart
from steadyplant_app.pages.rendering import render
from steadyplant_app.pages.routing import Paged, Viewed, page_router, panels
from steadyplant_app.store.database import reading
from steadyplant_app.store.queries import fetch

router = page_router()


@router.get("/jobs")
def jobs_page(request: Request, window: Paged) -> Response:
    jobs = list_jobs(window)
    with reading() as db:
        stranded = any(job.status in ACTIVE for job in jobs.items) and not live_workers(db)
        made = db.scalars(select(ModelRow).where(ModelRow.id.in_([job.resource_id for job in jobs.items])))
        models = {row.id: summary(row) for row in made}
    return render(request, "jobs.html", jobs=jobs, models=models, warning=NO_WORKER if stranded else None)


@router.get("/jobs/{job_id}")
def job_page(request: Request, job_id: str) -> Response:
    job = get_job(job_id)
    model = summary(fetch(ModelRow, job.resource_id)) if job.resource == ModelRow.__tablename__ else None
    training = model is not None and model.origin == "training"
    chart = loss_chart(job) if training else None
    return render(request, "job.html", job=job, model=model, chart=chart)


def job_in_place_of(request: Request, row: Outcome) -> Response | None:
    """Until something has been made, its address shows its job."""
    return job_page(request, row.job_id) if row.job_id and row.status != Status.SUCCEEDED else None


@router.get("/jobs/{job_id}/chart")
def job_chart(job_id: str, view: Viewed) -> Response:
    return panels(loss_chart(get_job(job_id)), view)
