from steadyplant.models.certify import recertify
from steadyplant_app.models.queries import models, result
from steadyplant_app.models.tables import ModelRow
from steadyplant_worker.job import Job


def run(job: Job) -> None:
    row = job.row(ModelRow)
    assert row.parent_id is not None
    job.report(0, "certifying")
    ranges = {name: (low, high) for name, (low, high) in row.spec["input_range"].items()}
    job.finish(ModelRow, **result(recertify(models.get(row.parent_id), ranges)))
