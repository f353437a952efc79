from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(file_okay=False, help="A new folder, for the logs and models.")]


def command(folder: Folder = Path("steadyplant-cycle")) -> None:
    """See the whole cycle on a simulated plant, over OPC UA: test, model, control, fouling, update, swap."""
    import asyncio

    from steadyplant_cli.cycle import show_cycle
    from steadyplant_cli.plant_link import quiet_library

    quiet_library()
    asyncio.run(show_cycle(folder))
