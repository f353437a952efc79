"""The chosen model's free runs beside those of naive rivals, on the validation rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.estimation.disturbance import last_measured
from steadyplant.models.report import Baselines

if TYPE_CHECKING:
    from steadyplant.identification.result import Result


@dataclass(frozen=True)
class Errors:
    """(ny,) RMS errors, normalised and pooled over the folds. NaN for an output with no validation rows."""

    model: Array
    mean: Array
    persistence: Array
    linear: Array
    spread: Array
    """The deviation of the rows themselves."""
    typical_ratio: Array
    """The model's error over the mean's, as a geometric mean over folds, which no one fold can drown."""

    def baselines(self) -> Baselines:
        def fit(errors: Array) -> float | None:
            fits = (100 * (1 - errors / self.spread))[self.spread > 0]
            return float(fits.mean()) if fits.size and np.isfinite(fits).all() else None

        return Baselines(mean=fit(self.mean), persistence=fit(self.persistence), linear=fit(self.linear))


def free_run_errors(result: "Result") -> Errors:
    measured, squares = [], []
    folds, baseline = result.groundwork.study.parts.folds, result.groundwork.baseline
    for fold, own, linear in zip(folds, result.chosen.best, baseline.best, strict=True):
        mean = np.nanmean(np.concatenate([record.outputs for record in fold.training]), axis=0)
        held = [_last(stretch.record.outputs[: stretch.lead], mean) for stretch in fold.validation]
        rivals = (
            np.concatenate(own.validation.simulated),
            mean,
            np.repeat(held, [len(stretch.scored) for stretch in fold.validation], axis=0),
            np.concatenate(linear.validation.simulated),
        )
        measured.append(y := np.concatenate([stretch.scored.outputs for stretch in fold.validation]))
        squares.append([np.nansum((y - np.nan_to_num(run, nan=np.inf)) ** 2, axis=0) for run in rivals])
    known, sums = np.ma.masked_invalid(np.concatenate(measured)), np.array(squares)
    ratios = np.ma.masked_invalid(np.log(sums[:, 0] / sums[:, 1]) / 2)
    model, mean, persistence, linear_errors = np.sqrt(sums.sum(axis=0) / known.count(axis=0))
    spread, ratio = known.std(axis=0).filled(np.nan), np.exp(ratios.mean(axis=0).filled(np.nan))
    return Errors(model, mean, persistence, linear_errors, spread, ratio)


def _last(outputs: Array, default: Array) -> Array:
    """Each output's last measured value."""
    rows = np.array([last_measured(column)[-1] for column in outputs.T])
    return np.where(rows < 0, default, outputs[rows, np.arange(len(rows))])
