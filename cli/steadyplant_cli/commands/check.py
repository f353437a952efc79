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
        sys.exit(_lines("FAILED", *outcome.faults))
    own_word = [f"Not checked, the file's own word: {what}" for what in outcome.unchecked]
    if not outcome.passed:
        sys.exit(_lines("NOT CERTIFIED", "The file is intact, but it claims nothing.", *own_word))
    print(_lines("PASSED", *(f"Holds: {claim}" for claim in outcome.claims), *own_word))


def _lines(*lines: str) -> str:
    """Text from the file must not start a line of its own, or move the terminal's cursor."""
    return "\n".join("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)
