"""Minimising a negative log posterior by damped Newton steps, and Laplace's estimate of the evidence.

Parameters are in units of their priors, which are Student's t.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Mask

FREEDOM = 6
_NEGLIGIBLE = 0.02
"""A gain in log probability."""


def improbability(z: Array) -> Array:
    """The negative log density of a prior, less that at its centre."""
    return (FREEDOM + 1) / 2 * np.log1p(z * z / FREEDOM)


def precision_at(z: Array) -> Array:
    """Of the normal prior that has the same slope there."""
    return (FREEDOM + 1) / (FREEDOM + z * z)


class Quadratic(NamedTuple):
    """The negative log posterior around the point z, with a Hessian that is positive definite."""

    z: Array
    value: float
    gradient: Array
    hessian: Array

    @classmethod
    def with_prior(cls, z: Array, value: float, gradient: Array, hessian: Array) -> "Quadratic":
        """From the negative log likelihood."""
        precision = precision_at(z)
        return cls(z, value + improbability(z).sum(), gradient + precision * z, hessian + np.diag(precision))

    @property
    def evidence(self) -> float:
        """The log probability of the data, if z is the minimum."""
        return float(np.nan_to_num(-self.value - np.linalg.slogdet(self.hessian)[1] / 2, nan=-np.inf))

    def without(self, dropped: Mask) -> "Quadratic":
        """At the minimum with those parameters held at 0."""
        kept, step = ~dropped, np.where(dropped, -self.z, 0.0)
        hessian = self.hessian[np.ix_(kept, kept)]
        step[kept] = -np.linalg.solve(hessian, (self.gradient + self.hessian @ step)[kept])
        value = self.value + step @ (self.gradient + self.hessian @ step / 2)
        return Quadratic((self.z + step)[kept], value, np.zeros(len(hessian)), hessian)


def minimise(expand: Callable[[Array], Quadratic], z: Array, bounds: Array, steps: int) -> Quadratic:
    """Levenberg-Marquardt inside bounds (2, parameters), with at most that many further calls of `expand`."""
    best, damping = expand(z.clip(*bounds)), 1e-5
    for _ in range(steps):
        z, _, gradient, hessian = best
        free = ~np.where(gradient > 0, z <= bounds[0], z >= bounds[1])
        inner, step = hessian[np.ix_(free, free)], np.zeros(len(z))
        if not np.isfinite(inner).all():
            break
        step[free] = -np.linalg.solve(inner + damping * np.diag(inner.diagonal()), gradient[free])
        if -step @ (gradient + hessian @ step / 2) < _NEGLIGIBLE:
            break
        tried = expand((z + step).clip(*bounds))
        best, damping = (tried, damping / 5) if tried.value < best.value else (best, max(10 * damping, 1e-3))
    return best
