"""What one output's fit works on: the records end to end, and what is expected before they are seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.base.record import REHEARSED, Record
from steadyplant.families.process.response import BENDS, DELAY, GAIN, LOG_TIME, bend_basis
from steadyplant.models.definition import MAX_DELAY

_BEND_WIDTHS = (0.2, 0.1, 0.05, 0.05)
_MOST_ROWS = 10_000
"""That the search for a structure works on."""
_PIECES = 4


@dataclass(frozen=True)
class Rows:
    """Normalised."""

    table: Array
    """(inputs, rows, 1 + bends) each input, and what each bend of its curve adds."""
    starts: Mask
    output: Array
    measured: Mask
    logged: Mask
    """The other rows are a parent model's answers, and say nothing of the noise."""
    signs: Array
    """(inputs,) 1 or -1 for a known sign, 0 for an input known to have no effect, else NaN."""
    feedthrough: bool

    @classmethod
    def of(cls, records: Sequence[Record], ranges: Array, signs: Array, feedthrough: bool) -> list[Self]:
        """One for each output. `ranges` (2, inputs) are those of the curves; `signs` is (outputs, inputs)."""
        u, y = np.concatenate([r.inputs for r in records]), np.concatenate([r.outputs for r in records])
        table = np.dstack([u, bend_basis(u, *ranges)[0]]).transpose(1, 0, 2).copy()
        starts = np.concatenate([np.arange(len(record)) == 0 for record in records])
        logged = np.concatenate([np.full(len(record), record.run != REHEARSED) for record in records])
        return [
            cls(table, starts, np.nan_to_num(own), np.isfinite(own), logged, known, feedthrough)
            for own, known in zip(y.T, signs, strict=True)
        ]

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def firsts(self) -> Indices:
        """For each row, its record's first."""
        return np.maximum.accumulate(np.arange(len(self)) * self.starts)

    def curved(self, inputs: Indices, sections: Array) -> Array:
        """(rows, sections) each section's input after its curve."""
        mixes = np.column_stack([np.ones(len(sections)), sections[:, BENDS]])
        if len(inputs) and (inputs == inputs[0]).all():
            return self.table[inputs[0]] @ mixes.T
        return (self.table[inputs] @ mixes[..., None])[..., 0].T

    def cumulative(self, rates: Array) -> Array:
        """Sums along the rows, from each record's start."""
        sums = np.cumsum(rates, axis=0)
        return sums - sums[self.firsts]


