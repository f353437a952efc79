"""What is proved of the closed loop, and what is not. `terminal` has the tests that the proofs rest on.

A new plan is used only if it is the cheaper with an endless tail. The last plan, shifted, costs one stage
less than it did, so the stage costs have a finite sum and the error goes to zero.

For hard limits, the plant is within `margins` of the model's open-loop copy, which no measurement moves.
A plan that keeps the copy inside the tightened limits for ever therefore still does so a sample later.
"""

from collections.abc import Mapping

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.schema import Schema
from steadyplant.base.signals import by_name
from steadyplant.control.behaviour import Behaviour
from steadyplant.control.terminal import Terminal
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box

TOLERANCE = 1e-3
"""The share of each output's span within which it counts as being at its target or reference."""

_CONSTANT = (
    "the reference, the settings and the measured disturbances stay constant, those disturbances are in the "
    "certified range, and the rate limits let the inputs reach the target within the horizon"
)
_NOT_FOR_LEVELS = (
    "A level never forgets its past, so the certificate does not bound it and nothing proves this."
)


class Claim(Schema):
    holds: bool
    statement: str


class Guarantees(Schema):
    input_limits: Claim
    bounded: Claim
    nominal_convergence: Claim
    offset_free: Claim
    output_limits: Claim
    robust_convergence: Claim
    certified_tail: int
    """The shortest tail whose `residual` is below 0.1 % of each output's span."""
    residual: dict[str, float]
    """The certified bound on each output's distance from the target at the tail's end, or a rate's."""
    margins: dict[str, tuple[float, float]] = {}
    """The bounds on plant minus model that follow from `error_bounds` and a `mismatch` verification."""


def room_for_errors(
    model: ModelCore, error_bounds: Mapping[str, float] | None, mismatch: Mapping[str, tuple[float, float]]
) -> tuple[Box, dict[str, tuple[float, float]]]:
    """Where the inputs are certified even with their errors, and the bounds on plant minus model."""
    if error_bounds is None:
        return model.input_set, dict(mismatch)
    inputs, outputs, gain = (
        model.definition.inputs,
        model.definition.outputs,
        model.certificate.delta_iss.gain,
    )
    if gain is None:
        raise InputError(
            "The model has a level, which a lasting error moves without bound, so its limits cannot be "
            "hard. Leave out `error_bounds`."
        )
    sizes, margins = (
        dict.fromkeys(inputs + outputs, 0.0) | by_name(error_bounds, inputs + outputs, "signal"),
        {},
    )
    for output in outputs:
        size = sizes[output] + sum(gain[output][name] * sizes[name] for name in inputs)
        below, above = mismatch.get(output, (0.0, 0.0))
        margins[output] = min(below, 0.0) - size, max(above, 0.0) + size
    errors = np.array([sizes[name] for name in inputs])
    if (model.input_set.low + errors > model.input_set.high - errors).any():
        raise InputError("An input's error bound is wider than its certified range. Give a smaller one.")
    return Box(model.input_set.low + errors, model.input_set.high - errors), margins


def guarantees(
    outputs: list[str],
    behaviour: Behaviour,
    terminal: Terminal,
    tail: int,
    margins: Mapping[str, tuple[float, float]],
    hard: bool,
) -> Guarantees:
    settles = not behaviour.level.any()
    residual: Array = terminal.residual(tail)
    return Guarantees(
        input_limits=Claim(
            holds=True,
            statement="Every input returned is inside its limits, on any plant and with any status. It also "
            "keeps its rate limit, unless it is in manual or the applied input was outside the limits.",
        ),
        bounded=Claim(
            holds=settles,
            statement="The controller's inputs stay in the certified range. If any disturbances and manual "
            "inputs do too, the model's state stays bounded, as does that of a plant that is stable there."
            if settles
            else "The levels' rates and the other outputs stay bounded while all inputs are in the certified "
            "range. A level itself runs away if the inputs cannot balance it.",
        ),
        nominal_convergence=Claim(
            holds=settles,
            statement="Assume that the plant equals the model and starts at rest, that nothing is noisy, "
            f"that {_CONSTANT}. Once the search for the target has ended, the outputs then converge to it, "
            "or into their zones, whatever the horizon and the tail."
            + " Hard limits may hold the plant short of it, which a note then says."
            * hard
            if settles
            else _NOT_FOR_LEVELS,
        ),
        offset_free=Claim(
            holds=True,
            statement="On any plant: if the loop comes to rest at its target with the status `ok`, then the "
            f"measured outputs are within {TOLERANCE:.1%} of a span of the reference.",
        ),
        output_limits=_output_limits(hard),
        robust_convergence=_robust_convergence(hard and behaviour.linear),
        certified_tail=terminal.samples_until(TOLERANCE * behaviour.steady_span),
        residual=dict(zip(outputs, residual.tolist(), strict=True)),
        margins=dict(margins),
    )


def _output_limits(hard: bool) -> Claim:
    if not hard:
        return Claim(
            holds=False,
            statement="Output limits are soft: an excess is costly, but it is not ruled out. "
            "For hard ones, state how far the plant may be from the model, in `error_bounds`.",
        )
    return Claim(
        holds=True,
        statement="Assume that the plant starts at rest, and is the model with errors of any shape in time "
        "on its inputs and outputs, within `error_bounds` and any `mismatch`. Then from the first step with "
        "`limits_guaranteed`, no output ever leaves its limits. That needs the inputs to be applied as "
        "returned, the measured disturbances to follow their forecast, and the limits and this controller "
        "to stay, and no input to be held or put in manual. The price is `margins`, by which the "
        "limits are tightened.",
    )


def _robust_convergence(holds: bool) -> Claim:
    if not holds:
        return Claim(
            holds=False,
            statement="Nothing proves that the loop settles on a plant that differs from the model. `margin` "
            "is evidence for it, near one operating point and while no limit binds.",
        )
    return Claim(
        holds=True,
        statement="Assume the plant of `output_limits`, that its errors become constant, and that "
        f"{_CONSTANT}. The model is linear, so what it leaves unexplained does not depend on the moves, and "
        "settles. The loop then converges to its target, unless a note says that the hard limits hold it "
        "back. This does not cover errors of gain or dead time, for which see `margin`.",
    )
