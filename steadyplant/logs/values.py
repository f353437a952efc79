"""A column of cells -> numbers or text. A word among numbers is a missing value, never zero."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from steadyplant.base.names import find_name, is_unit
from steadyplant.logs.advice import Remedy, UnsettledError
from steadyplant.logs.cells import CENSORED, STATE, WITH_UNIT
from steadyplant.logs.dialect import GROUPED
from steadyplant.logs.options import ReadOptions
from steadyplant.logs.table import as_text

SWITCH = {"on": 1.0, "off": 0.0, "true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}

_HUGE = 1e29
"""Instruments and historians write 1e30, 9.9e37 or the largest float for a failed reading."""
_LARGE, _GAP = 1e9, 1e6
"""Smaller garbage is at least this large, and this many times every true value."""
_STATES_LISTED = 20
_NAN = float("nan")


@dataclass
class Signal:
    values: pl.Series
    """String, or Float64 with null for an empty cell and NaN for a failed reading."""
    unit: str | None = None
    states: Counter[str] = field(default_factory=Counter)
    censored: Counter[str] = field(default_factory=Counter)
    """How often each cell such as `<0.1` was given a number."""

    def fail(self, rows: pl.Series, cells: pl.Series | str) -> None:
        """Mark those of the rows that are not marked yet."""
        if rows.any():
            failed = self.values.is_nan() if self.values.dtype == pl.Float64 else self.values.is_null()
            self.mark(rows & ~failed.fill_null(False), cells)

    def mark(self, rows: pl.Series, cells: pl.Series | str) -> None:
        """Make rows failed readings, counted by what their cells say."""
        if not rows.any():
            return
        if isinstance(cells, str):
            self.states[cells] += int(rows.sum())
        else:
            counts = as_text(cells.filter(rows)).str.slice(0, 60).alias("word").value_counts()
            counts = counts.sort("count", "word", descending=[True, False])
            self.states.update(dict(counts.head(_STATES_LISTED).iter_rows()))
            self.states += Counter({"other words": int(counts["count"][_STATES_LISTED:].sum())})
        self.values = self.values.set(
            rows.fill_null(False), _NAN if self.values.dtype == pl.Float64 else None
        )


@dataclass(frozen=True)
class CellReader:
    decimal: str
    options: ReadOptions

    def signal(self, cells: pl.Series, where: Callable[[int], str]) -> Signal:
        """`where` describes a row's cell for a message."""
        name = cells.name
        if _is_among(name, self.options.text_columns):
            return Signal(as_text(cells))
        signal = Signal(cells) if cells.dtype == pl.Float64 else self._from_text(cells, where)
        if signal.values.dtype == pl.Float64:
            # In polars NaN is above every number too.
            signal.mark(signal.values.abs() >= _garbage_from(signal.values), cells)
        for value in self._missing_values(name):
            signal.fail(_equal(signal.values, value), value)
        signal.values = signal.values.alias(name)
        return signal

    def _missing_values(self, name: str) -> list[str]:
        entries = [entry.rpartition("=") for entry in self.options.missing_values]
        lists = [values for column, _, values in entries if not column or find_name(column, [name])]
        return [value.strip() for values in lists for value in re.split(r";|,(?=[-\s])", values)]

    def _from_text(self, cells: pl.Series, where: Callable[[int], str]) -> Signal:
        plain = cells
        if self.decimal == ",":
            plain = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        rest = (numbers.is_null() & cells.is_not_null()).arg_true()
        if rest.is_empty():
            return Signal(numbers)

        words = as_text(cells.gather(rest))
        if words.str.contains(STATE).all():  # By far the commonest case.
            return Signal(numbers.scatter(rest.filter(words.is_not_null()), _NAN))
        tidy, unit = _without_unit(_tidy(words), numbers.count())
        spelt, damaged, doubtful = self._spelt_numbers(tidy, cells)
        numbers = numbers.scatter(rest, spelt)
        words = words.set(spelt.is_not_null(), None)
        found = numbers.drop_nans().drop_nulls()
        censored = Counter[str]()
        if len(found) and words.str.contains(CENSORED).any():
            guessed = self._censored_numbers(words, cells.name, positive=bool((found >= 0).all()))
            censored.update(words.filter(guessed.is_not_null()))
            spelt, words = spelt.fill_null(guessed), words.set(guessed.is_not_null(), None)
            numbers = numbers.scatter(rest, spelt)
        unknown = words.filter(~words.str.contains(f"{STATE}|{CENSORED}" if len(found) else STATE))

        switch = words.str.to_lowercase().replace_strict(SWITCH, default=None, return_dtype=pl.Float64)
        # In a column of measurements `Off` is a state like any other; among other words it is a mode.
        if switch.count() > 0.9 * len(unknown) and found.is_in([0.0, 1.0]).all():
            numbers = numbers.scatter(rest, spelt.fill_null(switch))
            words = words.set(switch.is_not_null(), None)
        elif (
            not doubtful.any()
            and _is_text(found, unknown)
            and not _is_among(cells.name, self.options.number_columns)
        ):
            signal = Signal(as_text(cells))
            signal.fail(signal.values.str.contains(STATE) & signal.values.str.contains(" |#"), cells)
            return signal

        marks = [
            Remedy({"decimal": mark}, f"if the decimal mark is the {mark}") for mark in ("point", "comma")
        ]
        if doubtful.any():
            raise UnsettledError(
                f"{where(rest[doubtful.arg_true()[0]])} could have a decimal mark or a thousands mark.",
                "Export the log without thousands marks.",
                marks,
            )
        if damaged.any() and not self.options.skip_damaged:
            raise UnsettledError(
                f"{where(rest[damaged.arg_true()[0]])} is not a number with the decimal mark "
                f"{self.decimal!r}; a spreadsheet set to another language may have damaged the file.",
                "Export it again.",
                [*marks, Remedy({"skip_damaged": True}, "to make such cells missing")],
            )
        return Signal(numbers.scatter(rest.filter(words.is_not_null()), _NAN), unit, censored=censored)

    def _censored_numbers(self, words: pl.Series, name: str, positive: bool) -> pl.Series:
        """The limit in `>50`. Half of it in `<0.1` if no value is negative, since it then lies above 0."""
        words = words.set(words.is_in(self._missing_values(name)).fill_null(False), None)
        below, limit = words.str.extract_groups(CENSORED).struct.unnest()
        numbers = self._spelt_numbers(limit, limit)[0]
        return (numbers / 2).zip_with(below.is_not_null() & (numbers > 0) & positive, numbers)

    def _spelt_numbers(self, words: pl.Series, cells: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
        """The numbers among cells that are not plain ones, which cells are broken, and which in doubt."""
        mark, other = (".", ",") if self.decimal == "." else (",", ".")
        has_other = words.str.contains(other, literal=True)
        grouped = words.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{mark}]\d*)?$")
        doubtful = has_other & words.str.contains(GROUPED)
        foreign = ~grouped & words.str.contains(rf"^[-+]?\d*[{other}]\d+(?:[eE][-+]?\d+)?$")

        if self.options.decimal or (grouped & ~doubtful).any():
            foreign = doubtful = pl.repeat(False, len(words), eager=True)
        elif foreign.any() and not cells.str.contains(rf"\d[{mark}]\d").any():
            # The whole column has the other decimal mark, as when it was pasted in from elsewhere.
            foreign, doubtful = foreign | doubtful, doubtful & False
        plain = pl.select(
            pl.when(foreign)
            .then(words.str.replace(other, mark, literal=True))
            .when(grouped)
            .then(words.str.replace_all(other, "", literal=True))
            .when(~has_other)
            .then(words)
        ).to_series()
        numbers = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        return numbers, numbers.is_null() & words.str.contains(r"^[-+]?\d[\d.,]*$"), doubtful


