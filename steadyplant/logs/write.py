"""Signals -> CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

_FORMULA = r"^'*\s*[=+\-@]"
"""A spreadsheet takes a cell that starts like this for a formula, unless an apostrophe comes first."""


def write_csv(columns: Mapping[str, ArrayLike]) -> bytes:
    """Columns of one length. NaN is written as an empty cell."""
    header = ",".join(map(_header_cell, columns))
    frame = pl.DataFrame([pl.Series(np.asarray(values), nan_to_null=True) for values in columns.values()])
    frame = frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${0}"))
    return f"{header}\n{frame.write_csv(include_header=False)}".encode()


def unguard(name: str) -> str:
    """The name that `write_csv` was given."""
    return name.removeprefix("'") if re.match(_FORMULA, name) else name


def _header_cell(name: str) -> str:
    if re.match(_FORMULA, name):
        name = f"'{name}"
    return '"' + name.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]', name) else name
