"""The windows that stochastic training draws from the records, and the states that they start from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.base.compiled import compiled
from steadyplant.base.record import Record
from steadyplant.engine import CHUNK, LANES, Windows
from steadyplant.engine.simulator import Errors
from steadyplant.identification.objective import Objective
from steadyplant.identification.spec import InitialState
from steadyplant.identification.study import Study


@dataclass(frozen=True)
class Batching:
    window: int
    washout: int
    batch: int = LANES
    initial_state: InitialState | Literal["measured"] = "carried"
    """Windows that start from a measured state start on a row that has every output."""

    @classmethod
    def of(cls, study: Study) -> "Batching":
        """The washout covers the plant's memory, since gradients must reach that far back, unless that
        would cost a short log too many of its rows."""
        settings = study.spec.training
        lengths = np.array([len(record) for record in study.parts.records])
        usual, longest = int(np.median(np.repeat(lengths, lengths))), int(lengths.max())
        washout = settings.washout
        if washout is None:
            affordable = min(settings.window or usual, longest) // 4, max(int(lengths.sum()) // 32, CHUNK)
            washout = min(study.survey.memory, 1000, *affordable)
        window = min(settings.window or max(4 * washout, washout + 6 * CHUNK), longest)
        return cls(window, washout, settings.batch or LANES, settings.initial_state)


class WindowSampler:
    """Windows that each hold a measured row after their washout, and cross the end of no record.

    A window that starts from zero is still wrong by a few per cent after its washout, which is more
    than a good model's error. So by default it starts from the state that an earlier window had at
    that row. Those states are kept for every CHUNK-th row, and windows start on those rows.
    """

    def __init__(self, objective: Objective, records: Sequence[Record], batching: Batching) -> None:
        self._batching = batching
        # A window that overruns its record idles on spare rows, which have no targets.
        spare = [CHUNK - len(record) % CHUNK for record in records]
        tables = [
            (*objective.table(record), ((0, rows), (0, 0)))
            for record, rows in zip(records, spare, strict=True)
        ]
        self._inputs = np.concatenate([np.pad(u, rows, "edge") for u, _, rows in tables], dtype=np.float32)
        padded = [np.pad(y, rows, constant_values=np.nan) for _, y, rows in tables]
        self._targets = np.concatenate(padded, dtype=np.float32)
        lengths = np.array([len(table) for table in padded])
        starts = np.repeat(np.cumsum(lengths) - lengths, lengths)
        self._opens_record = (starts == np.arange(len(starts)))[::CHUNK]
        measured = np.isfinite(self._targets[:, : objective.ny]).any(axis=1)
        scorable = measured & (np.arange(len(starts)) - starts >= batching.washout)
        rows, complete = np.arange(len(starts)), np.isfinite(self._targets).all(axis=1)
        if batching.initial_state == "measured":
            scorable &= complete
        anchors = np.flatnonzero(scorable if scorable.any() else measured)
        ends = starts + np.repeat(lengths, lengths) - 1
        self._anchors = np.column_stack([anchors, starts[anchors], ends[anchors]])
        self._last_complete = np.maximum.accumulate(np.where(complete, rows, 0))
        self._carrying = batching.initial_state == "carried" and batching.window - batching.washout > CHUNK
        self._carried = np.zeros((len(starts) // CHUNK, len(objective.program.graph.states)), np.float32)

    def draw(self, rng: np.random.Generator) -> tuple[Windows, Array]:
        """A batch of windows, and their initial states."""
        batching = self._batching
        window, washout, grid = batching.window, batching.washout, CHUNK if self._carrying else 1
        first, anchor, start, end = _place(
            self._anchors, rng.random((batching.batch, 2)), window, washout, grid
        )
        if batching.initial_state == "measured":
            earlier = self._last_complete[first]
            first = np.where(earlier >= start, earlier, anchor)
        states = self._carried[first // CHUNK]
        if batching.initial_state == "random":
            states = rng.uniform(-0.5, 0.5, states.shape)
        return Windows(self._inputs, self._targets, first, end, window, washout), states

    def carry(self, windows: Windows, errors: Errors, pace: float) -> None:
        """Keeps the states that these windows went through after their washout.

        No window leads to the start of a record, so its state is learned instead: a step down its gradient,
        by the share `pace` of the range that the windows visited, and inside that range.
        """
        if self._carrying:
            skipped = max(windows.washout // CHUNK, 1)
            _carry(self._carried, self._opens_record, windows, errors.visited, errors.state, skipped, pace)

    def forget(self) -> None:
        self._carried[:] = 0.0


@compiled
def _place(anchors: Indices, draws: Array, window: int, washout: int, grid: int) -> Indices:
    """(4, windows): each one's first row, and then its entry of `anchors`: a row, and its record's ends."""
    placed = np.empty((4, len(draws)), np.int64)
    for i, (place, offset) in enumerate(draws):
        # One window from each equal share of the rows: a stratified sample has less noise.
        anchor, start, end = anchors[min(int((i + place) * len(anchors) / len(draws)), len(anchors) - 1)]
        first = min(anchor - washout - int(offset * max(window - washout - CHUNK, 0)), end + 1 - window)
        placed[0, i], placed[1, i], placed[2, i], placed[3, i] = (
            max(first - first % grid, start),
            anchor,
            start,
            end,
        )
    return placed


@compiled
def _carry(
    carried: Array, opens: Mask, windows: Windows, visited: Array, slopes: Array, skipped: int, pace: float
) -> None:
    nx = carried.shape[1]
    low, high = np.full(nx, np.inf), np.full(nx, -np.inf)
    for i, first in enumerate(windows.first // CHUNK):
        for chunk in range(skipped, min(visited.shape[1], windows.last[i] // CHUNK + 1 - first)):
            for j in range(nx):
                carried[first + chunk, j] = x = visited[i, chunk, j]
                low[j], high[j] = min(low[j], x), max(high[j], x)
    for i, first in enumerate(windows.first // CHUNK):
        if opens[first] and nx and low[0] <= high[0]:
            slope = slopes[i] * (high - low)
            step = pace * (high - low) * slope / (np.sqrt((slope * slope).sum()) + 1e-20)
            for j in range(nx):
                carried[first, j] = min(max(carried[first, j] - step[j], low[j]), high[j])


def warm_up() -> None:
    first, *_ = _place(np.zeros((1, 3), np.int64), np.zeros((1, 2)), 1, 0, 1)
    table = np.zeros((1, 1), np.float32)
    _carry(table, np.zeros(1, bool), Windows(table, table, first, first, 1, 0), table[None], table, 1, 0.0)
