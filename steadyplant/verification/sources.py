"""Classes of signals: how to draw one at random, and how to find the one nearest to any other signal.

Signals here are float32 levels from -1 to 1, of shape (steps, width, scenarios).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.verification import kernels

_HOLDS_TRIED = 48
_LEVEL_ROUNDING = 2.0**-23


class Source(Protocol):
    def draw(self, keys: Indices, steps: int) -> Array:
        """One random signal for each of the keys (width, scenarios)."""

    def nearest(self, target: Array) -> Array:
        """An admissible signal near the target, which may be far out of range."""


def _channels(signals: Array) -> Array:
    return np.ascontiguousarray(signals, np.float32).reshape(len(signals), -1)


class Uniform:
    def draw(self, keys: Indices, steps: int) -> Array:
        return kernels.noise(keys.ravel(), steps).reshape(steps, *keys.shape)

    def nearest(self, target: Array) -> Array:
        return np.clip(target, -1, 1)


@dataclass(frozen=True)
class Held:
    hold: tuple[int, int]

    def draw(self, keys: Indices, steps: int) -> Array:
        return kernels.held(keys.ravel(), steps, *self.hold).reshape(steps, *keys.shape)

    def nearest(self, target: Array) -> Array:
        shortest, longest = (min(hold, len(target)) for hold in self.hold)
        holds = np.arange(shortest, longest + 1)
        if len(holds) > _HOLDS_TRIED:
            holds = np.unique(np.geomspace(shortest, longest, _HOLDS_TRIED).round().astype(np.int64))
        return kernels.nearest_held(_channels(target), holds).reshape(target.shape)


class Perturbation(Held):
    """Drawn as steps, though any signal in range is admissible."""

    def nearest(self, target: Array) -> Array:
        return np.clip(target, -1, 1)


@dataclass(frozen=True)
class RateLimited:
    """Drawn as steps through a rate limit. Any signal that keeps to the range and the rates is admissible."""

    hold: tuple[int, int]
    rates: Array
    """(width,) levels per sample."""

    def draw(self, keys: Indices, steps: int) -> Array:
        levels = Held(self.hold).draw(keys, steps)
        kernels.limit_rate(_channels(levels), self._rates(keys.shape[1]))
        return levels

    def nearest(self, target: Array) -> Array:
        rates = self._rates(target.shape[2])
        levels = kernels.best_levels(_channels(target), rates)
        kernels.limit_rate(levels, rates)
        return levels.reshape(target.shape)

    def _rates(self, scenarios: int) -> Array:
        """For each channel, and so much lower that rounding cannot carry a move past the true rate."""
        return np.clip(self.rates - 2 * _LEVEL_ROUNDING, 0, 2).astype(np.float32).repeat(scenarios)


@dataclass(frozen=True)
class Sines:
    """Any sum of sines with these periods that stays in range is admissible."""

    periods: Array
    horizon: int

    @cached_property
    def _waves(self) -> Array:
        """(horizon, 2 tones): the cosines, then the sines."""
        angles = 2 * np.pi * np.arange(self.horizon)[:, None] / self.periods
        return np.hstack([np.cos(angles), np.sin(angles)]).astype(np.float32)

    @cached_property
    def _basis(self) -> Array:
        """Orthonormal. Over a short horizon some waves can hardly be told apart, and count as one."""
        directions, strengths, _ = np.linalg.svd(self._waves, full_matrices=False)
        return directions[:, strengths > 1e-3 * strengths[0]]

    def draw(self, keys: Indices, steps: int) -> Array:
        sizes, turns = np.split(kernels.noise(keys.ravel(), 2 * len(self.periods)), 2)
        amplitudes, phases = 1 + sizes, np.pi * turns
        levels = self._waves @ np.vstack([amplitudes * np.cos(phases), amplitudes * np.sin(phases)])
        levels /= np.maximum(levels.max(axis=0), -levels.min(axis=0)) + 1e-30
        return levels.reshape(steps, *keys.shape)

    def nearest(self, target: Array) -> Array:
        # Alternating directions (ADMM) between the sums of sines and the range. Far targets would take
        # long to converge, and only their direction matters.
        wanted = _channels(target)
        wanted = wanted / np.maximum(np.abs(wanted).max(axis=0) / 30, 1)
        in_range, excess = np.clip(wanted, -1, 1), np.zeros_like(wanted)
        for _ in range(30):
            levels = self._basis @ (self._basis.T @ ((wanted + 3 * (in_range - excess)) / 4))
            in_range = np.clip(levels + excess, -1, 1)
            excess += levels - in_range
        return (levels / np.maximum(np.abs(levels).max(axis=0), 1)).reshape(target.shape)
