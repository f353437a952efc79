"""Whether a later log is of the same plant, under whatever disturbances and with its loops open or closed."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.names import listing
from steadyplant.base.record import Record
from steadyplant.base.schema import Range, Schema
from steadyplant.estimation.calibration import correctors_of
from steadyplant.models.core import ModelCore, first_known
from steadyplant.monitoring.evidence import DECISIVE, FALL, MAX_PATHS, Evidence, beyond, trained
from steadyplant.monitoring.excitation import excitation
from steadyplant.monitoring.paths import GAIN, Paths
from steadyplant.monitoring.regression import Likelihood, Regression

MAX_ROWS = 20_000
"""The latest rows that are judged."""
_MAX_WORK = 2e8
"""Rows times the registers of a step."""
_MAX_VALUES = 300_000
"""Rows times paths."""
_LEAST_EXCITATION = 0.1
"""With less, only the form of the noise model tells the plant from its controller."""
_ANY_RATIO = 2.0
"""The deviation of a gain's relative change before the log is seen: so wide that the log alone decides."""
_WIDEST = 0.5
"""A ratio with a larger deviation than this says nothing."""
_NO_EXCITATION = (
    "This log cannot tell: the inputs stood still, or only answered to the outputs. "
    "Move set points, or add a test signal."
)


class Ratio(Schema):
    """The plant's gain in this log over the model's."""

    ratio: float
    interval: Range
    """95 %. It allows for what training left open of the model's own gain."""


class Upset(Schema):
    """What acts on one output besides the inputs. Neither figure is a change of the plant."""

    offset: float | None
    """The mean of measured less simulated, in the output's unit. For a level, of their changes per sample."""
    disturbance_ratio: float | None
    """The size of what cannot be predicted one sample ahead, over that in training. Null if imported."""


class Change(Schema):
    verdict: Literal["unchanged", "changed", "cannot_tell"]
    reasons: list[str]
    """The first gives the verdict in words."""
    evidence: float
    """The likelihood ratio of changed to unchanged, as a power of ten. Above 0.3 is `changed`."""
    gain_ratios: dict[str, dict[str, Ratio | None]]
    """By output, then input. Null where the model has no path, or the log says nothing of it."""
    outputs: dict[str, Upset]


@np.errstate(all="ignore")
def change(model: ModelCore, records: Sequence[Record]) -> Change:
    """From records at the model's sample time, of which at most the latest MAX_ROWS rows count."""
    definition = model.definition
    if (count := len(definition.inputs) * len(definition.outputs)) > MAX_PATHS:
        reason = f"The model has {count:,} paths, and the test for a change takes at most {MAX_PATHS}."
        return Change(verdict="cannot_tell", reasons=[reason], evidence=0, gain_ratios={}, outputs={})
    paths = Paths.of(model)
    rows = int(
        np.clip(min(_MAX_WORK / paths.simulator.program.graph.size, _MAX_VALUES / count), 1000, MAX_ROWS)
    )
    regression = Regression(paths, latest := _latest(records, rows))
    evidence = Evidence.of(paths, regression)
    free = regression.fit(trained(paths) + FALL**2 * np.eye(regression.theta.size))
    if not (excited := excitation(latest) > _LEAST_EXCITATION):
        free = Likelihood(0 * free.information, 0 * free.score)
        evidence = Evidence(paths, free)
    ratios, upsets = _ratios(paths, beyond(free, trained(paths))), _upsets(model, regression, latest)
    headline = _headline(evidence) if excited else _NO_EXCITATION
    reasons = [headline, *_remarks(evidence, ratios, upsets, latest)]
    if sum(map(len, records)) > rows:
        reasons.append(f"Only the last {rows:,} rows were judged.")
    return Change(
        verdict="changed" if evidence.changed else "unchanged" if evidence.unchanged else "cannot_tell",
        reasons=reasons,
        evidence=evidence.log_ratio / np.log(10),
        gain_ratios=ratios,
        outputs=dict(zip(definition.outputs, upsets, strict=True)),
    )


def _latest(records: Sequence[Record], rows: int) -> list[Record]:
    kept: list[Record] = []
    for record in reversed(records):
        if (room := rows - sum(map(len, kept))) > 0:
            kept.insert(0, record[-room:])
    return kept


