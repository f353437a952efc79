"""The least and greatest values over time, thinned to what a plot can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.signals import to_columns
from steadyplant.verification import kernels
from steadyplant.verification.results import Envelope

POINTS = 250


@dataclass(frozen=True)
class Thinned:
    stride: int
    low: Array
    """(points, signals, lanes). Lanes stay apart until `pooled`, since NumPy is slow across them."""
    high: Array

    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: Any = float) -> "Thinned":
        """For signals of the shape (steps, signals, lanes)."""
        steps, signals, lanes = shape
        stride = -(-steps // POINTS)
        shape = -(-steps // stride), signals, lanes
        return cls(stride, np.full(shape, np.inf, dtype), np.full(shape, -np.inf, dtype))

    def include(self, signals: Array) -> None:
        """Widens it by (steps, signals, at most lanes). NaN is a sample that was not measured."""
        if spare := self.low.shape[2] - signals.shape[2]:
            signals = np.pad(signals, ((0, 0), (0, 0), (0, spare)), constant_values=np.nan)
        ends = (end.reshape(len(end), -1) for end in (self.low, self.high))
        kernels.bounds(
            np.ascontiguousarray(signals, self.low.dtype).reshape(len(signals), -1), self.stride, *ends
        )

    def pooled(self) -> "Thinned":
        return Thinned(self.stride, self.low.min(axis=2, keepdims=True), self.high.max(axis=2, keepdims=True))

    def merged(self, other: "Thinned") -> "Thinned":
        return Thinned(self.stride, np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def described(self, names: Sequence[str]) -> Envelope:
        """Points at which some signal has no value are joined to the point before."""
        low, high = self.low.min(axis=2), self.high.max(axis=2)
        complete = np.flatnonzero(np.isfinite(low).all(axis=1))
        starts = np.r_[0, complete[1:]]
        return Envelope(
            step=(starts * self.stride).tolist(),
            low=to_columns(np.minimum.reduceat(low, starts), names),
            high=to_columns(np.maximum.reduceat(high, starts), names),
        )
