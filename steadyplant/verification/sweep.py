"""Runs any number of scenarios in constant memory, and keeps only the extremes.

Scenarios are run in float32, many at a time. Those that set a record are run again in float64, and the
difference widens the result. Where float32 is too coarse for the model, everything is run in float64.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.engine import LANES
from steadyplant.errors import InputError
from steadyplant.verification.envelope import Thinned
from steadyplant.verification.experiment import Experiment, Runs, extremes

Progress = Callable[[float, str], None]
"""Is told the share that is done, and the stage. It cancels the work by raising."""
Measure = Callable[[Runs], Array]
"""(figures, n): further figures of each scenario, of which the greatest are wanted."""

PILOT = 2**40
"""The number of the first scenario that may shape a template. No sweep gets this far."""
COARSEST = 1e-3
"""The share of an output's spread by which float32 may be off."""
_VALUES_PER_BATCH = 2**18
_BATCHES_PER_TASK = 16


@dataclass(frozen=True)
class Tally:
    """What some scenarios came to. The figures are the `extremes` of what is watched, then the measure's."""

    records: Array
    holders: Indices
    """The number of the first scenario that set each record."""
    beyond: int
    """How many went beyond the limits."""

    def merged(self, later: "Tally") -> "Tally":
        holders = np.where(later.records > self.records, later.holders, self.holders)
        return Tally(np.maximum(self.records, later.records), holders, self.beyond + later.beyond)


@dataclass(frozen=True)
class Swept:
    tally: Tally
    """With its records as float64 gives them."""
    rounding: Array
    """By how much another scenario's figure might exceed the record, had it too been run in float64."""
    envelope: Thinned
    exact: bool


def batches(experiment: Experiment, first: int, end: int) -> Iterator[Indices]:
    size = _batch_size(experiment)
    return (np.arange(start, min(start + size, end)) for start in range(first, end, size))


def _batch_size(experiment: Experiment) -> int:
    return LANES * min(max(_VALUES_PER_BATCH // (LANES * experiment.values_per_scenario), 1), 64)


@dataclass(frozen=True)
class Sweep:
    experiment: Experiment
    scenarios: int
    measure: Measure | None = None
    limits: Array | None = None
    """On the extremes."""

    def run(self, threads: int, progress: Progress) -> Swept:
        sample = np.arange(min(self.scenarios, 8))
        if self._rounding(sample) is not None:
            tally, envelope = self._all(False, threads, progress)
            checked = self._rounding(np.union1d(sample, tally.holders))
            if checked is not None and np.isfinite(tally.records).all():
                records, rounding = checked
                return Swept(Tally(records, tally.holders, tally.beyond), rounding, envelope, exact=False)
        tally, envelope = self._all(True, threads, progress)
        if not (np.abs(tally.records) < 1e150).all():
            raise InputError("The outputs overflow in some scenarios. Check the inputs' ranges and units.")
        return Swept(tally, np.zeros(len(tally.records)), envelope, exact=True)

    def _figures(self, runs: Runs, watched: Array) -> Array:
        return (
            extremes(watched) if self.measure is None else np.vstack([extremes(watched), self.measure(runs)])
        )

    def _rounding(self, numbers: Indices) -> tuple[Array, Array] | None:
        """These scenarios' records in float64, and twice float32's error. None if that is too large."""
        rough, exact, gaps = [], [], []
        for start in range(0, len(numbers), LANES):
            scenarios = self.experiment.draw(numbers[start : start + LANES])
            single, double = (self.experiment.run(scenarios, exact) for exact in (False, True))
            rough.append(self._figures(single, single.watched))
            exact.append(self._figures(double, double.watched))
            gaps.append(np.abs(single.watched - double.watched).max(axis=(0, 2)))
        records, gap = np.hstack(exact).max(axis=1), np.max(gaps, axis=0)
        if not (gap <= COARSEST * (records[: len(gap)] + records[len(gap) : 2 * len(gap)])).all():
            return None
        error = np.abs(np.hstack(rough) - np.hstack(exact)).max(axis=1)
        error[: 2 * len(gap)] = np.tile(gap, 2)
        return records, 2 * error

    def _all(self, exact: bool, threads: int, progress: Progress) -> tuple[Tally, Thinned]:
        results = self._tasks(exact, threads, progress)
        tally, envelope = next(results)
        for later, seen in results:
            tally, envelope = tally.merged(later), envelope.merged(seen)
        return tally, envelope

    def _tasks(self, exact: bool, threads: int, progress: Progress) -> Iterator[tuple[Tally, Thinned]]:
        """They have a fixed size and come back in order, so no result depends on the number of threads."""
        size = _batch_size(self.experiment) * (1 if exact else _BATCHES_PER_TASK)
        firsts = range(0, self.scenarios, size)
        waiting: deque[Future[tuple[Tally, Thinned]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for index, first in enumerate(firsts):
                progress(first / self.scenarios, "scenarios")
                for ahead in firsts[index + len(waiting) : index + 2 * threads]:
                    waiting.append(pool.submit(self._task, ahead, min(ahead + size, self.scenarios), exact))
                yield waiting.popleft().result()

    @np.errstate(all="ignore")
    def _task(self, first: int, end: int, exact: bool) -> tuple[Tally, Thinned]:
        tallies, envelope = [], None
        for numbers in batches(self.experiment, first, end):
            runs = self.experiment.run(self.experiment.draw(numbers), exact)
            watched = runs.watched
            figures = self._figures(runs, watched)
            beyond = 0
            if self.limits is not None:
                limits = self.limits.astype(figures.dtype)[:, None]
                beyond = int((figures[: len(limits)] > limits).any(axis=0).sum())
            tallies.append(Tally(figures.max(axis=1).astype(float), numbers[figures.argmax(axis=1)], beyond))
            envelope = envelope or Thinned.empty(watched.shape, watched.dtype)
            envelope.include(watched)
        assert envelope is not None
        return reduce(Tally.merged, tallies), envelope.pooled()
