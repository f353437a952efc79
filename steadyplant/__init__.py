"""Recurrent models of plants, with stability certificates that anyone can re-check."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steadyplant.models.core import ModelCore

__version__ = "0.2.0"


def load(file: str | PathLike[str] | bytes) -> "ModelCore":
    """The model in a file, given by its path or its content, once its certificate has been checked again."""
    # Imported here, so that `import steadyplant` does not wait for the compiler.
    from steadyplant.base.files import read
    from steadyplant.models.importing import from_file

    return from_file(read(file))
