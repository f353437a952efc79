"""xlsx, xls and ods workbooks -> text."""

import re
import zlib
from io import BytesIO
from typing import IO
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

import fastexcel
import polars as pl

from steadyplant.base.names import listing, match_names
from steadyplant.errors import InputError
from steadyplant.logs import limits
from steadyplant.logs.isolation import isolated

_DAMAGE = (
    BadZipFile,
    fastexcel.FastExcelError,
    expat.ExpatError,
    zlib.error,
    EOFError,
    RuntimeError,
    OSError,
    IndexError,
    ValueError,
)


def is_workbook(data: bytes) -> bool:
    if data.startswith(b"PK\x03\x04"):
        try:
            return bool({"xl/workbook.xml", "content.xml"} & set(ZipFile(BytesIO(data)).namelist()))
        except _DAMAGE:
            return False
    return data.startswith(b"\xd0\xcf\x11\xe0")


def to_text(data: bytes, sheet: str | None, notes: list[str]) -> bytes:
    """One sheet as tab-separated text, so that its row numbers are the line numbers."""
    try:
        if data.startswith(b"PK"):
            _check_extent(ZipFile(BytesIO(data)))
            text, names, name = _read_sheet(data, sheet)
        else:  # An xls file cannot be measured without loading it.
            text, names, name = isolated(_read_sheet, data, sheet)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError("The workbook is damaged or locked. Save the sheet as CSV.") from error
    if len(names) > 1:
        notes.append(f"Of the sheets {listing(names)}, the longest is read: {name!r} (`sheet`).")
    return text


def _read_sheet(data: bytes, sheet: str | None) -> tuple[bytes, list[str], str]:
    """Also gives the sheets that were considered, and the one that was read."""
    book = fastexcel.read_excel(data)
    names = match_names([sheet], book.sheet_names, "sheet") if sheet else book.sheet_names
    name = max(names, key=lambda name: book.load_sheet(name, n_rows=0).total_height, default="")
    cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    # Asked for text, the library rounds numbers to nine decimals, so they are read once more as numbers.
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = [
        pl.when(text.cast(pl.Float64, strict=False).is_not_null() & number.is_not_null())
        .then(number.cast(pl.String).str.strip_suffix(".0"))
        .otherwise(text.str.replace_all(r"\s+", " ").str.replace(r"^1899-12-3[01] ", ""))
        .alias(text.name)
        for text, number in zip(cells, numbers, strict=True)
    ]
    return pl.select(columns).write_csv(include_header=False, separator="\t").encode(), names, name


def _check_extent(archive: ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one far cell can ask for all the memory there is."""
    limits.check_limit(sum(part.file_size for part in archive.infolist()), limits.MAX_BYTES, "bytes unpacked")
    for part in archive.infolist():
        with archive.open(part) as file:
            limits.check_shape(*(_ods_extent if part.filename == "content.xml" else _xlsx_extent)(file))


def _xlsx_extent(file: IO[bytes]) -> tuple[int, int]:
    rows = columns = 0
    tail = b""
    while block := file.read(2**22):
        places = re.findall(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})""", tail + block)
        tail = block[-64:]
        rows = max(rows, 0, *map(int, {row for _, row in places}))
        columns = max(columns, 0, *map(_column_number, {letters for letters, _ in places}))
    return rows, columns


def _ods_extent(file: IO[bytes]) -> tuple[int, int]:
    """Of all sheets, one below the other, since all are loaded. A row or cell may stand for many like it."""
    rows = columns = row = column = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal rows, columns, row, column
        if tag == "table:table":
            row = rows
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if any(name.startswith("office:") or name == "table:formula" for name in attributes):
                rows, columns = row, max(columns, column)

    parser = expat.ParserCreate()
    parser.StartElementHandler = count
    parser.ParseFile(file)
    return rows, columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))
