"""A candidate's errors on held-out rows, and the test of whether one candidate is better than another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.analysis.split import Fold
from steadyplant.base.arrays import Array
from steadyplant.engine import Simulator
from steadyplant.estimation.disturbance import Disturbance, Order, Trace
from steadyplant.identification.states import observe
from steadyplant.identification.study import Study
from steadyplant.models.initial_state import follow
from steadyplant.stability.intervals import Box

_RANKING_ORDER = Order(8)
_BLOCKS = 16


@dataclass(frozen=True)
class Validation:
    """Of one set of weights on one fold."""

    simulated: list[Array]
    """The outputs of each stretch's scored rows."""
    errors: Array
    """(rows, ny) that candidates are ranked by, NaN where nothing was measured."""

    @cached_property
    def squares(self) -> Array:
        return np.nansum(self.errors**2, axis=0)

    @cached_property
    def rms(self) -> float:
        counts = (~np.isnan(self.errors)).sum(axis=0)
        return float(np.sqrt(self.squares / np.maximum(counts, 1))[counts > 0].mean())

    @staticmethod
    def error(validations: Sequence["Validation"]) -> float:
        """The mean over outputs of the RMS error; over folds, the geometric mean of that.

        A fold that alone holds some part of the plant's range defeats every candidate, and must not
        drown what the other folds show.
        """
        logs = np.log([validation.rms + 1e-300 for validation in validations])
        return float(np.nan_to_num(np.exp(logs.mean()), nan=np.inf))


def lead(better: Sequence[Validation], worse: Sequence[Validation]) -> float:
    """Student's t for the first having the smaller errors, from the ratio of the two in each block of rows.

    Blocks, because neighbouring errors are far from independent when there is drift.
    """
    first, second = (np.concatenate([v.errors for v in own]) ** 2 for own in (better, worse))
    measured = ~np.isnan(first).all(axis=1)
    sums = [
        np.sqrt([np.nansum(block, axis=0) for block in np.array_split(squares[measured], _BLOCKS)]).sum(
            axis=1
        )
        for squares in (first, second)
    ]
    ratios = np.log(sums[1] / sums[0])
    ratios = np.nan_to_num(ratios[~np.isnan(ratios)], posinf=50.0, neginf=-50.0)
    return float(np.nan_to_num(ratios.mean() / (ratios.std(ddof=1) + 1e-12) * np.sqrt(len(ratios))))


def validate(study: Study, simulator: Simulator, fold: Fold, handicap: Array | float = 0.0) -> Validation:
    """Each stretch runs free from the state that its lead rows give. `handicap` (ny,) adds to the errors."""
    prior, seen = observe(simulator, fold.training, study.survey.memory, np.ones(simulator.ny))
    anywhere, simulated, residuals = Box.around_zero(simulator.nx), [], []
    for stretch in fold.validation:
        record, rows = stretch.record, stretch.lead
        first = follow(simulator, prior, anywhere, record.inputs[:rows], record.outputs[:rows])
        simulated.append(simulator.run(record.inputs[rows:], first.state).outputs)
        outputs = np.nan_to_num(np.concatenate([first.outputs, simulated[-1]]), nan=1e100)
        residuals.append(record.outputs - outputs.clip(-1e100, 1e100))
    # Further ahead than one step, the inputs of a closed loop give away the noise that is to come.
    if horizon := 1 if study.feedback else study.spec.horizon:
        residuals = _prediction_errors(seen, residuals, horizon)
    elif study.weighting:
        residuals = [_weighted(own, study.weighting.poles, study.weighting.shares) for own in residuals]
    errors = np.concatenate([own[s.lead :] for own, s in zip(residuals, fold.validation, strict=True)])
    return Validation(simulated, np.hypot(errors, handicap) if np.any(handicap) else errors)


def _weighted(residuals: Array, poles: Array, shares: Array) -> Array:
    errors = residuals.copy()
    for own, pole, share in zip(errors.T, poles, shares, strict=True):
        measured = np.isfinite(own)
        sums, span = np.r_[0.0, own[measured][:-1]], 1
        # m, by doubling the number of terms in its sum.
        while span < len(sums) and pole**span > 1e-9:
            sums[span:], span = sums[span:] + pole**span * sums[:-span], 2 * span
        own[measured] -= share * sums[: measured.sum()]
    return errors


def _prediction_errors(seen: Sequence[Array], held_out: Sequence[Array], horizon: int) -> list[Array]:
    """What is left of held-out residuals, once a filter fitted to the seen ones has predicted them."""
    if any((np.abs(table) > 1e6).any() for table in (*seen, *held_out)):
        return list(held_out)
    errors = [table.copy() for table in held_out]
    for output in range(errors[0].shape[1]):
        disturbance = Disturbance.fit([Trace.of(table[:, output]) for table in seen], _RANKING_ORDER)
        for table in errors:
            table[:, output] -= disturbance.ahead(Trace.of(table[:, output]), [horizon]).mean[:, 0]
    return errors
