from app.models.queries import models
from app.verifications.queries import arguments, columns
from app.verifications.tables import VerificationRow
from steadyplant.verification import verify
from worker.job import Job


def run(job: Job) -> None:
    row = job.row(VerificationRow)
    found = verify(models.get(row.model_id), **arguments(row), threads=job.threads, progress=job.report)
    job.finish(VerificationRow, **columns(found))
