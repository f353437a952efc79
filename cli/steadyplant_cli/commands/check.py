import sys
from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A saved or downloaded model.")]


def command(file: File) -> None:
    """Re-check a model file's certificate and replay its verifications, offline.

    The exit code is 0 only if the file claims something and every claim holds.
    """
    from steadyplant.verification.replay import check

    outcome = check(file.read_bytes())
    if outcome.faults:
        sys.exit("\n".join(["FAILED", *outcome.faults]))
    own_word = [f"Not checked, the file's own word: {what}" for what in outcome.unchecked]
    if not outcome.passed:
        sys.exit("\n".join(["NOT CERTIFIED", "The file is intact, but it claims nothing.", *own_word]))
    print("\n".join(["PASSED", *(f"Holds: {claim}" for claim in outcome.claims), *own_word]))
