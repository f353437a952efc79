"""Lines -> cells, by polars: exactly one row for each line, so that a message can name the line."""

import csv
import re
from collections.abc import Iterator
from io import StringIO

import polars as pl

from steadyplant.errors import InputError
from steadyplant.logs.cells import SPACED_CELL
from steadyplant.logs.dialect import Dialect

END = "\x1f"
"""Added to each line as a last cell. polars pads short rows in silence; this shows where a row ended."""
SPARE = 3
"""Columns beyond the header's, for `END` and for the cells of a row that is too long."""

_BLOCK_BYTES = 2**23
_LINE_END = re.compile(b"\n")
_SWAP_MARKS = bytes.maketrans(b",.", b".,")


def parse(body: memoryview, dialect: Dialect, numeric: list[bool]) -> pl.DataFrame:
    """The `numeric` columns are Float64 if all their cells are plain numbers. Otherwise all are String."""
    text = [False] * len(numeric)
    separator = dialect.separator
    if separator == " ":
        body, separator = memoryview(b"\n".join(map(_tabbed, _blocks(body)))), "\t"
    frame = None
    if any(numeric) and separator != dialect.decimal:
        frame = _read(body, separator, numeric, swap_marks=dialect.decimal == ",")
    if frame is None:
        frame = _read(body, separator, text)
    if frame is None:
        frame = _read(memoryview(_requoted(body, separator, dialect.data_line)), separator, text, strict=True)
    if frame is None:
        raise InputError("The quotes in the file do not pair up. Export it again as CSV.")
    return frame


def _blocks(body: memoryview) -> Iterator[bytes]:
    """Whole lines, a few megabytes at a time: each copy of a whole file costs more than parsing it."""
    start = 0
    while found := _LINE_END.search(body, start + _BLOCK_BYTES):
        yield bytes(body[start : found.start()])
        start = found.end()
    yield bytes(body[start:])


def _tabbed(block: bytes) -> bytes:
    cells = pl.read_lines(block + b"\n").to_series().str.extract_all(SPACED_CELL)
    return cells.list.join("\t").str.join("\n").item().encode()


def _read(
    body: memoryview, separator: str, numeric: list[bool], swap_marks: bool = False, strict: bool = False
) -> pl.DataFrame | None:
    """None if a cell is not of its type, or if the quoting is loose and not known to be `strict`."""
    schema = {
        str(i): pl.Float64 if number else pl.String for i, number in enumerate(numeric + [False] * SPARE)
    }
    header, end = f"{separator.join(schema)}\n".encode(), f"{separator}{END}\n".encode()
    frames = []
    for block in _blocks(body):
        quoted = b'"' in block
        if quoted and not strict and f'{separator} "'.encode() in block:
            return None
        # polars' own decimal comma also takes points, and would read the thousands in 1.234 as decimals.
        lines = block.translate(_SWAP_MARKS) if swap_marks else block
        source = b"".join([header, lines.replace(b"\n", end), end])
        try:
            frames.append(pl.read_csv(source, separator=separator, schema=schema, truncate_ragged_lines=True))
        except pl.exceptions.PolarsError:
            return None
        if quoted and len(frames[-1]) != block.count(b"\n") + 1:
            return None
    frame = pl.concat(frames)
    return (
        frame.with_columns(pl.col(pl.String).str.replace_many([",", "."], [".", ","]))
        if swap_marks
        else frame
    )


def _requoted(body: memoryview, separator: str, first_line: int) -> bytes:
    """The same lines in the strict form that polars needs: no `2" pipe`, `, "a"` or break inside a cell."""
    reader = csv.reader(StringIO(str(body, "utf-8")), delimiter=separator, skipinitialspace=True)
    out = StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    done = 0
    try:
        for row in reader:
            breaks = reader.line_num - done - 1
            if breaks and any("\n" in cell and cell.count(separator) >= len(row) - 1 for cell in row):
                raise csv.Error
            writer.writerow([cell.replace("\n", " ") for cell in row] if breaks else row)
            out.write("\n" * breaks)
            done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {first_line + done} opens a quote and does not close it. Remove it."
        ) from error
    return out.getvalue().removesuffix("\n").encode()
