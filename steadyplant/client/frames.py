"""From data frames, mappings and files to what the service reads."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from steadyplant.base.files import File, read
from steadyplant.base.frames import Table, to_frame
from steadyplant.base.names import find_name

CSV_DIALECT = {"encoding": "utf_8", "separator": "comma", "decimal": "point", "header_line": 1}
"""How tables are written, so that the reader need not guess it."""


def is_file(source: Table | File) -> bool:
    return isinstance(source, str | PathLike | bytes)


def to_file(source: Table | File, name: str = "log.csv") -> tuple[str, bytes]:
    """A file's name and content, or a table as CSV under this name."""
    if isinstance(source, bytes):
        return name, source
    if isinstance(source, str | PathLike):
        return Path(source).name, read(source)
    return name, to_frame(source).write_csv().encode()


def to_columns(table: Table, names: Sequence[str]) -> dict[str, list[Any]]:
    """Those columns of a table that are among the named signals."""
    return {column.name: column.to_list() for column in to_frame(table) if find_name(column.name, names)}
