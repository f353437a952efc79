"""Bounds on what a difference of inputs does to the outputs, for two runs that started at rest."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.stability.intervals import Box
from steadyplant.stability.rounding import FLOOR, Unproved, up

_SLOWER = np.array([1.0, 0.97, 0.9, 0.8, 0.6, 0.3])
"""Shares of the gap between the certified rate and 1. A slower rate has smaller gains."""


@dataclass(frozen=True)
class Influence:
    """Each figure is (ny, nu), and infinite where nothing is shown. The inputs' effects add."""

    tail: Callable[[Indices | int], Array]
    """From m >= 0, one for all or for each input, to the bound on |dy| per unit of the largest |du|, where
    du has been zero for the last m samples, this one included. It never rises with m."""
    l2_gain: Array
    steady_gain: Box

    @classmethod
    def unsigned(cls, tail: Callable[[Indices | int], Array], l2_gain: Array) -> "Influence":
        steady = np.minimum(tail(0), l2_gain)
        return cls(tail, l2_gain, Box(-steady, steady))

    @property
    def gain(self) -> Array:
        """Peak to peak."""
        return self.tail(0)

    def __and__(self, other: "Influence") -> "Influence":
        """The better of two bounds on the same model."""
        return Influence(
            lambda ages: np.fmin(self.tail(ages), other.tail(ages)),
            np.fmin(self.l2_gain, other.l2_gain),
            self.steady_gain & other.steady_gain,
        )

    def settling(self, widths: Array, bands: Array) -> int:
        """The least m with tail(m) @ widths <= bands. Raises Unproved if there is none."""

        def settled(age: int) -> bool:
            return bool((up(self.tail(age) @ widths) <= bands).all())

        early, late = -1, 1
        while not settled(late):
            early, late = late, 2 * late
            if late > 2**50:
                raise Unproved
        while late - early > 1:
            middle = (early + late) // 2
            early, late = (early, middle) if settled(middle) else (middle, late)
        return late


def by_rates(gain_at: Callable[[float], Array], rate: float) -> Influence:
    """From gains with |dy[k]| <= r^k gain_at(r) @ max over t <= k of r^-t |du[t]|, for r from `rate` to 1.

    The Jacobian of a whole run then has rows that add up to at most gain_at(1), and entries of at most
    r^age gain_at(r). Its 2-norm is at most the geometric mean of its largest row and column sums.
    """
    peak, gains = gain_at(1.0), {}
    for r in 1 - (1 - rate) * _SLOWER:
        with suppress(Unproved):
            gains[r] = gain_at(r)

    def tail(ages: Indices | int) -> Array:
        return up(np.min([peak, *(r**ages * gain + FLOOR for r, gain in gains.items())], axis=0))

    def column_sum(r: float, gain: Array) -> Array:
        early = np.ceil(np.maximum(np.log(peak / gain) / np.log(r), 0.0))
        return early * peak + r**early * gain / (1 - r)

    columns = np.min([np.full(peak.shape, np.inf), *map(column_sum, gains, gains.values())], axis=0)
    return Influence.unsigned(tail, up(np.sqrt(peak) * np.sqrt(columns)))
