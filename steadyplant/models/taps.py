"""Dead times: one delay line for each input, and the taps at which a model's equations read them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.engine import Value, concatenate
from steadyplant.families.family import Scope


@dataclass(frozen=True)
class Taps:
    """Tap i is input sources[i] of lags[i] samples ago.

    `lines` (size,) holds each input's past, input by input and newest first. No method here knows of units.
    """

    sources: Indices
    lags: Indices
    nu: int

    @cached_property
    def depths(self) -> Indices:
        """(nu,) the length of each input's line."""
        depths = np.zeros(self.nu, int)
        np.maximum.at(depths, self.sources, self.lags)
        return depths

    @cached_property
    def starts(self) -> Indices:
        """(nu,) where each input's line starts in `lines`."""
        return np.cumsum(self.depths) - self.depths

    @property
    def size(self) -> int:
        return int(self.depths.sum())

    @property
    def longest(self) -> int:
        return int(self.depths.max())

    @property
    def selection(self) -> Array:
        """(taps, nu): at rest, the taps are selection @ u."""
        return np.eye(self.nu)[self.sources]

    def held(self, u: Array) -> Array:
        """The lines once the input u (nu,) has filled them."""
        return np.repeat(u, self.depths)

    def read(self, inputs: Array, lines: Array | None = None) -> Array:
        """(rows, taps) over these inputs (rows, nu). Without `lines`, the first row had always been held."""
        past = np.repeat(inputs[:1], self.longest, axis=0)
        if lines is not None:
            past[-self._ages, self._owners] = lines
        first = (self.longest - self.lags) * self.nu + self.sources
        return np.concatenate([past, inputs]).take(self.nu * np.arange(len(inputs))[:, None] + first)

    def after(self, inputs: Array, lines: Array | None = None) -> Array:
        """The lines after these inputs, of which there is at least one row."""
        following = inputs[np.maximum(len(inputs) - self._ages, 0), self._owners]
        older = self._ages > len(inputs)
        if lines is not None:
            following[older] = lines[np.flatnonzero(older) - len(inputs)]
        return following

    @cached_property
    def _owners(self) -> Indices:
        """(size,) the input of each entry of the lines."""
        return self.held(np.arange(self.nu))

    @cached_property
    def _ages(self) -> Indices:
        return 1 + np.arange(self.size) - self.starts[self._owners]

    def step(self, scope: Scope, u: Value) -> Value:
        """Declares the lines as states, and returns the taps."""
        lines = scope.state(self.size)
        signals = concatenate([u, lines])
        places = self.nu + np.arange(self.size)
        scope.update(lines, signals[self.after(np.arange(self.nu)[None], places)])
        return signals[self.read(np.arange(self.nu)[None], places)[0]]
