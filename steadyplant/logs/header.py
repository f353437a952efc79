"""The names and units of the columns, from the lines above the data."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from steadyplant.base.names import is_unit, listing, split_unit
from steadyplant.errors import InputError
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.cells import Kind, safe_name
from steadyplant.logs.dialect import Dialect, Line
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.time_names import SECONDS, is_time_name, may_be_time_name, time_unit
from steadyplant.logs.write import unguard

_TYPE = re.compile(
    r"(?i)str(ing)?|date(time)?|(float|int|real|double|bool)\w{0,3}|[dfilb]|avg|min|max|smp|tot"
)
_STATED_STEP = re.compile(
    r"(?i)#?\s*(?:(delta_x)|sampl\w+[ _](?:time|interval|period))\s*[\[(]?([a-z]*)[\])]?[\s:=]+"
    r"(\d[\d.,]*(?:e[-+]?\d+)?) ?([a-z]*)"
)


@dataclass(frozen=True)
class Header:
    names: list[str]
    """Distinct and never empty."""
    units: dict[str, str]
    unnamed: set[str]
    """The names that were made up."""
    line: int
    """0 if there is no header."""
    sample_time: float | None
    """In seconds, if the preamble states it."""


def read_header(dialect: Dialect, options: ReadOptions, notes: list[str]) -> Header:
    _refuse_labelled_pairs(dialect.above)
    wide = [line for line in dialect.above if dialect.shape.could_name(line)]
    name_line = _chosen(dialect.above, options.header_line, "header_line") or _name_line(
        wide, dialect, options
    )
    unit_line = _chosen(dialect.above, options.unit_line, "unit_line")
    if name_line and options.unit_line is None:
        unit_line = _unit_line([line for line in dialect.above if line.number > name_line.number])

    labels = _aligned(_labels(name_line, dialect) if name_line else [], name_line, dialect, options)
    if not labels:
        name_line, unit_line = None, unit_line if options.unit_line else None
    labels += [""] * (len(dialect.shape.kinds) - len(labels))
    stated = unit_line.cells if unit_line else []
    if name_line and len(stated) == len(name_line.cells) == len(labels) - 1 and not labels[0]:
        stated = ["", *stated]
    header = header_of(labels, stated, notes)

    if not name_line:
        notes.append("There is no header, so the columns are named column_1, column_2... (`header_line`).")
    if dialect.above not in ([], [name_line]):
        found = [
            f"the {what} on line {line.number}"
            for what, line in (("names", name_line), ("units", unit_line))
            if line
        ]
        notes.append(
            f"The data start on line {dialect.data_line}, with {' and '.join(found) or 'nothing used above'} "
            "(`data_line`, `header_line`, `unit_line`)."
        )
    return replace(header, line=name_line.number if name_line else 0, sample_time=_stated_step(dialect.above))


def header_of(labels: list[str], unit_cells: list[str], notes: list[str]) -> Header:
    names, units = _split_units([" ".join(label.split())[:200] for label in labels])
    for i, cell in enumerate(unit_cells[: len(names)]):
        units[i] = cell.strip("[]() ") or units[i]
    unnamed = {f"column_{i + 1}" for i, name in enumerate(names) if not name}
    names = _distinct([safe_name(name) or f"column_{i + 1}" for i, name in enumerate(names)], notes)
    stated = {name: unit for name, unit in zip(names, units, strict=True) if unit and unit != "-"}
    return Header(names, stated, unnamed, 1, None)


def _refuse_labelled_pairs(above: list[Line]) -> None:
    paired = [
        line for line in above if line.filled >= 4 and len(set(line.cells[:-1:2])) == 1 and line.cells[0]
    ]
    if len({line.cells[0] for line in paired if len(set(line.cells)) > 1}) >= 4:
        raise InputError(
            f"From line {paired[0].number} on, the header repeats a label such as {paired[0].cells[0]!r} in "
            "column 1, 3, 5... as TwinCAT Scope does, with a time column per tag. Export it with one time "
            "column and one row of names."
        )


def _chosen(above: list[Line], number: int | None, option: str) -> Line | None:
    found = next((line for line in above if line.number == number), None)
    if number and not found:
        raise UnsettledError(
            f"Line {number} is blank or not above the data, so it cannot be the {option.replace('_', ' ')}.",
            "Count the lines from 1.",
            [Remedy({option: None}, "to let the reader find it")],
        )
    return found


def _name_line(wide: list[Line], dialect: Dialect, options: ReadOptions) -> Line | None:
    """The line most like a row of names. Of equals the lowest, since titles come first."""

    def merit(line: Line) -> tuple[bool, bool, bool, bool, int]:
        cells = [cell for cell in line.cells if cell]
        types = 2 * sum(bool(_TYPE.fullmatch(cell)) for cell in cells) > len(cells)
        named_time = any(cell == "t" or (is_time_name(cell) and not is_unit(cell)) for cell in cells)
        labelled = re.fullmatch(r"(?i)descr\w*|comments?|(eng\w* )?units?", line.cells[0]) is not None
        describes = line is not wide[0] and (
            types or labelled or (_unit_share(line) >= 0.5 and not named_time)
        )
        full = line.filled >= sum(kind is not Kind.EMPTY for kind in dialect.shape.kinds) - 1
        return not describes, full, Kind.STAMP not in line.kinds, named_time and not line.values, line.number

    lines = [line for line in wide if line.number != options.unit_line and Kind.WORD in line.kinds]
    return max(lines, key=merit, default=None) if options.header_line is None else None


def _unit_share(line: Line) -> float:
    cells = [cell for cell in line.cells if cell]
    return sum(is_unit(cell) or cell[0] + cell[-1] in ("[]", "()") for cell in cells) / len(cells)


def _unit_line(below_names: list[Line]) -> Line | None:
    """Among units we know, or with nothing under the time, unknown words are units too."""
    lines = [line for line in below_names if "--" not in line.cells[0]]
    known = [line for line in lines if _unit_share(line) >= 0.3]
    short = [
        line for line in lines if not line.cells[0] and max(map(len, line.cells)) <= 8 and not line.values
    ]
    return next(iter(known + short), None)


def _labels(line: Line, dialect: Dialect) -> list[str]:
    labels = [unguard(cell.lstrip("\ufeff")).strip() for cell in line.cells]
    kinds = dialect.shape.kinds
    if dialect.separator != " ":
        labels[0] = re.sub(r"^#\s*(?=\w)", "", labels[0])
    else:
        labels = _spaced_labels(labels, kinds)
    while len(labels) > len(kinds) and not labels[-1]:
        labels.pop()

    # `PV, SP, PV, SP` needs the row above it, where a merged cell names each group once.
    groups = next((other.cells for other in dialect.above if other.number == line.number - 1), [])
    repeated = {label for label, count in Counter(labels).items() if label and count > 1}
    if repeated and sum(map(bool, groups)) > 1:
        group = ""
        for i, label in enumerate(labels):
            group = (groups[i] if i < len(groups) else "") or group
            labels[i] = f"{group} {label}".strip() if label in repeated else label
    return labels


def _aligned(labels: list[str], line: Line | None, dialect: Dialect, options: ReadOptions) -> list[str]:
    """With more or fewer names than cells, little says which belongs to which. None come back for a title."""
    shape = dialect.shape
    used = max((i + 1 for i, kind in enumerate(shape.kinds) if kind is not Kind.EMPTY), default=0)
    if labels and len(labels) == used - 1 and _has_row_labels(labels, dialect):
        return ["", *labels]
    if dialect.separator == " " and options.header_line is None:
        return labels if len(labels) == len(shape.kinds) else []
    if not dialect.above or (options.header_line is not None and (dialect.separator != " " or not labels)):
        return labels
    line = line or dialect.above[-1]
    # Unquoted decimal commas double the cells. Fewer words than that are a title.
    names = len(labels) or (line.filled if 2 * line.filled >= max(used, 3) and not line.values else used)
    spare = [label for label in labels[shape.widest :] if label and label.lower() != "comment"]
    if names < used or spare:
        remedies = [Remedy({"header_line": 0}, "if that line is a title")]
        if spare:
            remedies.append(
                Remedy({"header_line": line.number}, f"if the names up to {labels[used - 1]!r} are right")
            )
        raise UnsettledError(
            f"Line {line.number} has {names} names, but the rows have {used} cells.",
            "Put names and decimal commas in double quotes if they hold the separator.",
            remedies,
        )
    return labels


def _has_row_labels(labels: list[str], dialect: Dialect) -> bool:
    """Whether it is the first column that has no name, as when R or pandas writes its index."""
    kinds, rows = dialect.shape.kinds, dialect.rows
    if any(
        is_time_name(label) and kind is Kind.STAMP for label, kind in zip(labels, kinds[1:], strict=False)
    ):
        return not (kinds[0] is Kind.STAMP and may_be_time_name(labels[0]))
    if kinds[0] is Kind.STAMP:
        return not any(map(may_be_time_name, labels))
    firsts = [row.cells[0] for row in rows]
    if all(row.quoted for row in rows):
        return len(set(firsts)) == len(firsts)
    counted = firsts == [str(i + 1) for i in range(len(rows))] and not may_be_time_name(labels[0])
    # A space in a title, or a decimal comma, also makes one cell more.
    return (
        counted and dialect.separator != " " and (dialect.separator != "," or "." in "".join(rows[0].cells))
    )


def _spaced_labels(labels: list[str], kinds: list[Kind]) -> list[str]:
    """Spaces also part a comment sign from the first name, and the date from the time of day."""
    labels = labels[1:] if labels[0] in ("#", "%") else [labels[0].removeprefix("#"), *labels[1:]]
    if len(labels) == len(kinds) - 1 and kinds.count(Kind.STAMP) == 2:
        labels.insert(kinds.index(Kind.STAMP) + 1, "")
    return labels


def _split_units(labels: list[str]) -> tuple[list[str], list[str | None]]:
    """A unit stays in the name where it alone tells two columns apart."""
    phases = any(label.endswith("(B)") for label in labels)
    parts = [(label, None) if _ends_in_phase(label, phases) else split_unit(label) for label in labels]
    variants = Counter(name for name, _ in set(parts))
    names = [name if variants[name] == 1 else label for label, (name, _) in zip(labels, parts, strict=True)]
    return names, [unit for _, unit in parts]


def _ends_in_phase(label: str, beside_b: bool) -> bool:
    """`(A)` and `(C)` are no amperes or degrees beside a `(B)`, or after a unit as in `Energy Wh (C)`."""
    found = re.search(r"(\S*) ?\([AC]\)$", label)
    return found is not None and (
        beside_b or (len(found[1]) > 1 and is_unit(found[1]) and not time_unit(found[1]))
    )


def _distinct(names: list[str], notes: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    given, repeats = set(names), Counter[str]()
    for name in names:
        renamed = name
        while renamed in taken or (renamed != name and renamed in given):
            repeats[name] += 1
            renamed = f"{name} #{repeats[name] + 1}"
        taken[renamed] = None
    if repeats:
        notes.append(f"Several columns are named {listing(list(repeats))}; the later ones end in #2, #3...")
    return list(taken)


def _stated_step(above: list[Line]) -> float | None:
    for line in above:
        if found := _STATED_STEP.match(" ".join(line.cells)[:200]):
            unit = "s" if found[1] else time_unit(found[2] or found[4])
            number = found[3].replace(",", ".")
            if unit and number.count(".") <= 1 and 1e-9 < float(number) < 1e7:
                return float(number) * SECONDS[unit]
    return None
