"""The rules of the fitness verdict. Each looks at the evidence for one trap, and says what it finds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from steadyplant.analysis.steady import normalised
from steadyplant.base.arrays import Mask
from steadyplant.base.names import listing
from steadyplant.identification.diagnosis.evidence import Evidence
from steadyplant.identification.diagnosis.inputs import Group
from steadyplant.models.report import SignCheck, Verdict

_NO_BETTER = 0.95
"""Of a naive baseline's error."""
_HALF_THE_VARIANCE = 0.5**0.5
_WORSE = 1.25
"""Times a rival's error."""
_NOTICEABLE = 0.02
"""An error, in standard deviations of the output."""
_USUAL_HORIZON = 4
_WEAK_EXCITATION = 0.3
_UNSETTLED = 0.1
"""Of an output's largest gain."""
_MATERIAL_GAIN = 0.1
"""Normalised."""


class Finding(NamedTuple):
    verdict: Verdict
    reason: str


def of_feedback(evidence: Evidence) -> Iterator[Finding]:
    loops, inputs = evidence.loops, evidence.definition.inputs
    if not evidence.feedback:
        return
    taken = f"The log was taken under feedback: the outputs drive {_named(inputs, loops.closed)}."
    if loops.blind.any():
        yield Finding(
            "unfit",
            f"{taken} There is too little independent excitation of {_named(inputs, loops.blind)} to "
            "tell the plant from the inverse of its controller. Log set-point changes or a test signal, or "
            'put the loop in manual. If there is no loop, say "feedback": false.',
        )
    elif evidence.definition.feedthrough:
        yield Finding(
            "unfit",
            f"{taken} The parent model has feedthrough, which lets it learn the controller. Train afresh.",
        )
    else:
        refused = ", although the spec asked for it" if evidence.spec.feedthrough else ""
        yield Finding(
            "fit",
            f"{taken} So the model has no feedthrough{refused}, and was fitted and chosen on prediction "
            "errors, which the noise does not bias. Its free-run scores include that noise, and may be low.",
        )
        if (weak := loops.closed & (loops.excitation < _WEAK_EXCITATION)).any():
            yield Finding(
                "doubtful",
                f"The independent excitation of {_named(inputs, weak)} is weak beside the noise, so the "
                "gains are uncertain. Log larger or more set-point changes.",
            )
        yield from _of_bias(evidence)


def _of_bias(evidence: Evidence) -> Iterator[Finding]:
    """A long ARX model is not biased by feedback. To differ from it, a model must predict clearly better."""
    definition, baseline = evidence.definition, evidence.result.groundwork.baseline
    if evidence.result.chosen.error < _NO_BETTER * baseline.error:
        return
    own = normalised(definition, evidence.at_rest.gain)
    by_fold = [evidence.gain_of(baseline, snapshot.weights) for snapshot in baseline.best]
    linear = normalised(definition, np.mean(by_fold, axis=0))
    if (apart := np.abs(own - linear) > np.maximum(0.25 * np.abs(linear), _MATERIAL_GAIN)).any():
        yield Finding(
            "unfit" if (apart & (own * linear < 0)).any() else "doubtful",
            f"A linear model predicts as well, and disagrees on the gain {_pairs(evidence, apart)}, which "
            'the feedback may have biased. Train for longer, or use "auto".',
        )


def of_accuracy(evidence: Evidence) -> Iterator[Finding]:
    errors, outputs = evidence.errors, evidence.definition.outputs
    if (diverged := errors.model > 1e3).any():
        yield Finding("unfit", f"On held-out rows its free run of {_named(outputs, diverged)} diverges.")
    elif not evidence.feedback:
        # Under feedback the true plant, too, may run worse than the mean: its input mirrors the noise.
        yield from _of_free_runs(evidence)
    if not evidence.k_step:
        return
    horizon = evidence.spec.horizon or _USUAL_HORIZON
    scores = min(evidence.k_step, key=lambda scores: abs(scores.horizon - horizon))
    beaten = [
        name
        for name, own in scores.outputs.items()
        if own.fit is not None
        and own.persistence_fit is not None
        and 100 - own.fit > (1 if evidence.spec.horizon else _WORSE) * (100 - own.persistence_fit) + 0.5
    ]
    if beaten:
        yield Finding(
            "unfit" if evidence.spec.horizon else "doubtful",
            f"At a horizon of {scores.horizon} it predicts {listing(beaten)} worse than persistence, which "
            "repeats the last measurement.",
        )


