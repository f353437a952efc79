"""k-step scores: how well each row is predicted from the measurements up to k rows before, and all inputs."""

from collections.abc import Sequence

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.estimation.calibration import correctors_of
from steadyplant.estimation.comparison import Comparison
from steadyplant.estimation.disturbance import MAX_LAGS, Disturbance, last_measured
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.report import KStepOutput, KStepScores, Scores

HORIZONS = (1, 2, 4, 8, 16, 32, 64)

Case = tuple[Sequence[Disturbance], Comparison]
"""A disturbance for each output, and rows that they were not fitted to."""


@np.errstate(all="ignore")
def k_step(
    definition: Definition, cases: Sequence[Case], horizons: Sequence[int], linear: Sequence[Case] = ()
) -> list[KStepScores]:
    """`linear` is the linear baseline on the same rows. Horizons that the rows do not reach are left out."""
    outputs: list[dict[str, KStepOutput]] = [{} for _ in horizons]
    for index, name in enumerate(definition.outputs):
        measured, errors, held = _errors(cases, index, horizons)
        rival = _errors(linear, index, horizons)[1] if linear else np.full_like(errors, np.nan)
        scale = definition.scaling([name])[1][0]
        for column, scored in enumerate(np.isfinite(held).T):
            if scored.sum() > 1:
                rmse = np.array([np.sqrt(np.mean(e[scored, column] ** 2)) for e in (errors, held, rival)])
                fit, persistence, linear_fit = map(_finite, 100 * (1 - rmse / measured[scored].std()))
                outputs[column][name] = KStepOutput(
                    rmse=_finite(rmse[0] * scale), fit=fit, persistence_fit=persistence, linear_fit=linear_fit
                )
    return [_summary(horizon, found) for horizon, found in zip(horizons, outputs, strict=True) if found]


def horizons_with(asked: int | None) -> list[int]:
    return sorted({*HORIZONS, asked or 1})


def with_k_step(scores: Scores, model: ModelCore, records: Sequence[Record], runs: Sequence[Array]) -> Scores:
    """The scores of a model's free runs over these records, with its k-step scores there."""
    definition, disturbances = model.definition, [c.disturbance for c in correctors_of(model)]
    cases = [(disturbances, Comparison.of(definition, *pair)) for pair in zip(records, runs, strict=True)]
    horizons = horizons_with(model.report.fitness.horizon)
    return scores.model_copy(update={"k_step": k_step(definition, cases, horizons)})


def _errors(cases: Sequence[Case], output: int, horizons: Sequence[int]) -> tuple[Array, Array, Array]:
    """The measurements (rows,), and the errors (rows, horizons) of prediction and of persistence."""
    parts = []
    for disturbances, comparison in cases:
        trace, measured = comparison.trace(output), comparison.measured[:, output]
        errors = trace.residual[:, None] - disturbances[output].ahead(trace, horizons).mean
        origins = np.arange(len(measured))[:, None] - horizons
        latest = last_measured(measured)[np.maximum(origins, 0)]
        # The filter needs a few rows to find its feet, as it would have had in use.
        ready = (origins >= min(MAX_LAGS, len(measured) // 4)) & (latest >= 0)
        parts.append((measured, errors, np.where(ready, measured[:, None] - measured[latest], np.nan)))
    measured, errors, held = map(np.concatenate, zip(*parts, strict=True))
    return measured, errors, held


def _summary(horizon: int, outputs: dict[str, KStepOutput]) -> KStepScores:
    def mean(field: str) -> float | None:
        fits = [fit for output in outputs.values() if (fit := getattr(output, field)) is not None]
        return float(np.mean(fits)) if fits else None

    fits = {field: mean(field) for field in ("fit", "persistence_fit", "linear_fit")}
    return KStepScores(horizon=horizon, outputs=outputs, **fits)


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
