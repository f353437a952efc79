from app.datasets.queries import load_log
from app.evaluations.tables import EvaluationRow
from app.models.queries import models
from steadyplant.identification import evaluate
from worker.job import Job


def run(job: Job) -> None:
    row = job.row(EvaluationRow)
    job.report(0, "simulating")
    job.finish(EvaluationRow, scores=evaluate(models.get(row.model_id), load_log(row.dataset_id)))
