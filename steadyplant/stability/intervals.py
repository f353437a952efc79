"""Interval arithmetic, rounded outward."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.engine.graph import ONE, Graph, Kind
from steadyplant.stability.rounding import SLACK, TINY, down, up


@dataclass(frozen=True)
class Box:
    """All vectors with low <= x <= high. An end may be infinite."""

    low: Array
    high: Array

    __array_ufunc__ = None  # so that `matrix @ box` comes to __rmatmul__

    @classmethod
    def around_zero(cls, size: int, radius: float = np.inf) -> "Box":
        return cls(np.full(size, -radius), np.full(size, radius))

    @classmethod
    def join(cls, boxes: Iterable["Box"]) -> "Box":
        lows, highs = zip(*((box.low, box.high) for box in boxes), strict=True)
        return cls(np.concatenate(lows), np.concatenate(highs))

    @classmethod
    def outward(cls, low: Array, high: Array, error: Array | float = 0.0) -> "Box":
        """An end that overflow has made NaN is unknown, and so infinite."""
        low, high = down(low) - error - TINY, up(high) + error + TINY
        return cls(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))

    @property
    def magnitude(self) -> Array:
        return np.maximum(np.abs(self.low), np.abs(self.high))

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, key: Any) -> "Box":
        return Box(self.low[key], self.high[key])

    def __contains__(self, other: "Box | Array | float") -> bool:
        low, high = (other.low, other.high) if isinstance(other, Box) else (other, other)
        return bool(np.all(self.low <= low) and np.all(high <= self.high))

    def __and__(self, other: "Box") -> "Box":
        return Box(np.fmax(self.low, other.low), np.fmin(self.high, other.high))

    def __add__(self, other: "Box | Array") -> "Box":
        other = other if isinstance(other, Box) else Box(other, other)
        return Box.outward(self.low + other.low, self.high + other.high)

    def __mul__(self, other: "Box") -> "Box":
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Box.outward(np.min(corners, axis=0), np.max(corners, axis=0))

    def __rmatmul__(self, matrix: Array) -> "Box":
        ends = np.where(matrix == 0, 0.0, [matrix * self.low, matrix * self.high])
        error = SLACK * np.abs(ends).max(axis=0).sum(axis=1)
        return Box.outward(ends.min(axis=0).sum(axis=1), ends.max(axis=0).sum(axis=1), error)

    def hull(self, axis: int = 0) -> "Box":
        return Box(self.low.min(axis=axis), self.high.max(axis=axis))

    def clipped(self, low: float, high: float) -> "Box":
        return Box(np.clip(self.low, low, high), np.clip(self.high, low, high))


def _logistic(x: Array) -> Array:
    return np.exp(-np.logaddexp(0.0, -x))


def sigmoid(a: Box) -> Box:
    return Box.outward(_logistic(a.low), _logistic(a.high)).clipped(0.0, 1.0)


def complement(a: Box) -> Box:
    """1 - sigmoid(a), computed as sigmoid(-a) so that it keeps its precision near zero."""
    return sigmoid(Box(-a.high, -a.low))


def tanh(a: Box) -> Box:
    return Box.outward(np.tanh(a.low), np.tanh(a.high)).clipped(-1.0, 1.0)


def sigmoid_slope(a: Box) -> Array:
    """The largest slope over the box, which is at its point nearest zero."""
    nearest = np.clip(0.0, a.low, a.high)
    return up(_logistic(nearest) * _logistic(-nearest)) + TINY


def tanh_slope(a: Box) -> Array:
    return 4 * sigmoid_slope(Box(2 * a.low, 2 * a.high))


def tanh_slopes(a: Box) -> Box:
    """The least slope over the box, and the largest."""
    farthest = 2 * a.magnitude
    return Box(np.maximum(down(4 * _logistic(farthest) * _logistic(-farthest)) - TINY, 0.0), tanh_slope(a))


def following(graph: Graph, weights: Weights, inputs: Box, state: Box) -> Box:
    """Where one step of the graph takes these states under these inputs."""
    coefficients, low, high = graph.coefficients(weights), np.zeros(graph.size), np.zeros(graph.size)
    registers = Box(low, high)

    def write(places: Indices | list[int], box: Box) -> None:
        low[places], high[places] = box.low, box.high

    write([ONE, *graph.inputs, *graph.states], Box.join([Box(np.ones(1), np.ones(1)), inputs, state]))
    for op in graph.operations:
        a = registers[op.a]
        write(op.out, coefficients[op.matrix] @ a if op.b is None else _IMAGES[op.kind](a, registers[op.b]))
    return registers[list(graph.updates.values())]


def _reciprocal(a: Box) -> Box:
    apart = (a.low > 0) | (a.high < 0)
    return Box.outward(np.where(apart, 1 / a.high, -np.inf), np.where(apart, 1 / a.low, np.inf))


_IMAGES: dict[Kind, Callable[[Box, Box], Box]] = {
    Kind.ADD: lambda a, b: a + b,
    Kind.SUBTRACT: lambda a, b: a + Box(-b.high, -b.low),
    Kind.MULTIPLY: lambda a, b: a * b,
    Kind.DIVIDE: lambda a, b: a * _reciprocal(b),
    Kind.MAXIMUM: lambda a, b: Box(np.maximum(a.low, b.low), np.maximum(a.high, b.high)),
    Kind.SIGMOID: lambda a, _: sigmoid(a),
    Kind.TANH: lambda a, _: tanh(a),
    Kind.EXP: lambda a, _: Box.outward(np.exp(a.low), np.exp(a.high)),
}
