import sys

from steadyplant_cli.service import DataDir, configured


def command(data_dir: DataDir = None) -> None:
    """List the workers that are alive; fail if there is none."""
    with configured(data_dir=data_dir):
        from steadyplant_app.jobs.queue import NO_WORKER, live_workers
        from steadyplant_app.store.database import reading

        with reading() as db:
            workers = live_workers(db)
    if not workers:
        sys.exit(NO_WORKER)
    for worker in workers:
        print(worker.id)
