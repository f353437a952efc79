"""Recurrent models of plants, with stability certificates that anyone can re-check."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steadyplant.model import Model

__version__ = "0.1.0"


def load(file: str | PathLike[str] | bytes) -> "Model":
    """The model in a file, given by its path or its content, once its certificate has been checked again."""
    # Imported here, so that `import steadyplant` does not wait for the compiler.
    from steadyplant.export.importing import from_file
    from steadyplant.files import read

    return from_file(read(file))
