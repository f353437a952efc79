"""The long layout, with one row for each tag and instant -> one column for each tag."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import islice, permutations

import numpy as np
import polars as pl

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.base.names import listing, match_names
from steadyplant.errors import InputError
from steadyplant.logs import limits
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.cells import safe_name
from steadyplant.logs.options import NONE, ReadOptions
from steadyplant.logs.sampling import find_sampling
from steadyplant.logs.table import Table
from steadyplant.logs.values import CellReader, Signal

MARKER = r"^\$.*\$$"
"""In place of a tag, an event of the logger itself, such as `$RT_OFF$`."""

_THING = "tag|var|variable|signal|sensor|point|item|channel|parameter|metric|field"
_TAGS = rf"({_THING})?(name|path)", _THING, rf"({_THING})(id|index)"
_VALUES = (rf"({_THING}|real|float|num|numeric)?(value|val)|reading|wert|valor",)
_QUALITIES = r"(data|opc)?quality(code)?|validity", r"status(code)?"
_GOOD = r"(?i)^(?:good.*|ok|valid|true|normal)$"
_BAD = r"(?i)^(?:bad|uncertain|questionable|suspect|invalid|false|error|fail).*"


@dataclass(frozen=True)
class LongLayout:
    tag: str
    value: str
    quality: str | None = None
    unit: str | None = None


def _named(table: Table, asked: str | None, patterns: tuple[str, ...]) -> str | None:
    if asked:
        return None if asked == NONE else match_names([asked], table.cells.columns, "column")[0]
    bare = {name: re.sub(r"[\W_]", "", name.lower()) for name in table.cells.columns}
    return next((name for pattern in patterns for name in bare if re.fullmatch(pattern, bare[name])), None)


def find_long_layout(
    table: Table, time: list[str], seconds: Array, options: ReadOptions
) -> LongLayout | None:
    asked = options.layout == "long" or options.tag_column or options.value_column
    if options.layout in ("wide", "pairs") or not (asked or time):
        return None
    tag, value = _named(table, options.tag_column, _TAGS), _named(table, options.value_column, _VALUES)
    quality = _named(table, options.quality_column, _QUALITIES)
    unit = _named(table, None, (r"(eng|engineering)?units?(ofmeasure(ment)?)?|uom",))
    others = [name for name in table.cells.columns if name not in (*time, quality, options.run_column)]
    pair = _label_and_value(table, others, tag) if time and tag not in time and not (tag and value) else None
    if pair and (asked or _are_tags(table, pair[0], time, seconds)):
        tag, value = tag or pair[0], value or pair[1]
    if asked and not (tag and value and time and len({tag, value, *time}) == 2 + len(time)):
        pairs = permutations(sorted(others, key=partial(_share_of_values, table))[:4], 2)
        raise UnsettledError(
            "The long layout needs a column of times, one of tags and one of values.",
            "Export the log with those three.",
            [
                Remedy({"tag_column": tag, "value_column": value}, "if those hold them")
                for tag, value in pairs
                if time and _share_of_values(table, tag) < _share_of_values(table, value)
            ]
            + [Remedy(dict.fromkeys(["layout", "tag_column", "value_column"]), "if each tag has a column")],
        )
    if not (tag and value) or {tag, value} & set(time):
        return None
    return LongLayout(tag, value, quality, unit if unit not in (tag, value) else None)


def _sample(table: Table) -> Table:
    """Rows from all over the table, at no fixed stride, since tags take turns."""
    rows = len(table.lines)
    return (
        table if rows <= 1000 else table.take(np.unique(np.random.default_rng(0).integers(rows, size=1000)))
    )


def _share_of_values(table: Table, name: str) -> float:
    cells = _sample(table).labels(name)
    return int(cells.str.contains(r"(?i)^(?:[-+]?[\d.,]+(?:e.*)?|on|off|true|false)$").sum()) / len(cells)


def _label_and_value(table: Table, names: list[str], tag: str | None) -> tuple[str, str] | None:
    """Whatever they are called, if all other columns are times or only say more about the label."""
    sample = _sample(table)
    if len(names) == 2:
        label, value = sorted(names, key=lambda name: (name != tag, _share_of_values(sample, name)))
        return label, value
    names = [name for name in names if name not in table.stamps]
    words = (
        name
        for name in names
        if sample.column(name).dtype == pl.String and not _share_of_values(sample, name)
    )
    for label in [tag] if tag else islice(words, 3):
        rest = [name for name in names if name != label]
        counts = sample.cells.group_by(label).agg(pl.col(rest).n_unique())
        # A constant number may be a signal too.
        signals = [name for name in rest if counts[name].gt(1).any() or _share_of_values(sample, name)]
        if len(signals) == 1:
            return label, signals[0]
    return None


def _are_tags(table: Table, name: str, time: list[str], seconds: Array) -> bool:
    """Tags take turns, or time starts again for each. A mode lasts a while, and time goes on."""
    if _share_of_values(table, name) or is_run_name(name):
        return False
    labels = table.labels(name)
    changes = (labels[1:] != labels[:-1]).fill_null(False).to_numpy()
    steps = np.diff(seconds)
    against = steps * np.sign(np.nansum(np.sign(steps[~changes])) + 0.5) < 0
    again = changes.any() and against[changes].mean() > 0.5
    turns = len(labels) >= 10 and changes.mean() > 0.5 and 3 * labels.n_unique() <= len(labels)
    return bool(again or turns or _tags_differ(table, name, time))


def _tags_differ(table: Table, name: str, time: list[str]) -> bool:
    """Whether the label tells apart most rows of one stamp, as a tag does and a mode does not."""
    stamps = table.cells.select(time).n_unique()
    return table.cells.select(*time, name).n_unique() - stamps > (len(table.lines) - stamps) / 2


def is_run_name(name: str) -> bool:
    pattern = r"(run|experiment|exp|trial|test|trajectory|traj|episode|batch)[ _]?(id|no|nr|number|name)?"
    return re.fullmatch(pattern, name.lower()) is not None


def good_rows(table: Table, name: str, options: ReadOptions, notes: list[str]) -> Mask:
    """Good is 192 in OPC, 1 in WinCC and 0 elsewhere, so only clear cases are guessed."""
    quality = table.labels(name)
    codes = quality.drop_nulls().unique().sort()
    numbers = codes.cast(pl.Float64, strict=False)
    if options.good_quality:
        asked = [code.strip().lower() for entry in options.good_quality for code in entry.split(",")]
        good = codes.filter(codes.str.to_lowercase().is_in(asked))
        if good.is_empty():
            raise UnsettledError(
                f"No row has a quality that was listed as good. {name!r} holds {listing(codes.to_list())}.",
                "List codes that occur.",
                _good_codes(quality),
            )
    elif codes.str.contains(_GOOD).any() or (len(codes) and codes.str.contains(_BAD).all()):
        good = codes.filter(codes.str.contains(_GOOD))
    elif name.lower() == "validity":
        good = codes.filter(numbers == 1)
    elif numbers.is_between(192, 219).any():
        good = codes.filter(numbers.is_between(192, 219))
    elif len(codes) <= 1:
        good = codes
    else:
        row = (quality != quality.drop_nulls()[0]).arg_true()[0]
        raise UnsettledError(
            f"{table.where(row, name)} is one of the quality codes {listing(codes.to_list())}, whose meaning "
            "depends on the vendor.",
            "Export only the good values.",
            _good_codes(quality),
        )
    notes.append(
        f"Values count as good where {name!r} is {listing(good.to_list()) or 'good'} (`good_quality`)."
    )
    return quality.is_in(good.to_list()).fill_null(True).to_numpy()


def _good_codes(quality: pl.Series) -> list[Remedy]:
    common = quality.drop_nulls().alias("code").value_counts().sort("count", "code", descending=[True, False])
    return [
        *(
            Remedy({"good_quality": [code]}, f"if {code!r} is the good one")
            for code in common["code"].head(3)
        ),
        Remedy({"quality_column": NONE}, "to use every value"),
    ]


def apply_quality_columns(signals: dict[str, Signal], notes: list[str]) -> None:
    """In the wide layout, `TI101 Quality` saying `Bad` fails that row of `TI101` or `TI101 Value`."""
    for name, quality in signals.items():
        found = re.fullmatch(r"(?i)(.+?)[ ._]?(?:quality|status)", name)
        if not found or quality.values.dtype != pl.String or not quality.values.str.contains(_GOOD).any():
            continue
        for judged in signals:
            if re.fullmatch(rf"(?i){re.escape(found[1])}([ ._]?value)?", judged):
                notes.append(f"{judged!r} is missing where {name!r} is bad (`quality_column=none` keeps it).")
                signals[judged].fail(quality.values.str.contains(_BAD), "quality " + quality.values)


def fastest_step(time: Array, series: Indices) -> float | None:
    """The sample time of the tag that is logged most often."""
    busiest = find_sampling(np.unique(time[series == np.bincount(series).argmax()]))
    return busiest.step if busiest else None


def scans(time: Array, tags: Indices, step: float | None) -> Array:
    """The times, with those of one scan made equal: a logger stamps its tags a moment apart."""
    instants, which = np.unique(time, return_inverse=True)
    starts = np.diff(instants, prepend=-np.inf) > 0.02 * (step or 0)
    if starts.all():
        return time
    scan = (np.cumsum(starts) - 1)[which]
    merged = instants[starts][scan]
    pairs = [pl.Series(index * (tags.max() + 1) + tags).n_unique() for index in (which, scan)]
    return merged if pairs[0] == pairs[1] and np.max(time - merged) <= 0.1 * (step or 0) else time


def spread(
    table: Table, layout: LongLayout, rows: Indices, options: ReadOptions, notes: list[str]
) -> dict[str, Signal]:
    """A signal for each tag. Row i of the table belongs in row `rows[i]`, and these do not decrease."""
    tags = table.labels(layout.tag).alias("tag").to_frame().with_row_index()
    groups = tags.group_by("tag").agg("index")
    groups = groups[
        np.argsort([table.lines[index.to_numpy()].min() for index in groups["index"]], kind="stable")
    ]
    height = int(rows[-1]) + 1
    limits.check_shape(height, len(groups))
    good = good_rows(table, layout.quality, options, notes) if layout.quality else np.ones(len(rows), bool)
    reader = CellReader(table.decimal, options)
    signals = {}
    for tag, index in zip(groups["tag"], groups["index"], strict=True):
        tag, own = safe_name(tag), index.to_numpy()
        part = table.take(own)
        signal = reader.signal(part.column(layout.value).alias(tag), partial(part.where, name=layout.value))
        if layout.quality:
            signal.fail(pl.Series(~good[own]), "quality " + part.labels(layout.quality))
        units = part.labels(layout.unit).drop_nulls().unique().sort().to_list() if layout.unit else []
        if len(units) > 1:
            raise InputError(f"The tag {tag!r} is logged in {listing(units)}. Export it in one unit.")
        signal.unit = units[0] if units else table.header.units.get(tag, signal.unit)
        signal.values = signal.values.clear(height).scatter(rows[own], signal.values)
        signals[tag] = signal
    return signals