def _ratios(paths: Paths, likelihood: Likelihood) -> dict[str, dict[str, Ratio | None]]:
    definition, (J, b) = paths.model.definition, likelihood
    spread = np.where(np.arange(3) == GAIN, np.where(paths.present, _ANY_RATIO, FALL)[..., None], FALL)
    covariance = np.linalg.inv(J + np.diag(spread.ravel() ** -2))
    ratios = 1 + (covariance @ b).reshape(spread.shape)[..., GAIN]
    deviations = np.sqrt(np.diag(covariance)).reshape(spread.shape)[..., GAIN]

    def ratio(i: int, j: int) -> Ratio | None:
        middle, half = ratios[i, j], 1.96 * deviations[i, j]
        known = paths.present[i, j] and deviations[i, j] < _WIDEST
        return Ratio(ratio=middle, interval=(middle - half, middle + half)) if known else None

    return {
        output: {input: ratio(i, j) for j, input in enumerate(definition.inputs)}
        for i, output in enumerate(definition.outputs)
    }


def _upsets(model: ModelCore, regression: Regression, records: list[Record]) -> list[Upset]:
    levels, scale = model.definition.levels, model.definition.scaling(model.definition.outputs)[1]
    offsets, disturbances = [], []
    for record, signals in zip(records, regression.signals, strict=True):
        residual = record.outputs - model.run(record.inputs, model.rest(record.inputs[0])).outputs
        disturbances.append((signals[..., 0] - (signals[..., 1:] * regression.theta).sum(axis=2)) / scale)
        residual[:, levels] = np.diff(residual[:, levels], axis=0, prepend=np.nan)
        offsets.append(residual)
    upsets = []
    for i, (corrector, offset) in enumerate(zip(correctors_of(model), np.vstack(offsets).T, strict=True)):
        surprises = [np.empty(0)]
        for d in (table[:, i] for table in disturbances if corrector.factors is not None):
            mean, variance = corrector.disturbance.follow(d := d - first_known(d[:, None]))[0]
            surprises.append((d - mean) / np.sqrt(variance))
        square = _mean(np.concatenate(surprises) ** 2)
        upsets.append(Upset(offset=_mean(offset), disturbance_ratio=square and square**0.5))
    return upsets


def _mean(values: Array) -> float | None:
    values = values[np.isfinite(values)]
    return float(values.mean()) if len(values) else None


def _headline(evidence: Evidence) -> str:
    if evidence.changed:
        return evidence.likeliest.sentence(evidence.paths, sure=evidence.log_ratio > np.log(DECISIVE))
    if evidence.unsettled:
        return (
            f"This log cannot tell whether the gains to {listing(evidence.unsettled)} have changed by "
            f"{FALL:.0%}. Move set points or inputs further, or log for longer."
        )
    if not evidence.unchanged:
        return "This log hints at a change, but cannot tell. Move set points further, or log for longer."
    return "The plant answers to its inputs as the model does, as far as this log shows."


def _remarks(
    evidence: Evidence, ratios: dict[str, dict[str, Ratio | None]], upsets: list[Upset], records: list[Record]
) -> list[str]:
    model, remarks = evidence.paths.model, []
    names, scores = model.definition.outputs, model.report.scores.validation
    unseen = [name for name in model.definition.inputs if not any(row[name] for row in ratios.values())]
    if unseen and len(unseen) < len(model.definition.inputs):
        remarks.append(f"The log says little of the gains from {listing(unseen)}.")
    for i, (name, upset) in enumerate(zip(names, upsets, strict=True)):
        usual = scores.outputs[name].rmse if scores and name in scores.outputs else None
        if usual and upset.offset and abs(upset.offset) > 3 * usual and i not in model.definition.levels:
            remarks.append(f"{name!r} is off by {upset.offset:+.3g} on average. An offset changes no gain.")
        if (upset.disturbance_ratio or 0) > 1.5:
            remarks.append(
                f"{name!r} is disturbed {upset.disturbance_ratio:.1f} times as much as in training."
            )
    inputs = np.vstack([record.inputs for record in records])
    outside = list(model.outside_data(inputs, np.full((len(inputs), len(names)), np.nan)))
    if evidence.changed and outside:
        remarks.append(
            f"{listing(outside)} left the training range, where the gains may always have differed."
        )
    if model.report.fitness.verdict == "unfit":
        remarks.append("The model is unfit, so it may never have matched the plant.")
    return remarks
