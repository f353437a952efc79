from typing import Annotated

import typer

from steadyplant_cli.service import DataDir, Embedded, configured

Cores = Annotated[
    int | None,
    typer.Option(help="Threads for a job.  [default: the cores, split among this machine's workers]"),
]


def command(
    cores: Cores = None,
    data_dir: DataDir = None,
    embedded: Embedded = False,
) -> None:
    """Run a worker alone, on a store that has been migrated."""
    with configured(embedded, cores=cores, data_dir=data_dir):
        from steadyplant_worker.main import Worker

        if not embedded:
            from steadyplant_app.store.versions import require_current

            require_current()
        Worker().run()