def _of_free_runs(evidence: Evidence) -> Iterator[Finding]:
    errors, outputs = evidence.errors, evidence.definition.outputs
    noticeable = errors.model > _NOTICEABLE
    if (useless := noticeable & (errors.typical_ratio > _NO_BETTER)).any():
        yield Finding(
            "doubtful" if evidence.spec.horizon or not useless.all() else "unfit",
            f"On held-out rows its free run of {_named(outputs, useless)} is no better than the mean. An "
            "input that matters may be missing, or the plant may have changed during the log.",
        )
    if (poor := noticeable & ~useless & (errors.model > _HALF_THE_VARIANCE * errors.mean)).any():
        yield Finding(
            "doubtful",
            f"On held-out rows its free run explains less than half of the variance of "
            f"{_named(outputs, poor)}. The rest is noise, or comes from something that is not an input.",
        )
    if (lazy := noticeable & ~useless & ~poor & (errors.model > errors.persistence)).any():
        yield Finding(
            "doubtful",
            f"On held-out rows its free run of {_named(outputs, lazy)} is no better than persistence, which "
            "holds the last measurement. Those rows may move too little to test it.",
        )
    if np.nanmean(errors.model) > _WORSE * np.nanmean(errors.linear) + _NOTICEABLE:
        yield Finding(
            "doubtful",
            f"On held-out rows its error is {np.nanmean(errors.model) / np.nanmean(errors.linear):.2g} times "
            'that of a plain linear model. Train for longer, or use "auto".',
        )
    if test := evidence.model.report.scores.test:
        rmse = [np.nan if (own := test.outputs.get(name)) is None else own.rmse or 0.0 for name in outputs]
        on_test = np.array(rmse) / evidence.definition.scaling(outputs)[1]
        if (changed := on_test > np.maximum(3 * errors.model, 0.5)).any():
            yield Finding(
                "doubtful",
                f"On the test rows its error in {_named(outputs, changed)} is over three times that on the "
                "validation rows. The plant may have changed, or gone where it had not been before.",
            )


def of_settling(evidence: Evidence) -> Iterator[Finding]:
    point, definition = evidence.at_rest, evidence.definition
    if evidence.result.groundwork.drifts and not evidence.loops.blind.any():
        yield Finding(
            "doubtful",
            "The plant does not look stable: its output drifts like an integrator's, or runs away. "
            "No stable model can follow that for long. Model the output's rate of change instead.",
        )
    if not point.settles:
        yield Finding(
            "doubtful", "The model does not come to rest under the log's mean inputs, so it has no gains."
        )
        return
    rows = max(map(len, evidence.parts.records))
    left = np.abs(normalised(definition, point.still_to_come(max(rows - int(definition.delays.max()), 0))))
    largest = np.abs(normalised(definition, point.gain)).max(axis=1, keepdims=True)
    if (slow := left > np.maximum(_UNSETTLED * largest, _NOTICEABLE)).any():
        yield Finding(
            "doubtful",
            f"The model settles more slowly than the experiment lasted ({rows * definition.sample_time:.6g} "
            f"s unbroken), so the log has not shown the steady-state gain {_pairs(evidence, slow)}. "
            "Log for longer.",
        )


def of_spread(evidence: Evidence) -> Iterator[Finding]:
    if evidence.loops.blind.any():
        return
    gains = [evidence.at_rest.gain, *(evidence.gain_of(*peer) for peer in evidence.peers)]
    sizes = normalised(evidence.definition, np.array(gains))
    low, high = np.fmin.reduce(sizes), np.fmax.reduce(sizes)
    flips = (np.minimum(high, -low) > _MATERIAL_GAIN / 2) & (high - low > 2 * _MATERIAL_GAIN)
    if flips.any():
        yield Finding(
            "doubtful",
            f"The gain {_pairs(evidence, flips)} changes sign between equally good fits of this log. "
            "Move each input on its own in a new test, or give the signs in gain_signs.",
        )
    # In a loop no free run vouches for a gain, so its spread must.
    wide = (
        (high - low > np.maximum(0.5 * np.abs(sizes[0]), 2 * _MATERIAL_GAIN)) & evidence.loops.closed & ~flips
    )
    if wide.any():
        yield Finding(
            "doubtful",
            f"The gain {_pairs(evidence, wide)} differs by over half between equally good fits of this log. "
            "Log larger or longer set-point changes.",
        )


def of_inputs(names: Sequence[str], groups: Sequence[Group], still: Sequence[str]) -> Iterator[Finding]:
    for group in groups[:5]:
        yield Finding(
            "doubtful",
            f"The inputs {listing([names[j] for j in group.inputs])} move together (correlation "
            f"{group.correlation:.2f}), so the log cannot tell their effects apart. Their gains hold only "
            "while they keep doing so. Move them separately, or leave one out.",
        )
    if still:
        yield Finding(
            "doubtful",
            f"The log hardly moves {listing(still)}, so it says little of what a real move does. "
            "Log a time with such moves, or leave it out.",
        )


def of_signs(checks: Sequence[SignCheck]) -> Iterator[Finding]:
    for check in checks:
        if not check.holds:
            asked = "has no effect on" if check.sign == "none" else f"has a {check.sign} gain to"
            found = (
                f"from {check.gain[0]:.3g} to {check.gain[1]:.3g}" if check.gain else "undefined in places"
            )
            yield Finding(
                "doubtful",
                f"The spec says that {check.input!r} {asked} {check.output!r}, and that does not hold "
                f"over the data's range: the gain is {found}. Train for longer, or check the sign.",
            )


def _named(names: Sequence[str], which: Mask) -> str:
    return listing([name for name, chosen in zip(names, which, strict=True) if chosen])


def _pairs(evidence: Evidence, which: Mask) -> str:
    """The first few of the pairs (ny, nu), in words."""
    inputs, outputs = evidence.definition.inputs, evidence.definition.outputs
    pairs = [f"from {inputs[j]!r} to {outputs[i]!r}" for i, j in np.argwhere(which)]
    return ", ".join(pairs[:6]) + (f" and of {len(pairs) - 6} more" if len(pairs) > 6 else "")
