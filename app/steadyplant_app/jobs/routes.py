from steadyplant_app.errors import ConflictError
from steadyplant_app.http.paging import Page, Paging, page
from steadyplant_app.http.routing import api_router
from steadyplant_app.jobs.queue import NO_WORKER, end_job, live_workers
from steadyplant_app.jobs.schemas import Job, JobDetail
from steadyplant_app.jobs.tables import ACTIVE, JobRow, Status
from steadyplant_app.store.database import reading, writing
from steadyplant_app.store.queries import get, remove, resource_tables
from steadyplant_app.store.space import deleting

router = api_router("jobs")


@router.get("/jobs")
def list_jobs(paging: Paging, status: Status | None = None) -> Page[Job]:
    """List jobs, newest first."""
    return page(JobRow, Job.of, paging, *([JobRow.status == status] if status else []))


@router.get("/jobs/{job_id}")
def get_job(job_id: str) -> JobDetail:
    """The status of a job, with its progress and the losses so far."""
    with reading() as db:
        row = get(db, JobRow, job_id)
        stranded = row.active and not live_workers(db)
        return JobDetail.of(row, warning=NO_WORKER if stranded else None)


@router.post("/jobs/{job_id}/cancel")
def cancel_job(job_id: str) -> Job:
    """Cancel a job. Nothing of it is stored after this, and its process ends within a second."""
    with writing() as db:
        row = get(db, JobRow, job_id)
        end_job(db, job_id, Status.CANCELLED, JobRow.status.in_(ACTIVE))
        db.refresh(row)
    if row.status != Status.CANCELLED:
        raise ConflictError(f"The job {job_id} has already {row.status}, so there is nothing to cancel.")
    return Job.of(row)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(job_id: str) -> None:
    """Forget a job that is over. What it made stays; what it failed to make goes with it."""
    with deleting() as db:
        row = get(db, JobRow, job_id)
        if row.status == Status.SUCCEEDED:
            db.delete(row)
        else:
            remove(db, get(db, resource_tables()[row.resource], row.resource_id))
