"""How well a free-run simulation follows measured outputs."""

from collections.abc import Sequence

import numpy as np

from steadyplant.analysis.split import Stretch, measured_rows
from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.report import OutputScores, Scores

LAGS = 20
_MOST_CORRELATED_ROWS = 50_000


def free_run(model: ModelCore, stretch: Stretch) -> Array:
    """The outputs of the scored rows, from the state that the lead rows give."""
    # A dead time reaches back before the lead, so take what inputs there are from there too.
    first, end = stretch.rows.start, stretch.rows.start + stretch.lead
    history = stretch.source[max(first - model.taps.longest, 0) : end]
    return model.run(stretch.scored.inputs, model.follow(history.inputs, history.outputs).state).outputs


def score_on(model: ModelCore, stretches: Sequence[Stretch]) -> Scores | None:
    records = [stretch.scored for stretch in stretches]
    if not measured_rows(records):
        return None
    return score(model.definition, records, [free_run(model, stretch) for stretch in stretches])


@np.errstate(all="ignore")
def score(definition: Definition, records: Sequence[Record], simulated: Sequence[Array]) -> Scores:
    """Of simulated outputs against the records' own."""

    # Rows of NaN between the records keep a lagged product from spanning two of them.
    def joined(tables: Sequence[Array]) -> Array:
        return np.concatenate(
            [np.vstack([table, np.full((LAGS, table.shape[1]), np.nan)]) for table in tables]
        )

    measured, inputs = joined([r.outputs for r in records]), joined([r.inputs for r in records])
    residuals = measured - np.nan_to_num(joined(simulated), nan=np.inf)
    standard_inputs = _standardised(inputs[:_MOST_CORRELATED_ROWS])
    outputs = {}
    for name, y, residual in zip(definition.outputs, measured.T, residuals.T, strict=True):
        if not (rows := np.isfinite(y)).any():
            continue
        rmse = np.sqrt(np.mean(residual[rows] ** 2))
        standard = _standardised(residual[:_MOST_CORRELATED_ROWS, None])
        count = max(int(rows[:_MOST_CORRELATED_ROWS].sum()), 1)
        both = np.hstack([standard, standard_inputs])
        correlations = (
            np.array([standard[lag:, 0] @ both[: len(both) - lag] for lag in range(LAGS + 1)]) / count
        )
        outputs[name] = OutputScores(
            rows=int(rows.sum()),
            rmse=_finite(rmse),
            fit=fit_of(y[:, None], residual[:, None]),
            autocorrelation=correlations[1:, 0].round(4).tolist(),
            input_correlation=dict(
                zip(definition.inputs, correlations[:, 1:].T.round(4).tolist(), strict=True)
            ),
            correlation_limit=2.58 / np.sqrt(count),
        )
    return Scores(fit=fit_of(measured, residuals), outputs=outputs)


@np.errstate(all="ignore")
def fit_of(measured: Array, errors: Array) -> float | None:
    """100 (1 - ||errors|| / ||y - mean(y)||) over the measured rows of (rows, ny), as a mean over the outputs
    that vary. None if there is none, or if an error is not finite."""
    fits = [
        100 * (1 - np.sqrt(np.mean(error[rows] ** 2)) / y[rows].std())
        for y, error, rows in zip(measured.T, errors.T, np.isfinite(measured.T), strict=True)
        if rows.any() and y[rows].std()
    ]
    return _finite(np.mean(fits)) if fits else None


def _standardised(table: Array) -> Array:
    """Each column with mean 0 and deviation 1, and 0 where it is missing or constant."""
    known = np.isfinite(table)
    count = np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, table - np.where(known, table, 0.0).sum(axis=0) / count, 0.0)
    return np.nan_to_num(centred / np.sqrt((centred**2).sum(axis=0) / count), posinf=0.0, neginf=0.0)


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
