"""Random input signals for identification experiments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array, Indices

Excitation = Callable[[np.random.Generator, int], Array]
"""(generator, steps) -> the inputs (steps, inputs) of one run."""


@dataclass(frozen=True)
class Multilevel:
    """A multilevel pseudo-random signal: each input jumps between equally spaced levels on its own clock."""

    input_range: Mapping[str, tuple[float, float]]
    hold: tuple[int, int]
    """Each hold is a uniform whole number of samples between these, ends included."""
    levels: int = 9
    gradual: tuple[str, ...] = ()
    """Inputs that move only to a neighbouring level. The others draw each level afresh."""

    def __call__(self, rng: np.random.Generator, steps: int) -> Array:
        shortest, longest = self.hold
        count = steps // shortest + 1
        columns = []
        for name, (low, high) in self.input_range.items():
            visited = (
                self._walk(rng, count) if name in self.gradual else rng.integers(self.levels, size=count)
            )
            holds = rng.integers(shortest, longest, size=count, endpoint=True)
            # Rounded so that a log prints 1.15, not 1.1500000000000001.
            levels = np.linspace(low, high, self.levels).round(12)
            columns.append(np.repeat(levels[visited], holds)[:steps])
        return np.column_stack(columns)

    def _walk(self, rng: np.random.Generator, count: int) -> Indices:
        """A random walk over the levels, folded back at the lowest and the highest."""
        top = self.levels - 1
        free = rng.integers(self.levels) + np.cumsum(rng.choice([-1, 1], size=count))
        return top - np.abs(free % (2 * top) - top)


@dataclass(frozen=True)
class RandomSteps:
    """One input that takes a new random level at regular intervals."""

    draw: Callable[[np.random.Generator, int], Array]
    """(generator, count) -> that many levels."""
    hold: int
    """Samples."""

    def __call__(self, rng: np.random.Generator, steps: int) -> Array:
        return np.repeat(self.draw(rng, steps // self.hold + 1), self.hold)[:steps, None]
