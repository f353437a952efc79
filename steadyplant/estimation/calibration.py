"""Choosing each output's disturbance model, and sizing its intervals, on rows that were held out.

An interval is the filter's own deviation times a factor: the quantile of |error| / deviation on those rows.
The factor depends on the age of the last measurement, since a filter can be right about one step and
wrong about fifty.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.errors import InputError
from steadyplant.estimation.comparison import Comparison
from steadyplant.estimation.disturbance import MAX_LAGS, Disturbance, Order, Trace, last_measured
from steadyplant.families.family import as_part, part_of
from steadyplant.models.core import ModelCore

LEVELS = np.array([0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99])
_AGES = 2 ** np.arange(11)
"""Rows since the last measurement. The last stands for any longer time, and for never."""
_HORIZONS = _AGES[:-2].tolist()
_FEWEST_ERRORS = 30
_PLAIN_LAGS, _DRIVEN_LAGS = (4, MAX_LAGS), (2, 4, 8)
_USUAL_HORIZONS = (1, 4, 16)


Form = Order | Disturbance
"""Of a disturbance model: an order to fit by least squares, or a model that is fitted already."""


@dataclass(frozen=True)
class Experience:
    """Of one set of weights."""

    seen: list[Comparison]
    """On rows that they were trained on."""
    held_out: list[Comparison]

    def fit(self, output: int, form: Form) -> Disturbance:
        if isinstance(form, Disturbance):
            return form
        return Disturbance.fit([comparison.trace(output) for comparison in self.seen], form)

    def traces(self, output: int) -> list[Trace]:
        return [comparison.trace(output) for comparison in self.held_out]


@dataclass(frozen=True)
class Corrector:
    """Of one output."""

    disturbance: Disturbance
    factors: Array | None
    """(ages, levels), or None if there were no held-out rows to calibrate on."""

    def half_widths(self, variance: Array, ages: Array, level: float) -> Array | None:
        if self.factors is None:
            return None
        place = np.interp(level, LEVELS, np.arange(len(LEVELS)))
        below = min(int(place), len(LEVELS) - 2)
        by_age = self.factors[:, below : below + 2] @ [below + 1 - place, place - below]
        return np.sqrt(variance) * np.interp(np.log2(ages), np.log2(_AGES), by_age)


def choose_form(
    folds: Sequence[Experience], output: int, noise: Disturbance, horizon: int | None, driven: bool
) -> Form:
    """The one with the least errors on held-out rows, as a geometric mean over a few horizons.

    At a tie the noise model wins, which leaves the model to speak for itself. One that was chosen for a
    horizon gets a corrector that can be any ARX predictor, and so is not far behind the best of those.
    """
    horizons = _USUAL_HORIZONS if horizon is None else sorted({-(-horizon // 2), horizon})
    handicap = 0.01 if horizon is None else -0.05
    orders: list[Form] = [noise, *map(Order, _PLAIN_LAGS)]
    if driven:
        orders += [Order(lags, driven=True, levels=horizon is not None) for lags in _DRIVEN_LAGS]

    def error(order: Form) -> float:
        squares = np.full(len(horizons), 1e-30)
        for fold in folds:
            disturbance = fold.fit(output, order)
            for trace in fold.traces(output):
                errors = trace.residual[:, None] - disturbance.ahead(trace, horizons).mean
                squares += np.nansum(errors[MAX_LAGS:] ** 2, axis=0)
        return float(
            np.log(squares).mean() / 2 + (handicap * order.driven if isinstance(order, Order) else -0.01)
        )

    return min(orders, key=error)


def calibrate(cases: Sequence[tuple[Disturbance, Trace]]) -> Array | None:
    """The factors (ages, levels), from disturbances and traces that they were not fitted to."""
    ratios: list[list[Array]] = [[] for _ in _AGES]
    for disturbance, trace in cases:
        blind = disturbance.blind(trace)
        ratios[-1].append(np.abs(trace.residual - blind.mean) / np.sqrt(blind.variance))
        forecast = disturbance.ahead(trace, _HORIZONS)
        ratio = np.abs(trace.residual[:, None] - forecast.mean) / np.sqrt(forecast.variance)
        rows = np.arange(len(ratio))[:, None]
        latest = last_measured(trace.residual)[np.maximum(rows - _HORIZONS, 0)]
        usable = (rows >= _HORIZONS) & (latest >= 0)
        bucket = np.rint(np.log2((rows - latest)[usable])).clip(max=len(_AGES) - 1)
        for index, pooled in enumerate(ratios):
            pooled.append(ratio[usable][bucket == index])
    samples = [np.concatenate([np.empty(0), *pooled]) for pooled in ratios]
    samples = [sample[np.isfinite(sample)] for sample in samples]
    if len(samples[-1]) < 5:
        return None
    # An age that the log seldom shows borrows from the next older one.
    for index in reversed(range(len(samples) - 1)):
        if len(samples[index]) < _FEWEST_ERRORS:
            samples[index] = samples[index + 1]
    # The (n + 1) p-th of n errors is the one that a further error stays below with probability p.
    return np.array([np.quantile(sample, LEVELS, method="weibull") for sample in samples])


def to_extras(correctors: Sequence[Corrector]) -> Weights:
    extras: Weights = {}
    for output, corrector in enumerate(correctors):
        disturbance = corrector.disturbance
        arrays = {"a": disturbance.a, "variances": disturbance.variances, "c": disturbance.c}
        if corrector.factors is not None:
            arrays["factors"] = corrector.factors
        extras |= as_part(arrays, f"corrector.{output}")
    return extras


def correctors_of(model: ModelCore) -> list[Corrector]:
    """One for each output. Weights that were trained elsewhere get a plain bias filter, and no intervals."""
    inputs, outputs = len(model.definition.inputs), len(model.definition.outputs)
    return [_corrector(part_of(model.extras, f"corrector.{output}"), inputs) for output in range(outputs)]


def _corrector(arrays: Weights, inputs: int) -> Corrector:
    if not arrays:
        return Corrector(Disturbance.unknown(), None)
    a, variances, c = (arrays.get(name, np.empty(0)) for name in ("a", "variances", "c"))
    factors = arrays.get("factors")
    if not (
        a.ndim == 1
        and 1 <= len(a) <= MAX_LAGS
        and variances.shape == (3,)
        and variances.min() >= 0
        and variances[2] > 0
        and (not c.size or c.shape == (len(a) + 1, inputs + 1))
        and (factors is None or factors.shape == (len(_AGES), len(LEVELS)))
        and all(np.isfinite(array).all() for array in arrays.values())
    ):
        raise InputError("The model file's disturbance model does not fit its model. Download it again.")
    return Corrector(Disturbance(a, variances, c), factors)
