"""Uploaded bytes -> UTF-8 text with LF line ends, whether they were text, gzip or a workbook."""

import gzip
import re
import zlib
from io import BytesIO
from zipfile import BadZipFile, ZipFile

import charset_normalizer
import fastexcel
import polars as pl

from steadyplant.base.names import listing, match_names
from steadyplant.errors import InputError
from steadyplant.logs import limits
from steadyplant.logs.options import ReadOptions

_NOT_TEXT = "This is not a text file or an xlsx workbook. Export the log as CSV, or set `encoding`."


def unpack(data: bytes, room: int) -> bytes:
    """The content of a gzip file, but at most one byte more than `room`. Other files stay as they are."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return gzip.GzipFile(fileobj=BytesIO(data)).read(room + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError("The gzip file is damaged or cut short. Compress and upload it again.") from error


def to_text(data: bytes, options: ReadOptions, notes: list[str]) -> bytes:
    if data.startswith(b"PK\x03\x04"):
        return _workbook(data, options.sheet, notes)
    encodings: list[str] = [options.encoding] if options.encoding else ["utf_8", "utf_16", "cp1252"]
    # Columns of digits and signs all look like noise to the library, so our order ranks its matches.
    matches = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=10)
    match = min(matches, key=lambda match: encodings.index(match.encoding), default=None)
    if match is None:
        raise InputError(_NOT_TEXT)
    if match.encoding != "utf_8":
        notes.append(f"The text is read as {match.encoding} (`encoding`).")
    if match.encoding != "utf_8" or match.bom:
        data = str(match).encode()
    # A logger that loses power leaves NUL bytes at the end, and DOS programs an end-of-file mark.
    data = data.rstrip(b"\0\x1a")
    if b"\0" in data:
        raise InputError(_NOT_TEXT)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _workbook(data: bytes, sheet: str | None, notes: list[str]) -> bytes:
    """One sheet as tab-separated text, so that its row numbers are the line numbers."""
    try:
        _check_workbook(ZipFile(BytesIO(data)))
        book = fastexcel.read_excel(data)
        names = match_names([sheet], book.sheet_names, "sheet") if sheet else book.sheet_names
        name = max(names, key=lambda name: book.load_sheet(name, n_rows=0).total_height, default="")
        cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        # Asked for text, the library rounds numbers to nine decimals, so they are read once more as numbers.
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except InputError:
        raise
    except (BadZipFile, fastexcel.FastExcelError, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError("The workbook is damaged or locked. Save the sheet as CSV.") from error
    if len(names) > 1:
        notes.append(f"Of the sheets {listing(names)}, the longest is read: {name!r} (`sheet`).")
    columns = [
        pl.when(text.cast(pl.Float64, strict=False).is_not_null() & number.is_not_null())
        .then(number.cast(pl.String).str.strip_suffix(".0"))
        .otherwise(text.str.replace_all(r"\s+", " ").str.replace(r"^1899-12-3[01] ", ""))
        .alias(text.name)
        for text, number in zip(cells, numbers, strict=True)
    ]
    return pl.select(columns).write_csv(include_header=False, separator="\t").encode()


def _check_workbook(archive: ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one far cell can ask for all the memory there is."""
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError("This is a zip archive, not an xlsx workbook. Upload the CSV files themselves.")
    limits.check_limit(sum(part.file_size for part in archive.infolist()), limits.MAX_BYTES, "bytes unpacked")
    for part in archive.infolist():
        rows = columns = 0
        with archive.open(part) as file:
            tail = b""
            while block := file.read(2**22):
                places = re.findall(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})(\d{1,12})""", tail + block)
                tail = block[-64:]
                rows = max(rows, 0, *map(int, {row for _, row in places}))
                columns = max(columns, 0, *map(_column_number, {letters for letters, _ in places}))
        limits.check_shape(rows, columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))
