"""What a single cell looks like. The patterns work alike in Python and in polars."""

import csv
import re
from enum import Enum

from steadyplant.base.names import is_unit

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}

_PHRASES = (
    r"bad (?:input|value|data|quality|total)|i/o timeout"
    r"|(?:comm|calc|scan|intf) (?:fail(?:ed|ure)?|off|shut|timeout)"
    r"|no (?:data|sample|result|value)|pt created|not connect(?:ed)?|(?:over|under) range|out of serv(?:ice)?"
    r"|arc off-line|unit down"
)
STATE = (
    rf"(?i)^(?:{_PHRASES}|bad|shutdown|configure|error|err|fault|invalid|timeout|overflow"
    r"|missing|null|none|nil|unavailable|unknown"
    r"|n/?a|n\.a\.|<na>|nat|[-+]?(?:nan|inf|infinity)|#[a-z/0!?]+[!?]|#n/?[av]|#+|-+|\?+|\*+|\[-\d+\].*)$"
)
"""What historians and spreadsheets write in place of a value. Among numbers, any other word counts too."""

SPACED_CELL = rf""""[^"]*"|(?i:{_PHRASES})|\S+(?: [AP]M\b| [\[(][^\])]{{0,30}}[\])])?"""
"""One cell of a line whose cells are separated by spaces."""

NUMBER = r"[-+\u2212]?(?:\d[\d.,]*|[.,]\d+)(?:[eEdD][-+]?\d+)?"
WITH_UNIT = rf"^({NUMBER})\s?([%°µA-Za-z][%°/²³A-Za-z0-9]{{0,7}})$"

_PART = r"\d{1,4}|[^\W\d_]{3,10}"
DATE = rf"(?:[^\W\d_]{{2,10}},? )??(?P<a>{_PART})[-/. ]+(?P<b>{_PART})[-/., ]+(?P<c>\d{{1,4}})"
CLOCK = (
    r"(?P<hour>\d{1,6})[:.](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?))?(?:[.,:](?P<fraction>\d+))?"
    r" ?(?P<half>[AaPp]\.? ?[Mm]\.?)?"
)
_OFFSET = r"(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?(?: ?[\[(]?[A-Z][\w/ ]+[\])]?)?"
"""A name after it, as in `+01:00[Europe/Rome]`, adds nothing."""
ZONE = rf" ?(?P<zone>Z|[A-Z]{{3,4}})? ?(?:(?P<sign>[-+]){_OFFSET})?"
STAMP = rf"^{DATE}(?:(?:[T_:-]|,? +){CLOCK}{ZONE})?$"
ELAPSED = rf"^(?:(?P<days>\d{{1,5}}) days?,? )?{CLOCK}$"
COMPACT = r"^((?:19|20)\d\d)-?(\d\d)-?(\d\d)[T_ ]?(\d\d)(\d\d)(\d\d)"
YEARLESS = r"^(\d\d?[-/.]\d\d?|\d\d?[- ][A-Za-z]{3}|[A-Za-z]{3} +\d\d?)\.? +(\d\d?:\d\d)"
YEAR_LAST = r"^(\w{3} \w{3} +\d\d?) (\d\d:\d\d:\d\d(?: [A-Z]{3,4})?) (\d{4})$"
CENSORED = rf"^(?:([<≤])|[>≥])=? ?({NUMBER})$"
"""A lab's result beyond what its method can measure."""

_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
_ODD_NUMBER = re.compile(
    rf"(?:[($€£]|[<>≤≥]=? ?)?{NUMBER}[-)]?|[-+]?\d{{1,3}}(?:[ '\u00a0\u202f]\d{{3}})+(?:[.,]\d+)?"
)
_STAMPS = re.compile(STAMP), re.compile(ELAPSED), re.compile(f"{COMPACT}|{YEARLESS}|{YEAR_LAST}")
_MONTH = re.compile(r"(?i)jan|feb|m[aä]r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz]")
_STATE = re.compile(STATE)
_WITH_UNIT = re.compile(WITH_UNIT)


class Kind(Enum):
    EMPTY = "empty"
    STATE = "state"
    WORD = "word"
    NUMBER = "number"
    STAMP = "stamp"


VALUES = Kind.NUMBER, Kind.STAMP


def kind_of(cell: str) -> Kind:
    if not cell:
        return Kind.EMPTY
    if len(cell) > 64:
        return Kind.WORD
    if _PLAIN_NUMBER.fullmatch(cell):
        return Kind.NUMBER
    if _STATE.match(cell):
        return Kind.STATE
    if _is_stamp(cell):
        return Kind.STAMP
    with_unit = _WITH_UNIT.match(cell)
    return Kind.NUMBER if _ODD_NUMBER.fullmatch(cell) or (with_unit and is_unit(with_unit[2])) else Kind.WORD


def _is_stamp(cell: str) -> bool:
    dated, elapsed, other = (pattern.match(cell) for pattern in _STAMPS)
    if dated and not other:
        words = [part for part in dated.group("a", "b") if not part.isdigit()]
        if words:
            return len(words) == 1 and _MONTH.match(words[0]) is not None
        return len(dated["b"]) <= 2 and len(dated["c"]) != 3 and (" " not in cell or bool(dated["hour"]))
    return bool(other or (elapsed and ":" in cell))


def safe_name(name: str) -> str:
    """polars takes `*` and `^...$` for patterns wherever a column is named."""
    return f"{name}_" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, without quotes and stray spaces."""
    if separator == " ":
        return [cell.strip('"') for cell in re.findall(SPACED_CELL, line)]
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]
