"""Probabilistic bounds on what a model does, by the scenario approach: `plan`, then `verify`."""

from steadyplant.verification.jobs import plan, verify
from steadyplant.verification.kernels import warm_up
from steadyplant.verification.results import Mismatch, MismatchBound, ReachableSet, Robustness
from steadyplant.verification.spec import MismatchSpec, ReachableSetSpec, RobustnessSpec

__all__ = [
    "Mismatch",
    "MismatchBound",
    "MismatchSpec",
    "ReachableSet",
    "ReachableSetSpec",
    "Robustness",
    "RobustnessSpec",
    "plan",
    "verify",
    "warm_up",
]
