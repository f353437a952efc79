import sys
from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From GET /v1/models/{id}/file.")]


def command(file: File) -> None:
    """Re-check a model file's certificate and replay its verifications, offline.

    The exit code is 0 only if the file claims something and every claim holds.
    """
    from steadyplant.verification.replay import check

    outcome = check(file.read_bytes())
    if outcome.faults:
        sys.exit("\n".join(["FAILED", *outcome.faults]))
    if not outcome.passed:
        sys.exit("NOT CERTIFIED\nThe file is intact, but it claims nothing.")
    print("\n".join(["PASSED", *(f"Holds: {claim}" for claim in outcome.claims)]))
