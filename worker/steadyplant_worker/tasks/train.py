from steadyplant.identification import Monitor, train
from steadyplant_app.models.queries import problem_of, result
from steadyplant_app.models.tables import ModelRow
from steadyplant_worker.job import Job


def run(job: Job) -> None:
    monitor = Monitor(
        report=lambda progress: job.report(**progress.model_dump()),
        save=job.save,
        checkpoint=job.checkpoint(),
        threads=job.threads,
    )
    job.finish(ModelRow, **result(train(problem_of(job.row(ModelRow)), monitor)))
