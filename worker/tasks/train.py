from app.models.queries import problem_of, result
from app.models.tables import ModelRow
from steadyplant.identification import Monitor, train
from worker.job import Job


def run(job: Job) -> None:
    monitor = Monitor(
        report=lambda progress: job.report(**progress.model_dump()),
        save=job.save,
        checkpoint=job.checkpoint(),
        threads=job.threads,
    )
    job.finish(ModelRow, **result(train(problem_of(job.row(ModelRow)), monitor)))
