"""The rules of the fitness verdict. `fit` means good enough to control with, by the model's own intervals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from steadyplant.analysis.assurance import Assurance
from steadyplant.base.arrays import Mask
from steadyplant.base.names import listing
from steadyplant.identification.diagnosis.inputs import Group
from steadyplant.identification.result import Result
from steadyplant.models.report import KStepScores, SignCheck, Verdict

CONFIDENCE = 0.9
GOOD_ENOUGH = 0.3
"""The error of an output's step responses that a `fit` model stays below, with that confidence."""
_USELESS = 0.5
"""The error that is as likely as not in every output of an `unfit` model."""


class Finding(NamedTuple):
    verdict: Verdict
    reason: str


def of_time(result: Result) -> Iterator[Finding]:
    if result.journal.starved:
        yield Finding(
            "doubtful",
            f"The time limit of {result.problem.spec.training.max_seconds:g} s ended training early, so any "
            "fault of this model may be the limit's and not the plant's. Raise `max_seconds`, or leave it "
            "out.",
        )


def of_feedback(result: Result) -> Iterator[Finding]:
    loops, inputs = result.preliminaries.loops, result.definition.inputs
    if not loops.closed.any():
        return
    taken = f"The log was taken under feedback: the outputs drive {_named(inputs, loops.closed)}."
    if loops.blind.any():
        yield Finding(
            "unfit",
            f"{taken} There is too little independent excitation of {_named(inputs, loops.blind)} to "
            "tell the plant from the inverse of its controller. Log set-point changes or a test signal, or "
            "put the loop in manual. If there is no loop, set `feedback` to false.",
        )
    elif result.definition.feedthrough:
        yield Finding(
            "unfit",
            f"{taken} The model has feedthrough, which lets it learn the controller. Train afresh, with "
            "`feedback` set to true.",
        )
    else:
        refused = ", although the spec asked for it" if result.problem.spec.feedthrough else ""
        yield Finding(
            "fit",
            f"{taken} So the model has no feedthrough{refused}, and was fitted and chosen on prediction "
            "errors, which the noise does not bias. Its free-run scores include that noise, and may be low.",
        )


def of_stability(result: Result, settles: bool) -> Iterator[Finding]:
    definition = result.definition
    if not result.chosen.error < 1e3:
        yield Finding("unfit", "On held-out rows its free run diverges.")
    if not settles:
        yield Finding(
            "doubtful", "The model does not come to rest under the log's mean inputs, so it has no gains."
        )
    unmodelled = result.preliminaries.process.look_like_levels & ~np.isin(
        definition.outputs, definition.integrating or []
    )
    if unmodelled.any():
        yield Finding(
            "doubtful",
            f"{_named(definition.outputs, unmodelled)} ramps like a level, and no stable model can follow "
            "that for long. Name it in `integrating`.",
        )


def of_accuracy(assurance: Assurance, soft_sensor: bool, outdone: bool) -> Iterator[Finding]:
    """`outdone` if a process model of the same log is better by more than chance."""
    inputs, outputs = assurance.definition.inputs, assurance.definition.outputs
    errors, likely = assurance.output_errors(CONFIDENCE), assurance.output_errors(0.5)
    still = np.abs(assurance.gain).sum(axis=1) == 0
    verdict: Verdict = "unfit" if (still | (likely > _USELESS)).all() and not soft_sensor else "doubtful"
    if still.any():
        yield Finding(
            verdict,
            f"No input is seen to move {_named(outputs, still)}. An input that matters may be missing, or "
            "the "
            "steps may be too small for the disturbances.",
        )
    poor = np.flatnonzero(~(errors <= GOOD_ENOUGH) & ~still)
    for i in poor[np.argsort(-errors[poor])][:3]:
        remedy = (
            "A process model does better on this log: leave `architecture` to auto, or train for longer."
            if outdone
            else f"Least is known of the effect of {inputs[assurance.least_known(i)]!r}: move it further, or "
            "more often, in a new test."
        )
        yield Finding(
            verdict,
            f"The step responses of {outputs[i]!r} may be off by {100 * min(errors[i], 9.99):.0f} %. "
            f"{remedy}",
        )


def of_directions(assurance: Assurance) -> Iterator[Finding]:
    inputs, outputs = assurance.definition.inputs, assurance.definition.outputs
    for i, j in np.argwhere(assurance.unsettled_signs)[:3]:
        yield Finding(
            "doubtful",
            f"The log does not settle the sign of the gain from {inputs[j]!r} to {outputs[i]!r}. Move "
            f"{inputs[j]!r} on its own in a new test, or give the sign in `gain_signs`.",
        )
    value, drawn, direction = assurance.weakest
    if (
        min(assurance.gain.shape) > 1
        and assurance.gain.any(axis=1).all()
        and not min(np.quantile(drawn, 0.025), value - 1e-9) > 0
    ):
        largest = np.argsort(-np.abs(direction))[:3]
        signs = np.sign(direction * direction[largest[0]])
        moves = [
            f"{inputs[j]!r} {'up' if signs[j] > 0 else 'down'}"
            for j in largest
            if abs(direction[j]) > 0.3 * abs(direction[largest[0]])
        ]
        yield Finding(
            "doubtful",
            "The log does not settle the rank of the gains: they may be singular, and then the outputs "
            "cannot "
            f"be controlled apart. In a new test, make a large, long step with {' and '.join(moves)}.",
        )


def of_prediction(
    horizon: int | None, validation: Sequence[KStepScores], test: Sequence[KStepScores]
) -> Iterator[Finding]:
    own = next((scores.outputs for scores in validation if scores.horizon == horizon), {})
    if beaten := [name for name, s in own.items() if (s.fit or 0.0) + 0.5 < (s.persistence_fit or 0.0)]:
        yield Finding(
            "unfit",
            f"At a horizon of {horizon} it predicts {listing(beaten)} worse than persistence, which repeats "
            "the last measurement.",
        )
    if test and validation:
        before, after = (own[min(len(test), len(validation)) - 1].outputs for own in (validation, test))
        changed = [
            name
            for name, later in after.items()
            if name in before
            and (later.rmse or 0.0) > 3 * (before[name].rmse or np.inf)
            and (later.fit or 0.0) < 50
        ]
        if changed:
            yield Finding(
                "doubtful",
                f"On the test rows its error in {listing(changed)} is over three times that on the "
                "validation "
                "rows. The plant may have changed, or gone where it had not been before.",
            )


def of_inputs(
    names: Sequence[str], groups: Sequence[Group], still: Mask, monotonous: Mask
) -> Iterator[Finding]:
    if monotonous.any():
        yield Finding(
            "unfit" if monotonous.all() else "doubtful",
            f"{_named(names, monotonous)} is nothing but a ramp or one sine, which anything else of that "
            "shape "
            "would seem to follow. The log shows neither cause nor dynamics. Move it in steps.",
        )
    if still.any():
        yield Finding(
            "doubtful",
            f"The log hardly moves {_named(names, still)}, so it says little of what a real move does. "
            "Log a time with such moves, or leave it out.",
        )
    for group in groups[:5]:
        yield Finding(
            "doubtful",
            f"The inputs {listing([names[j] for j in group.inputs])} move together (correlation "
            f"{group.correlation:.2f}), so the log can hardly tell their effects apart. Move them "
            "separately, "
            "or leave one out.",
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
