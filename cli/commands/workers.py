import sys

from cli.service import DataDir, configured


def command(data_dir: DataDir = None) -> None:
    """List the workers that are alive; fail if there is none."""
    with configured(data_dir=data_dir):
        from app.jobs.queue import NO_WORKER, live_workers
        from app.store.database import reading

        with reading() as db:
            workers = live_workers(db)
    if not workers:
        sys.exit(NO_WORKER)
    for worker in workers:
        print(worker.id)
