"""The gradient search for the admissible scenario that takes each output furthest.

Projected gradient ascent, one part of the scenario at a time: a step along the gradient, then the nearest
admissible signal, kept if it is better. For steps that moves the switching times as well as the levels.
A very long step lands on the best signal for the linearised model, so for a linear model one is enough.
The search is local: what it finds can happen, and worse may exist.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.engine import LANES
from steadyplant.verification.experiment import Experiment, Runs, Scenarios, extremes, pick
from steadyplant.verification.sweep import Progress, Swept

_ROUNDS = 40
_LONGEST_STEP, _SHORTEST_STEP = 1e4, 0.02
"""In levels, for the sample with the steepest gradient."""
_WORTHWHILE = 5e-5
"""The share of an output's spread that counts as a gain."""


@dataclass(frozen=True)
class Found:
    scenario: Scenarios
    reach: float
    """On its side, in float64."""


def search_cost(outputs: int) -> int:
    """About how many scenarios of a sweep take as long as the search."""
    return 400 * 2 * outputs * _starts(2 * outputs)


def _starts(sides: int) -> int:
    return LANES if sides <= 4 else LANES // 2 if sides <= 8 else LANES // 4


def search(experiment: Experiment, swept: Swept, threads: int, progress: Progress) -> list[Found]:
    """The worst scenario found for each side. None is milder than the worst of the sweep."""
    sides = 2 * experiment.model.simulator.ny
    starts = _starts(sides)
    # Each side starts from the scenario that holds its record, and from others.
    numbers = np.arange(sides * starts).reshape(sides, starts)
    numbers[:, 0] = swept.tally.holders[:sides]
    together = LANES // starts
    groups = [np.arange(first, min(first + together, sides)) for first in range(0, sides, together)]
    found: list[Found] = []
    with ThreadPoolExecutor(threads) as pool:
        for results in pool.map(partial(_search_sides, experiment, swept, numbers), groups):
            found += results
            progress(len(found) / sides, "search")
    return found


@np.errstate(all="ignore")
def _search_sides(experiment: Experiment, swept: Swept, numbers: Indices, sides: Indices) -> list[Found]:
    ny, starts = experiment.model.simulator.ny, numbers.shape[1]
    side, start = sides.repeat(starts), np.tile(np.arange(starts), len(sides))
    spread = swept.tally.records[:ny] + swept.tally.records[ny : 2 * ny]
    # A peak early in the horizon leaves little input to work with, so every other start aims at the end.
    aim = _Aim(side % ny, np.where(side < ny, 1, -1), at_end=start % 2 == 1)
    scenarios = experiment.draw(numbers[sides].ravel())
    lengths = np.where(start % 4 < 2, _LONGEST_STEP, 1.0)
    run = partial(experiment.run, exact=swept.exact)
    _climb(experiment, run, scenarios, aim, lengths, _WORTHWHILE * spread[aim.output])
    reach = np.nan_to_num(extremes(run(scenarios).watched), nan=-np.inf)[side, np.arange(len(side))]
    winners = reach.reshape(-1, starts).argmax(axis=1) + starts * np.arange(len(sides))
    found = []
    for one, winner in zip(sides, winners, strict=True):
        finalists = [experiment.draw(numbers[one, :1]), pick(scenarios, [winner])]
        exact = [Found(s, extremes(experiment.run(s, exact=True).watched)[one, 0]) for s in finalists]
        found.append(max(exact, key=lambda finalist: finalist.reach))
    return found


@dataclass(frozen=True)
class _Aim:
    """What each scenario of a batch tries to raise: sign * output, at its peak or at the end."""

    output: Indices
    sign: Indices
    at_end: Array

    def height(self, watched: Array) -> tuple[Array, Indices]:
        """The value, and the step at which it is taken."""
        scenarios = np.arange(len(self.output))
        signed = watched[:, self.output, scenarios] * self.sign
        step = np.where(self.at_end, len(watched) - 1, signed.argmax(axis=0))
        return signed[step, scenarios], step

    def slope(self, watched: Array) -> Array:
        d_watched = np.zeros(watched.shape, np.float32)
        d_watched[self.height(watched)[1], self.output, np.arange(len(self.output))] = self.sign
        return d_watched


def _climb(
    experiment: Experiment,
    run: Callable[[Scenarios], Runs],
    scenarios: Scenarios,
    aim: _Aim,
    first_lengths: Array,
    worthwhile: Array,
) -> None:
    """Improves the scenarios in place."""
    movable = [index for index, part in enumerate(experiment.parts) if part.half.any()]
    lengths = {index: first_lengths.copy() for index in reversed(movable)}
    runs = run(scenarios)
    height = aim.height(runs.watched)[0]
    gradient = experiment.gradient(runs, aim.slope(runs.watched))
    for _ in range(_ROUNDS):
        for index, length in lengths.items():
            if (length < _SHORTEST_STEP).all():
                continue
            direction = np.nan_to_num(gradient[index] / np.abs(gradient[index]).max(axis=(0, 1)))
            trial = list(scenarios)
            trial[index] = experiment.parts[index].source.nearest(
                scenarios[index] + length.astype(np.float32) * direction
            )
            runs = run(trial)
            gain = aim.height(runs.watched)[0] - height
            if (better := gain > worthwhile).any():
                slopes = experiment.gradient(runs, aim.slope(runs.watched))
                for kept, new in zip([scenarios[index], *gradient], [trial[index], *slopes], strict=True):
                    np.copyto(kept, new, where=better)
                height = np.where(better, height + gain, height)
            length[:] = np.where(better, np.clip(3 * length, _SHORTEST_STEP, _LONGEST_STEP), length / 6)
