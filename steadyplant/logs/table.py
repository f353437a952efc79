"""Text -> a table of cells, without titles, blank rows, remarks and footers."""

import re
from dataclasses import dataclass, replace
from io import BytesIO

import numpy as np
import polars as pl

from steadyplant.base.arrays import Indices, Mask
from steadyplant.base.names import find_name
from steadyplant.errors import InputError
from steadyplant.logs import limits
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.cells import SEPARATORS, STATE, VALUES, Kind, split
from steadyplant.logs.dialect import Dialect, Line, sniff
from steadyplant.logs.header import Header, read_header
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.parse import END, SPARE, parse

_FOOTER_LINES = 100
_TAIL_LINES, _TAIL_BYTES = 200, 200_000
_TOTALS = r"(?i)^\W*(?:(?:grand |sub)?totals?|summe|sum|average|avg|mean|min(?:imum)?|max(?:imum)?|count)\W*$"


@dataclass(frozen=True)
class Table:
    """Columns are String, or already Float64 where every cell is a plain number."""

    cells: pl.DataFrame
    lines: Indices
    """(rows,) the line of the file that each row came from."""
    header: Header
    stamps: list[str]
    """The columns that look like dates or times of day."""
    decimal: str
    line_word: str = "Line"

    def take(self, rows: Indices | Mask) -> "Table":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def column(self, name: str) -> pl.Series:
        return self.cells.get_column(name)

    def labels(self, name: str) -> pl.Series:
        """A column as text without stray spaces."""
        return as_text(self.column(name))

    def where(self, row: int, name: str) -> str:
        """A cell, for the start of a message."""
        cell = as_text(self.column(name)[int(row) : int(row) + 1])[0] or ""
        return f"{self.line_word} {self.lines[row]}, column {name!r}: {cell[:60]!r}"


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Float64:
        return cells.cast(pl.String).str.strip_suffix(".0")
    return cells.str.strip_chars().replace("", None)


def read_table(text: bytes, options: ReadOptions, notes: list[str], workbook: bool = False) -> Table:
    dialect = sniff(text, options)
    if (dialect.separator, dialect.decimal) != (",", ".") and len(dialect.shape.kinds) > 1 and not workbook:
        separator = next(name for name, sign in SEPARATORS.items() if sign == dialect.separator)
        mark = "point" if dialect.decimal == "." else "comma"
        notes.append(
            f"The separator is the {separator} and the decimal mark the {mark} (`separator`, `decimal`)."
        )
    header = read_header(dialect, options, notes)
    limits.check_shape(text.count(b"\n") - dialect.data_line, len(header.names))
    verbatim = [*options.text_columns, options.run_column or "", options.tag_column or ""]
    as_written = {name for asked in verbatim for name in find_name(asked, header.names)}
    kinds = dict(zip(header.names, dialect.shape.kinds, strict=False))
    numeric = [kinds.get(name) is Kind.NUMBER and name not in as_written for name in header.names]
    frame = parse(_body(text, dialect, notes), dialect, numeric)
    frame, lines = _data_rows(frame, dialect, options, notes)

    columns = [column.alias(name) for name, column in zip(header.names, frame, strict=False)]
    # Trailing separators make columns with neither a name nor a value.
    columns = [cells for cells in columns if cells.name not in header.unnamed or _has_values(cells)]
    if not columns or not len(lines):
        raise InputError("The file has no rows of data. Export the log again.")
    stamps = [cells.name for cells in columns if kinds.get(cells.name) is Kind.STAMP]
    return Table(pl.DataFrame(columns), lines, header, stamps, dialect.decimal)


def _has_values(cells: pl.Series) -> bool:
    return (cells if cells.dtype == pl.Float64 else as_text(cells)).count() > 0


def _body(text: bytes, dialect: Dialect, notes: list[str]) -> memoryview:
    """The text from the first row of data to the last."""
    file = BytesIO(text)
    for _ in range(dialect.data_line - 1):
        file.readline()
    start, end = file.tell(), len(text)
    footer: list[str] = []
    for _ in range(_FOOTER_LINES):
        cut = text.rfind(b"\n", start, end)
        last = text[max(cut + 1, start) : end][:500_000].decode(errors="replace")
        line = Line(0, split(last, dialect.separator))
        if cut < 0 or (dialect.shape.fits(line) and not re.match(_TOTALS, line.cells[0])):
            break
        footer, end = [last.strip(), *footer] if line.filled else footer, cut
    if len(footer) > _FOOTER_LINES / 2:
        return memoryview(text)[start:]  # These are rows, to be read or refused as such.
    if footer:
        notes.append(f"{len(footer)} line(s) below the data are left out, from {footer[0][:60]!r} on.")
    if end == len(text):
        end -= _cut_number(text[max(start, end - _TAIL_BYTES) :], dialect, notes)
    return memoryview(text)[start:end]


