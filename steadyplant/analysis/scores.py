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
    history = stretch.source[max(first - int(model.definition.delays.max()), 0) : end]
    return model.simulator.run(
        stretch.scored.inputs, model.follow(history.inputs, history.outputs).state
    ).outputs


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
            fit=_finite(100 * (1 - rmse / y[rows].std())),
            autocorrelation=correlations[1:, 0].round(4).tolist(),
            input_correlation=dict(
                zip(definition.inputs, correlations[:, 1:].T.round(4).tolist(), strict=True)
            ),
            correlation_limit=2.58 / np.sqrt(count),
        )
    fits = [output.fit for output in outputs.values() if output.fit is not None or output.rmse is None]
    return Scores(fit=_finite(np.array(fits or [np.nan], dtype=float).mean()), outputs=outputs)


def _standardised(table: Array) -> Array:
    """Each column with mean 0 and deviation 1, and 0 where it is missing or constant."""
    known = np.isfinite(table)
    count = np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, table - np.where(known, table, 0.0).sum(axis=0) / count, 0.0)
    return np.nan_to_num(centred / np.sqrt((centred**2).sum(axis=0) / count), posinf=0.0, neginf=0.0)


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