@dataclass(frozen=True)
class Prior:
    """Of a section's parameters. It is weak, but for the time scales, which the paths of a plant share."""

    unit_time: float
    """Samples: a level's gains are its change over this time."""
    longest: int
    """The rows of the longest record."""
    time: float
    time_spread: float = 1.5
    """Of the logarithm."""
    delay: float = 0.0
    gain: float = 0.7
    presence: float = 1.0
    """The log odds that an input acts on an output at all."""

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        """A test lasts some fifty time constants, give or take a factor of five."""
        longest = max(map(len, records))
        time = float(np.clip(longest / 50, 2, 50))
        return cls(time, longest, time, delay=time / 2)

    def learned(self, sections: Array, variances: Array, present: Mask) -> Self:
        """From sections whose parameters have these variances (empirical Bayes). Self counts as one.

        `present` says of each path whether it has a section.
        """
        weights = 1 / (1 + 4 * variances[:, LOG_TIME])

        def mean(values: Array, otherwise: float, count: float = 1.0) -> float:
            return float((weights @ values + count * otherwise) / (weights.sum() + count))

        log_time = mean(sections[:, LOG_TIME], np.log(self.time), 0.2)
        return replace(
            self,
            time=np.exp(log_time),
            time_spread=max(
                np.sqrt(mean((sections[:, LOG_TIME] - log_time) ** 2, self.time_spread**2, 1.5)), 0.6
            ),
            delay=max(mean(sections[:, DELAY], np.exp(log_time) / 2), 1.0),
            presence=min(np.log((present.sum() + 6) / ((~present).sum() + 2)), 1.5),
            gain=np.sqrt(mean(sections[:, GAIN] ** 2, self.gain**2)),
        )

    @property
    def cautious(self) -> Self:
        """For intervals, which must allow for a path that is much slower than those that were seen."""
        return replace(self, time_spread=max(self.time_spread, 1.3))

    def finer(self, block: int) -> Self:
        """From blocks of samples to samples."""
        times = {name: block * getattr(self, name) for name in ("unit_time", "longest", "time", "delay")}
        return replace(self, **times)

    @cached_property
    def centre(self) -> Array:
        return np.r_[0.0, np.log(self.time), 0.0, 0.25, 0.0, np.zeros(len(_BEND_WIDTHS))]

    @cached_property
    def width(self) -> Array:
        return np.r_[self.gain, self.time_spread, 1.3 * self.delay, 0.1, 0.5, _BEND_WIDTHS]

    @cached_property
    def outer_width(self) -> Array:
        return np.r_[3.0, _BEND_WIDTHS]

    @property
    def longest_delay(self) -> int:
        return min(self.longest // 4, MAX_DELAY - 2)

    def standardised(self, sections: Array) -> Array:
        return (sections - self.centre) / self.width

    def bounds(self, signs: Array) -> Array:
        """(2, sections, parameters), standardised, for sections with these known signs."""
        ends = np.outer([-np.inf, np.inf], np.ones(len(self.centre)))
        ends[:, 1:5] = [[np.log(0.1), 0, 0, -20], [np.log(10 * self.longest), self.longest_delay, 0.995, 20]]
        bounds = np.repeat(ends[:, None], len(signs), axis=1)
        bounds[0, signs > 0, GAIN] = bounds[1, signs < 0, GAIN] = 0.0
        return self.standardised(bounds)


def working_set(records: Sequence[Record], block: int | None = None) -> tuple[list[Record], int]:
    """Few enough rows to search on, and how many samples each is the mean of.

    A long log is averaged over blocks as far as its signals hardly move within one, and then cut to pieces.
    """
    rows = sum(map(len, records))
    if block is None:
        blocks = 2 ** np.arange(1, np.log2(max(rows / _MOST_ROWS, 1)) + 1).astype(int)
        block = max((int(b) for b in blocks if _smooth(max(records, key=len), b)), default=1)
    records = [_block_means(record, block) for record in records if len(record) >= block]
    if rows <= _MOST_ROWS * block:
        return records, block
    length = _MOST_ROWS // _PIECES
    pieces = [record[k : k + length] for record in records for k in range(0, len(record), length)]
    pieces = [piece for piece in pieces if np.isfinite(piece.outputs).any()]
    # Those in which each input moves most, taken in turn.
    moves = np.array([len(piece) * piece.inputs.var(axis=0) for piece in pieces])
    order = np.argsort(np.argsort(np.argsort(-moves, axis=0), axis=0).min(axis=1), kind="stable")
    enough = np.searchsorted(np.cumsum([len(pieces[k]) for k in order]), _MOST_ROWS) + 1
    return [pieces[k] for k in sorted(order[:enough])], block


def _smooth(record: Record, block: int) -> bool:
    if len(record) < 200 * block:
        return False
    coarse = _block_means(record, block)
    signals = np.ma.masked_invalid(np.hstack([coarse.inputs, coarse.outputs]))
    return bool((np.diff(signals, axis=0).var(axis=0) <= 0.1 * signals.var(axis=0)).filled(True).all())


def _block_means(record: Record, block: int) -> Record:
    """Outputs are taken half a block earlier than inputs, as a sample is measured before its input acts."""
    if block == 1:
        return record

    def means(signals: Array) -> Array:
        blocks = signals[: len(record) // block * block].reshape(-1, block, signals.shape[1])
        return np.ma.masked_invalid(blocks).mean(axis=1).filled(np.nan)

    earlier = np.pad(record.outputs, ((block // 2, 0), (0, 0)), constant_values=np.nan)
    time = record.time[: len(record) // block * block : block]
    return replace(record, time=time, inputs=means(record.inputs), outputs=means(earlier))
