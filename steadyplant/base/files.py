"""Files that a user names."""

from os import PathLike
from pathlib import Path
from typing import AnyStr

from steadyplant.errors import InputError

File = str | PathLike[str] | bytes
"""A path, or the content."""


def read(file: File) -> bytes:
    try:
        return file if isinstance(file, bytes) else Path(file).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {str(file)[:200]!r}: {error.strerror}. Check the path.") from None


def write(path: str | PathLike[str], content: bytes) -> Path:
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another path.") from None
    return Path(path)


def written(path: str | PathLike[str] | None, content: AnyStr) -> AnyStr:
    """The content, once it is written to the path, if there is one. Text is written as UTF-8."""
    if path is not None:
        write(path, content.encode() if isinstance(content, str) else content)
    return content
