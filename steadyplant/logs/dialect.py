"""How a file is written, judged from its first lines: the separator, the decimal mark, where data begin."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO

from steadyplant.errors import InputError, LimitError
from steadyplant.logs import limits
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.cells import SEPARATORS, VALUES, Kind, kind_of, split
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.time_names import is_time_name

_HEAD_LINES = 300
_HEAD_BYTES = 100_000
_LINE_BYTES = 500_000

SEPARATOR_REMEDIES = [Remedy({"separator": name}, "if that parts the cells") for name in SEPARATORS]

GROUPED = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
"""A number whose one mark could be decimal or could group thousands."""


@dataclass(frozen=True)
class Line:
    number: int
    """From 1, as an editor counts."""
    cells: list[str]
    quoted: bool = False
    """Whether its first cell is in quotes, and its last is not."""

    @cached_property
    def kinds(self) -> list[Kind]:
        return [kind_of(cell) for cell in self.cells]

    @cached_property
    def values(self) -> int:
        return sum(kind in VALUES for kind in self.kinds)

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Shape:
    """What a row of data looks like."""

    kinds: list[Kind]
    lead: int
    """The column that tells data from other lines: the first with stamps, else the first with numbers."""
    widest: int
    """The most cells in any row."""

    @classmethod
    def of(cls, lines: list[Line]) -> "Shape":
        # Lines full of values outvote a long preamble of `key, value` lines.
        widths: Counter[int] = Counter()
        for line in lines:
            widths[len(line.cells)] += line.values**2
        width = widths.most_common(1)[0][0]
        votes: list[Counter[Kind]] = [Counter() for _ in range(width)]
        for line in lines:
            if len(line.cells) == width and line.values:
                for column, kind in zip(votes, line.kinds, strict=True):
                    if kind not in (Kind.EMPTY, Kind.STATE):
                        column[kind] += line.values**2
        kinds = [column.most_common(1)[0][0] if column else Kind.EMPTY for column in votes]
        leads = [kinds.index(kind) for kind in (Kind.STAMP, Kind.NUMBER) if kind in kinds]
        return cls(kinds, leads[0] if leads else 0, max(len(line.cells) for line in lines if line.values))

    @property
    def values(self) -> int:
        return sum(kind in VALUES for kind in self.kinds)

    def fits(self, line: Line) -> bool:
        pairs = list(zip(self.kinds, line.kinds, strict=False))
        # After a tag's name, the value may be a word.
        odd = [i for i, (usual, found) in enumerate(pairs) if usual is not found]
        if len(odd) == 1 and line.values and len(line.cells) == len(self.kinds):
            tagged = Kind.WORD in self.kinds[: odd[0]]
            if tagged and pairs[odd[0]] == (Kind.NUMBER, Kind.WORD):
                return True
        if any(found is Kind.WORD and usual is not Kind.WORD for usual, found in pairs[: self.lead + 1]):
            return False
        if self.kinds[self.lead] is Kind.STAMP:
            return (Kind.STAMP, Kind.STAMP) in pairs
        states = {found for usual, found in pairs if usual is Kind.NUMBER} == {Kind.STATE}
        return (Kind.NUMBER, Kind.NUMBER) in pairs or (states and not line.cells[0].startswith("-"))

    def could_name(self, line: Line) -> bool:
        """Whether the line is wide enough for a header. An index and a last column may go unnamed."""
        used = sum(kind is not Kind.EMPTY for kind in self.kinds)
        return not self.fits(line) and line.filled >= max(min(used, 2), 0.6 * used) - (line.cells[:1] == [""])


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    shape: Shape
    above: list[Line]
    """The lines above the data that are not blank."""
    data_line: int
    rows: list[Line]
    """The first lines of data."""


def sniff(text: bytes, options: ReadOptions) -> Dialect:
    head = _head(text, max(options.header_line or 0, options.data_line or 0))
    if not head:
        raise InputError("The file is empty. Export the log again.")
    name = options.separator or _separator(head)
    lines = [
        Line(number, split(line, SEPARATORS[name]), line[0] == '"' != line[-1])
        for number, line in head.items()
    ]
    limits.check_limit(max(len(line.cells) for line in lines), limits.MAX_COLUMNS, "columns")
    lines = [line for line in lines if line.filled]
    earliest = options.data_line or max(options.header_line or 0, options.unit_line or 0) + 1
    body = [line for line in lines if line.number >= earliest]
    if not any(line.values for line in body):
        later = re.search(rb'(?m)^(?:[ "]*[-+]?\d.*\n){3}', text[: 20 * _HEAD_BYTES])
        start = text.count(b"\n", 0, later.start()) + 1 if later else None
        remedies = [Remedy({"data_line": start}, "if the data start there"), *SEPARATOR_REMEDIES]
        raise UnsettledError(
            "The file has no rows of numbers near its top.", "Export the log as CSV with its data.", remedies
        )
    shape = Shape.of(body)
    start = options.data_line or _first_row(body, shape, named=options.header_line is not None)
    rows = [line for line in body if line.number >= start]
    decimal = options.decimal or _decimal(rows, name)
    above = [line for line in lines if line.number < start]
    if name == "space":  # Names with a space in them are often set further apart.
        aligned = (Line(line.number, re.split(r"\s{2,}", head[line.number].strip())) for line in above)
        above = [
            new if len(new.cells) == len(shape.kinds) != len(old.cells) else old
            for old, new in zip(above, aligned, strict=True)
        ]
    return Dialect(SEPARATORS[name], "," if decimal == "comma" else ".", shape, above, start, rows)


def _head(text: bytes, skipped: int) -> dict[int, str]:
    """The first lines that are not blank, by number."""
    file = BytesIO(text)
    lines: dict[int, str] = {}
    unclosed = 0
    for number in range(1, skipped + _HEAD_LINES):
        raw = file.readline(_LINE_BYTES)
        if len(raw) == _LINE_BYTES:
            raise LimitError(f"Line {number} is over {_LINE_BYTES:,} bytes long. Export one row per instant.")
        if not raw or file.tell() > _HEAD_BYTES * (1 if number > skipped + 40 else 20):
            break
        line = raw.decode().rstrip("\n")
        # A spreadsheet's header cell may have a line break inside its quotes.
        if unclosed and '"' in line:
            number, line = unclosed, f"{lines[unclosed]} {line}"
        if line.strip():
            lines[number] = line
        unclosed = number if line.count('"') % 2 and re.search(r'(?:^|[,;\t])"[^"]*$', line) else 0
    return lines


def _separator(head: dict[int, str]) -> str:
    """The separator that parts most lines into values. Decimal commas and spaces in stamps mislead."""
    texts = [line for line in head.values() if re.search(r"\d", line)][-30:]
    merits = {}
    for name, separator in SEPARATORS.items():
        parted = [
            Line(0, split(text, separator)[: limits.MAX_COLUMNS]) for text in texts if separator in text
        ]
        rows = [line for line in parted if len(line.cells) > 1 and line.values]
        if not rows or 3 * len(rows) < len(texts):
            continue
        width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        clean = 2 * sum(Kind.WORD not in row.kinds for row in rows) > len(rows)
        wordy = (
            Line(0, split(text, separator)) for text in head.values() if re.search("[A-Za-z]{2}|^\\D*$", text)
        )
        named = any(
            len(line.cells) == width and Kind.WORD in line.kinds[:3] and not line.values for line in wordy
        )
        merits[name] = clean, named and (name != "space" or width > 2)
    best = max(merits, key=merits.__getitem__, default="semicolon")
    first, *rest = head.values()
    one_name = "," not in first and kind_of(first.strip()) is Kind.WORD
    if best == "comma" and one_name and all(re.fullmatch(r"\s*-?\d+(,\d+)?\s*", line) for line in rest):
        return "semicolon"  # A single column with decimal commas.
    return best


def _first_row(lines: list[Line], shape: Shape, named: bool) -> int:
    rows = [line for line in lines if shape.fits(line)]
    if not rows:
        raise UnsettledError(
            "No line looks like a row of data.", "Export the log as CSV.", SEPARATOR_REMEDIES
        )
    # A date or a count above the header can pass for a row, but not for several full ones.
    full = [row.number for row in rows if row.filled > len(shape.kinds) / 2][:4] or [rows[0].number]
    headers = (line.number for line in lines if not line.values and shape.could_name(line))
    header = 0 if named else next(headers, 0)
    first = next(row.number for row in rows if row.number > header or header > full[-1])
    # Below the header, a row with a word in its first cell is a damaged row and no further header.
    before = next((line for line in lines if 0 < header < line.number == first - 1), None)
    if before and before.values >= max(1, shape.values - 1) and len(before.cells) == len(shape.kinds):
        return first if is_time_name(before.cells[shape.lead]) else before.number
    return first


def _decimal(rows: list[Line], separator: str) -> str:
    """The mark that comes last in most of the numbers that leave no doubt."""
    numbers = [
        cell for row in rows for cell, kind in zip(row.cells, row.kinds, strict=True) if kind is Kind.NUMBER
    ]
    if not any("," in cell for cell in numbers):
        return "point"
    clear = [cell for cell in numbers if not re.match(GROUPED, cell)]
    commas = sum(cell.count(",") == 1 and cell.rfind(",") > cell.rfind(".") for cell in clear)
    points = sum(cell.count(".") == 1 and cell.rfind(".") > cell.rfind(",") for cell in clear)
    # Semicolons are there because the comma is taken.
    by_custom = separator == "semicolon" and not any("." in cell for cell in numbers)
    return "comma" if commas > points or by_custom else "point"