def _cut_number(tail: bytes, dialect: Dialect, notes: list[str]) -> int:
    """The bytes to drop from a file without a last line end, if it was copied in the middle of a number."""
    lines = tail.decode(errors="replace").split("\n")[-_TAIL_LINES:]
    cells = [(split(line, dialect.separator) or [""])[-1] for line in lines]
    *above, last = [re.fullmatch(r"[-+]?(\d*)([.,]?[\deE+-]*)", cell) if cell else None for cell in cells]
    numbers = [number for number in above if number]
    if not (last and numbers and lines[-1].endswith(last[0])):
        return 0
    # Either all numbers have so many decimals, or this one lacks whole digits as well as its decimals.
    decimals = {len(number[2]) for number in numbers}
    fixed = len(decimals) == 1 and len(last[2]) < min(decimals)
    if not (fixed or (not last[2] and len(last[1]) < min(len(number[1]) for number in numbers))):
        return 0
    # A few rows prove no way of writing numbers, and whole numbers may count down from 10 to 9.
    certain = len(numbers) >= 20 and (max(decimals) > 0 or 2 * float(last[1] or 0) < float(numbers[-1][1]))
    notes.append(
        f"The file ends in {last[0]!r}, with fewer digits than the numbers above it, and may be cut short. "
        f"That value is {'left out' if certain else 'kept'}."
    )
    return len(last[0]) * certain


def _data_rows(
    frame: pl.DataFrame, dialect: Dialect, options: ReadOptions, notes: list[str]
) -> tuple[pl.DataFrame, Indices]:
    """The rows that hold data, and their line numbers."""
    shape, columns = dialect.shape, frame.width - SPARE
    usual = len(shape.kinds)
    lines = np.arange(len(frame)) + dialect.data_line
    lead = frame.to_series(shape.lead)
    odd = frame.to_series(usual).ne_missing(END) | lead.is_null()
    if lead.dtype == pl.String:
        odd |= ~lead.str.contains(r"^\s*[-+]?\d").fill_null(False)
    if not odd.any() and usual == columns:
        return frame, lines

    rows = odd.arg_true().to_numpy()
    cells = pl.all().cast(pl.String).str.strip_chars()
    ends = [pl.when(pl.nth(i).cast(pl.String) == END).then(i) for i in range(frame.width)]
    width = frame[rows].select(pl.coalesce(*ends, frame.width)).to_series().to_numpy()
    suspects = frame[rows].select(cells.replace(["", END], None))
    signals = pl.nth([i for i, kind in enumerate(shape.kinds) if kind in VALUES] or [0])

    def test(check: pl.Expr) -> Mask:
        return suspects.select(pl.any_horizontal(check).fill_null(False)).to_series().to_numpy()

    valued = test(signals.str.contains(r"^[-+\u2212(]?[.,]?\d|\d:\d\d"))
    one_word = test(pl.all_horizontal(pl.nth(range(usual)) == pl.nth(0))) & (usual > 1)
    valued |= (
        (test(signals.str.contains(STATE)) | one_word)
        & (width >= usual)
        & ~test(signals.str.contains("^[-=*]{3,}$"))
    )
    if shape.kinds[0] is not Kind.WORD:
        first = pl.nth(0)
        valued &= ~test(first.str.contains(_TOTALS) | (first.str.contains("^#") & ~first.str.contains(STATE)))
    remark = ~valued & test(pl.all().is_not_null())
    long = valued & test(pl.nth(range(columns, frame.width)).is_not_null())
    short = valued & (width < max(i + 1 for i, kind in enumerate(shape.kinds) if kind is not Kind.EMPTY))
    if dialect.separator != " " and short.sum() > max(2, len(frame) / 10):
        notes.append("Many rows end early. Their last cells are taken to be empty.")
        short[:] = False

    damaged = short | long
    cut_off = short & (rows == len(frame) - 1)
    if (damaged & ~cut_off).any() and not options.skip_damaged:
        first_bad = np.argmax(damaged)
        raise UnsettledError(
            f"Line {lines[rows[first_bad]]} has {'more' if long[first_bad] else 'fewer'} cells than the "
            f"{usual} of the other rows, so its values cannot be put in their columns.",
            "Mend the line.",
            [Remedy({"skip_damaged": True}, f"to leave out the {damaged.sum()} such line(s)")],
        )
    for left_out, what in (remark, "without values"), (damaged, "with too few or too many cells"):
        if left_out.any():
            notes.append(
                f"{left_out.sum()} line(s) {what} are left out, the first being line "
                f"{lines[rows[left_out][0]]}."
            )
    keep = np.ones(len(frame), bool)
    keep[rows[~valued | damaged]] = False
    if usual < columns or (valued & ~damaged & (width < columns)).any():
        frame = frame.with_columns(pl.col(pl.String).replace(END, None))
    return frame.filter(keep), lines[keep]
