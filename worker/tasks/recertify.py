from app.models.queries import models, result
from app.models.tables import ModelRow
from steadyplant.models.certify import recertify
from worker.job import Job


def run(job: Job) -> None:
    row = job.row(ModelRow)
    assert row.parent_id is not None
    job.report(0, "certifying")
    ranges = {name: (low, high) for name, (low, high) in row.spec["input_range"].items()}
    job.finish(ModelRow, **result(recertify(models.get(row.parent_id), ranges)))
