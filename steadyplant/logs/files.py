"""Files of any kind -> tables. Each format is read by one library, after its size has been checked."""

import gzip
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile

import chardet
import polars as pl

from steadyplant.base.names import listing
from steadyplant.errors import InputError
from steadyplant.logs import limits, typed, workbooks
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.table import Table, read_table

Content = bytes | pl.DataFrame

_LOG_NAME = re.compile(
    r"(?i)(?!\.|read_?me|licen[cs]e).*\.(csv|tsv|txt|dat|log|lvm|xlsx?|xlsm|ods|parquet|arrow|feather|mat)(\.gz)?"
)
_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251"
_OTHER_ENCODINGS = {
    "utf_16_le": "UTF-16",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp932": "Japanese",
    "gbk": "Chinese",
}
_NO_WORDS = bytes(range(33)) + b"0123456789.,;:+-"


def unpacked(files: Iterable[tuple[str, Content]], notes: list[str]) -> Iterator[tuple[str, Content]]:
    """The files without their gzip, and the logs in each zip archive, one at a time."""
    size = count = 0
    for outer, packed in files:
        try:
            for name, content in _members(outer, packed, notes):
                if isinstance(content, bytes):
                    if content.startswith(b"\x1f\x8b"):
                        content = gzip.GzipFile(fileobj=BytesIO(content)).read(limits.MAX_BYTES - size + 1)
                    size += len(content)
                count += 1
                limits.check_limit(size, limits.MAX_BYTES, "bytes unpacked")
                limits.check_limit(count, limits.MAX_FILES, "files")
                yield name, content
        except InputError:
            raise
        except (
            OSError,
            EOFError,
            zlib.error,
            lzma.LZMAError,
            BadZipFile,
            RuntimeError,
            ValueError,
            IndexError,
        ) as error:
            raise InputError(
                f"{outer or 'The file'}: The zip or gzip file is damaged or locked. Compress it again."
            ) from error


def _members(name: str, content: Content, notes: list[str]) -> Iterator[tuple[str, Content]]:
    if not (isinstance(content, bytes) and content.startswith(b"PK\x03\x04")) or workbooks.is_workbook(
        content
    ):
        yield name, content
        return
    archive = ZipFile(BytesIO(content))
    parts = [part for part in archive.infolist() if not part.is_dir() and "__MACOSX" not in part.filename]
    logs = [part for part in parts if _LOG_NAME.fullmatch(PurePosixPath(part.filename).name)]
    if not logs:
        raise InputError(f"{name or 'The file'}: This zip archive holds no log. Put CSV files in it.")
    limits.check_limit(len(logs), limits.MAX_FILES, "files")
    limits.check_limit(sum(part.file_size for part in logs), limits.MAX_BYTES, "bytes unpacked")
    if others := [part.filename[:200] for part in parts if part not in logs]:
        notes.append(f"{listing(others)}: not named like a log, and left out.")
    for part in sorted(logs, key=lambda part: part.filename):
        with archive.open(part) as file:
            yield f"{name}/{part.filename}".lstrip("/")[:200], file.read(part.file_size)


def to_table(name: str, content: Content, options: ReadOptions, notes: list[str]) -> Table:
    if isinstance(content, pl.DataFrame):
        return typed.from_frame(content, options, notes)
    if content.startswith(b"PAR1\x15"):
        return typed.from_columnar(content, "Parquet", options, notes)
    if content.startswith(b"ARROW1\0\0"):
        return typed.from_columnar(content, "Arrow", options, notes)
    # Version 4 has no signature.
    if (content.startswith(b"MATLAB") and b"\0" in content[116:128]) or (
        name.lower().endswith(".mat") and b"\0" in content[:4]
    ):
        return typed.from_matlab(content, options, notes)
    if workbooks.is_workbook(content):
        return read_table(workbooks.to_text(content, options.sheet, notes), options, notes, workbook=True)
    return read_table(_to_text(content, options, notes), options, notes)


def _to_text(data: bytes, options: ReadOptions, notes: list[str]) -> bytes:
    """UTF-8 with LF line ends."""
    encoding = options.encoding or _encoding(data)
    remedies = [Remedy({"encoding": key}, f"if it is {name} text") for key, name in _OTHER_ENCODINGS.items()]
    unreadable = UnsettledError(
        "This is not a text file, nor a table in a format that is read.", "Export the log as CSV.", remedies
    )
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        raise unreadable from error
    if not re.match("utf.8", encoding):
        notes.append(f"The text is read as {encoding.replace('-', '_')} (`encoding`).")
    if not re.fullmatch("utf.8", encoding) or text.startswith("\ufeff"):
        data = text.removeprefix("\ufeff").encode()
    del text
    # A logger that loses power leaves NUL bytes at the end, and DOS programs an end-of-file mark.
    data = data.rstrip(b"\0\x1a")
    if b"\0" in data:
        raise unreadable
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _encoding(data: bytes) -> str:
    # The library judges by language, and a log's few words would drown in its numbers.
    words = data.translate(None, _NO_WORDS)
    found = chardet.detect(words, include_encodings=_ENCODINGS, max_bytes=len(words) + 1, compat_names=False)
    return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])
