from steadyplant.identification.evaluation import change_in, evaluate
from steadyplant_app.datasets.queries import load_log
from steadyplant_app.evaluations.tables import EvaluationRow
from steadyplant_app.models.queries import models
from steadyplant_worker.job import Job


def run(job: Job) -> None:
    row = job.row(EvaluationRow)
    job.report(0, "simulating")
    model, log = models.get(row.model_id), load_log(row.dataset_id)
    job.finish(EvaluationRow, scores=evaluate(model, log), change=change_in(model, log))
