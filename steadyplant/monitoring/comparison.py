"""Two models of one plant, side by side."""

import numpy as np

from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.analysis.steady import usual_inputs
from steadyplant.analysis.uncertainty import Uncertainty
from steadyplant.base.arrays import Array
from steadyplant.base.schema import Range, Schema
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.models.report import Verdict
from steadyplant.monitoring.paths import Paths


class GainChange(Schema):
    """Steady gains, in the output's unit per the input's. A level's is its change per sample."""

    old: float | None
    new: float | None
    """Null if that model does not settle."""
    ratio: float | None
    """New over old. Null where the old model has no path."""
    difference: Range | None
    """A 95 % interval for new less old. Null unless both models know their uncertainty."""


class Comparison(Schema):
    summary: str
    operating_point: dict[str, float]
    """The new model's usual inputs, at which both are compared."""
    gains: dict[str, dict[str, GainChange]]
    """By output, then input."""
    old_verdict: Verdict
    new_verdict: Verdict
    certified: bool
    """Whether the new model, or for levels its rates, is certified incrementally stable."""


@np.errstate(all="ignore")
def compare(old: ModelCore, new: ModelCore) -> Comparison:
    definition = new.definition
    same = ("inputs", "outputs", "sample_time")
    if any(getattr(old.definition, name) != getattr(definition, name) for name in same) or not np.array_equal(
        old.definition.levels, definition.levels
    ):
        raise InputError(
            "Two models can be compared only if they have the same inputs and outputs in the same order, "
            "the same integrating outputs, and the same sample time."
        )
    new.check_settles()
    paths = Paths.of(old, u := usual_inputs(new))
    before, after = (Undelayed(model).at(u).settled_gain for model in (old, new))
    ratios = np.where(paths.present, after / before, np.nan)
    moves, half = after - before, 1.96 * np.sqrt(_variance(old, u) + _variance(new, u))
    gains = {
        output: {
            input: GainChange(
                old=_finite(before[i, j]),
                new=_finite(after[i, j]),
                ratio=_finite(ratios[i, j]),
                difference=(moves[i, j] - half[i, j], moves[i, j] + half[i, j])
                if np.isfinite(moves[i, j] + half[i, j])
                else None,
            )
            for j, input in enumerate(definition.inputs)
        }
        for i, output in enumerate(definition.outputs)
    }
    verdicts, certified = [m.report.fitness.verdict for m in (old, new)], new.certificate.claim.certified
    proof = "certified" if certified else "not certified"
    summary = f"The new model is {verdicts[1]} and {proof}. The old one was {verdicts[0]}."
    if (shares := np.nan_to_num(np.abs(moves) / paths.strongest, posinf=0.0)).any():
        i, j = np.unravel_index(shares.argmax(), shares.shape)
        summary += (
            f" The gain that moved most is from {definition.inputs[j]!r} to {definition.outputs[i]!r}: "
            f"from {before[i, j]:.3g} to {after[i, j]:.3g}"
            f"{', which is within their uncertainty' if abs(moves[i, j]) < half[i, j] else ''}."
        )
    return Comparison(
        summary=summary,
        operating_point=dict(zip(definition.inputs, u.tolist(), strict=True)),
        gains=gains,
        old_verdict=verdicts[0],
        new_verdict=verdicts[1],
        certified=certified,
    )


def _variance(model: ModelCore, u: Array) -> Array:
    """(ny, nu) of the gains, or NaN."""
    if (uncertainty := Uncertainty.of(model, u)) is None:
        return np.full((len(model.definition.outputs), len(u)), np.nan)
    return np.mean(uncertainty.gain_errors() ** 2, axis=0)


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
