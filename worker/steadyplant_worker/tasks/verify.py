from steadyplant.verification import verify
from steadyplant_app.models.queries import models
from steadyplant_app.verifications.queries import arguments, columns
from steadyplant_app.verifications.tables import VerificationRow
from steadyplant_worker.job import Job


def run(job: Job) -> None:
    row = job.row(VerificationRow)
    found = verify(models.get(row.model_id), **arguments(row), threads=job.threads, progress=job.report)
    job.finish(VerificationRow, **columns(found))
