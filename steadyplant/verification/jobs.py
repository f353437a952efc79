"""The way in: check a spec at once, and carry it out later."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from steadyplant.errors import InputError
from steadyplant.logs import Log
from steadyplant.models.core import ModelCore
from steadyplant.verification import mismatch as mismatches
from steadyplant.verification import reachable, robustness
from steadyplant.verification.results import Mismatch, MismatchBound, ReachableSet, Robustness
from steadyplant.verification.search import search_cost
from steadyplant.verification.setting import scenario_count
from steadyplant.verification.spec import MismatchSpec, RobustnessSpec, Spec
from steadyplant.verification.sweep import Progress
from steadyplant.verification.unseen import Rows

_WINDOW_COST = 100_000
"""Fitting the initial state of a window takes about as long as this many samples of a sweep."""


@np.errstate(all="ignore")
def plan(
    model: ModelCore,
    spec: Spec,
    mismatch: MismatchBound | None = None,
    log: Log | None = None,
    seen: Sequence[Rows] = (),
) -> int:
    """Raises what `verify` would refuse. Returns the work, in samples of one scenario."""
    if isinstance(spec, MismatchSpec):
        return _WINDOW_COST * len(mismatches.gather(model, spec, _needed(log), seen).windows)
    if isinstance(spec, RobustnessSpec):
        count = scenario_count(robustness.completed(model, spec), robustness.free_parameters(model))
        return 2 * (count + search_cost(len(model.definition.outputs))) * spec.horizon
    count = scenario_count(reachable.completed(model, spec, mismatch), reachable.free_parameters(model, spec))
    return (count + search_cost(len(model.definition.outputs))) * spec.horizon


@np.errstate(all="ignore")
def verify(
    model: ModelCore,
    spec: Spec,
    mismatch: MismatchBound | None = None,
    log: Log | None = None,
    seen: Sequence[Rows] = (),
    threads: int = 1,
    progress: Progress = lambda done, stage: None,
) -> ReachableSet | Robustness | Mismatch:
    """A reachable set may take a `mismatch`. A mismatch needs a `log`, and takes what training has `seen`."""
    with threadpool_limits(1, "blas"):
        if isinstance(spec, MismatchSpec):
            return mismatches.mismatch(
                model, spec, mismatches.gather(model, spec, _needed(log), seen), progress
            )
        if isinstance(spec, RobustnessSpec):
            return robustness.robustness(model, spec, threads, progress)
        return reachable.reachable_set(model, spec, mismatch, threads, progress)


def _needed(log: Log | None) -> Log:
    if log is None:
        raise InputError("A mismatch is measured on data. Give a log that the model has not seen.")
    return log