def _garbage_from(values: pl.Series) -> float:
    """The size from which numbers are no measurements, such as bytes that were never a float."""
    sizes = values.abs()
    if not (sizes.max() or 0) >= _LARGE:  # type: ignore[operator]
        return _HUGE
    ordered = sizes.filter((sizes > 0) & (sizes < _HUGE)).sort().to_numpy()
    gaps = np.flatnonzero((ordered[1:] >= _LARGE) & (ordered[1:] > _GAP * ordered[:-1])) + 1
    return next((ordered[gap] for gap in gaps if gap >= max(3, len(np.unique(ordered[gap:])))), _HUGE)


def _is_among(name: str, asked: list[str]) -> bool:
    return any(find_name(other, [name]) for other in asked)


def _tidy(words: pl.Series) -> pl.Series:
    """Numbers as typesetters, accountants and Fortran write them."""
    distinct = words.unique()
    tidy = (
        distinct.str.normalize("NFKC")
        .str.replace_all("[\u2212\u2013]", "-")
        .str.replace(r"^(-?)[$€£] ?([\d.,]+)$", "${1}${2}")
        .str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-${1}${2}")
        .str.replace(r"^([-+]?[\d.,]+)[dD]([-+]\d+)$", "${1}e${2}")
    )
    spaced = tidy.str.contains(r"^[-+]?\d{1,3}(?:[ '\u2019]\d{3})+(?:[.,]\d+)?$").fill_null(False)
    tidy = tidy.str.replace_all("[ '\u2019]", "").zip_with(spaced, tidy)
    return words.replace(distinct, tidy)


def _without_unit(words: pl.Series, plain_numbers: int) -> tuple[pl.Series, str | None]:
    """`21.5 °C` -> `21.5`, if the column has one such unit throughout."""
    number, unit = words.str.extract_groups(WITH_UNIT).struct.unnest()
    units = unit.drop_nulls().unique()
    if len(units) != 1 or unit.count() < plain_numbers or not is_unit(units[0]):
        return words, None
    return number.fill_null(words), units[0]


def _is_text(numbers: pl.Series, words: pl.Series) -> bool:
    """A lab column that mostly says `Pending` is still numeric: its numbers vary and its words do not."""
    return len(words) > len(numbers) and words.n_unique() >= numbers.n_unique()


def _equal(values: pl.Series, text: str) -> pl.Series:
    if values.dtype == pl.String:
        return values == text
    return values == pl.Series([text.replace(",", ".")]).cast(pl.Float64, strict=False).fill_nan(None)
