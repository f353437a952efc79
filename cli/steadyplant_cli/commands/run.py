from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Maps the signals to nodes.")]
Samples = Annotated[int | None, typer.Option(min=1, help="Stop after this many.")]


def command(file: File, samples: Samples = None) -> None:
    """Connect to a plant by OPC UA: record a log, play a test, serve as a soft sensor, or control."""
    from steadyplant.opcua import run
    from steadyplant_cli.plant_link import print_report, quiet_library

    quiet_library()
    run(file, samples, print_report)
