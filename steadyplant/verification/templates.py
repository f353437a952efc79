"""A box or an ellipsoid of fixed shape, scaled to hold every scenario (Bonassi et al., eq. 18).

Only the scale may depend on the scenarios that the guarantee counts. What the user leaves open of the shape
comes from a pilot run of other scenarios.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.stability.intervals import Box
from steadyplant.verification.experiment import Experiment, Runs, box_of, extremes
from steadyplant.verification.results import ScaledSet
from steadyplant.verification.spec import ReachableSetSpec
from steadyplant.verification.sweep import PILOT, batches

_PILOT_SCENARIOS = 64
_FLATTEST = 1e-3
"""Keeps an ellipsoid solid where outputs move as one."""


@dataclass(frozen=True)
class Template:
    center: Array
    semi_axes: Array
    correlation: Array | None
    """Of an ellipsoid."""

    @classmethod
    def shaped(cls, experiment: Experiment, spec: ReachableSetSpec) -> "Template":
        names = experiment.model.definition.outputs
        center, semi_axes = (
            np.array([given.get(name, np.nan) for name in names]) for given in (spec.center, spec.semi_axes)
        )
        correlation = np.eye(len(names))
        if np.isnan([center, semi_axes]).any():
            seen, covariance = _pilot(experiment)
            center = np.where(np.isnan(center), (seen.low + seen.high) / 2, center)
            reach = np.maximum((seen + -center).magnitude, 1e-9 * np.abs(center) + 1e-30)
            semi_axes = np.where(np.isnan(semi_axes), reach, semi_axes)
            if not spec.semi_axes:
                deviation = np.sqrt(np.diag(covariance)) + 1e-150
                correlation = (1 - _FLATTEST) * covariance / np.outer(deviation, deviation)
                np.fill_diagonal(correlation, 1.0)
        return cls(center, semi_axes, correlation if spec.template == "ellipsoid" else None)

    @cached_property
    def _to_ball(self) -> Array:
        assert self.correlation is not None
        return np.linalg.inv(np.linalg.cholesky(self.correlation)) / self.semi_axes

    def scale_needed(self, runs: Runs) -> Array:
        """(1, n): the least scale at which the template holds each run."""
        if self.correlation is None:
            sides = extremes(runs.watched) - np.r_[self.center, -self.center][:, None]
            return (sides / np.tile(self.semi_axes, 2)[:, None]).max(axis=0, keepdims=True)
        z = self._to_ball @ (runs.watched - self.center[:, None])
        return np.sqrt(np.einsum("kin,kin->kn", z, z).max(axis=0, keepdims=True))

    def enclosure(self, scale: float) -> Box:
        return Box.outward(self.center - scale * self.semi_axes, self.center + scale * self.semi_axes)

    def described(self, scale: float, names: list[str]) -> ScaledSet:
        return ScaledSet(
            center=dict(zip(names, self.center.tolist(), strict=True)),
            semi_axes=dict(zip(names, self.semi_axes.tolist(), strict=True)),
            correlation=None if self.correlation is None else self.correlation.tolist(),
            scale=scale,
        )


def _pilot(experiment: Experiment) -> tuple[Box, Array]:
    """The outputs' range and covariance. In float64, so that every machine finds the same shape."""
    sides, samples = [], []
    for numbers in batches(experiment, PILOT, PILOT + _PILOT_SCENARIOS):
        outputs = experiment.run(experiment.draw(numbers), exact=True).watched
        sides.append(extremes(outputs))
        samples.append(np.hstack(list(outputs[:: -(-len(outputs) // 500)])))
    return box_of(np.hstack(sides).max(axis=1)), np.atleast_2d(np.cov(np.hstack(samples)))
