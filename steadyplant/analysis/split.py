"""Training, validation and test rows. They are cut by time or by run, since overlapping windows leak."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.base.schema import Schema
from steadyplant.base.signals import spans
from steadyplant.errors import InputError
from steadyplant.models.core import LEAD_ROWS

SHORT_LOG = 4000
"""Measured rows. A shorter log is cross-validated, and by default spares no rows for a test."""
_MANY_RUNS = 8


class Split(Schema):
    by: Literal["time", "run"] | None = Field(
        None, description="By default by run from 8 runs on, else by time."
    )
    test: float | None = Field(
        None, ge=0, le=0.8, description="The last share, used only for scores. 0.1, or 0 for a short log."
    )
    validation: float | None = Field(None, gt=0, le=0.8, description="The last share of the rest. 0.15.")
    folds: int | None = Field(
        None,
        ge=2,
        le=10,
        description="Blocked cross-validation instead. 4 for a short log with no share given.",
    )


@dataclass(frozen=True)
class Stretch:
    """Rows of a record to score, after `lead` rows that only give the initial state."""

    source: Record
    rows: slice
    """The lead included."""
    lead: int

    @classmethod
    def of(cls, record: Record, first: int = 0, end: int | None = None) -> "Stretch":
        """Rows first to end. It borrows the lead from the rows before, as far as there are any."""
        end = len(record) if end is None else end
        lead = max(min(first, LEAD_ROWS), min(LEAD_ROWS, (end - first) // 4), 1)
        return cls(record, slice(max(first - lead, 0), end), lead)

    @property
    def record(self) -> Record:
        return self.source[self.rows]

    @property
    def scored(self) -> Record:
        return self.record[self.lead :]


@dataclass(frozen=True)
class Fold:
    training: list[Record]
    """Whole records, with the held-out outputs blanked: a window may run through their inputs."""
    validation: list[Stretch]


@dataclass(frozen=True)
class Parts:
    records: list[Record]
    """Everything but the test rows."""
    folds: list[Fold]
    test: list[Stretch]

    def converted(self, convert: Callable[[Record], Record]) -> "Parts":
        def stretches(originals: Sequence[Stretch]) -> list[Stretch]:
            return [replace(stretch, source=convert(stretch.source)) for stretch in originals]

        folds = [Fold(list(map(convert, fold.training)), stretches(fold.validation)) for fold in self.folds]
        return Parts(list(map(convert, self.records)), folds, stretches(self.test))


def measured_rows(records: Sequence[Record]) -> int:
    return sum(int(np.isfinite(record.outputs).any(axis=1).sum()) for record in records)


def divide(
    records: list[Record],
    split: Split,
    validation: list[Record] | None = None,
    test: list[Record] | None = None,
) -> Parts:
    """Records given for validation or for the test take the place of that share."""
    if split.validation is not None and split.folds is not None:
        raise InputError("split.validation and split.folds are both given. Give one of them.")
    short = measured_rows(records) < SHORT_LOG
    by_run = split.by == "run" or (split.by is None and len({record.run for record in records}) >= _MANY_RUNS)
    if test is not None:
        test_stretches = [Stretch.of(record) for record in test]
    else:
        start = 1 - (split.test if split.test is not None else 0.0 if short else 0.1)
        positions = _positions(records, by_run)
        test_stretches = _stretches(records, positions, start, 1.0)
        kept = (
            record[: int((place < start).sum())] for record, place in zip(records, positions, strict=True)
        )
        records = [record for record in kept if len(record)]
    if validation is not None:
        return Parts(
            records + validation, [Fold(records, [Stretch.of(r) for r in validation])], test_stretches
        )
    if folds := split.folds or (4 if short and split.validation is None else None):
        shares = [(fold / folds, (fold + 1) / folds) for fold in range(folds)]
    else:
        shares = [(1 - (split.validation or 0.15), 1.0)]
    positions = _positions(records, by_run)
    return Parts(records, [_fold(records, positions, *share) for share in shares], test_stretches)


def _positions(records: Sequence[Record], by_run: bool) -> list[Array]:
    """Each row's place in [0, 1): of its run among the runs, or of itself among its run's measured rows."""
    runs = {run: index for index, run in enumerate(dict.fromkeys(record.run for record in records))}
    if by_run:
        return [np.full(len(record), (runs[record.run] + 0.5) / len(runs)) for record in records]
    counted, totals = [], dict.fromkeys(runs, 0)
    for record in records:
        measured = np.isfinite(record.outputs).any(axis=1)
        counted.append(totals[record.run] + np.cumsum(measured) - measured)
        totals[record.run] += int(measured.sum())
    return [count / (totals[record.run] + 1e-6) for record, count in zip(records, counted, strict=True)]


def _stretches(
    records: Sequence[Record], positions: Sequence[Array], start: float, end: float
) -> list[Stretch]:
    return [
        Stretch.of(record, first, last + 1)
        for record, place in zip(records, positions, strict=True)
        for first, last in spans((start <= place) & (place < end))
    ]


def _fold(records: Sequence[Record], positions: Sequence[Array], start: float, end: float) -> Fold:
    blanked = [
        replace(record, outputs=np.where(((start <= place) & (place < end))[:, None], np.nan, record.outputs))
        for record, place in zip(records, positions, strict=True)
    ]
    training = [record for record in blanked if np.isfinite(record.outputs).any()]
    return Fold(training, _stretches(records, positions, start, end))
