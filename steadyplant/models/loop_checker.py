"""The checker of PID loops around a model."""

from collections.abc import Sequence

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.base.names import listing
from steadyplant.errors import InputError
from steadyplant.families.registry import family_of
from steadyplant.models.certificate import input_box, prove
from steadyplant.models.constraints import FixedSum
from steadyplant.models.definition import Definition
from steadyplant.models.influence import sector_system
from steadyplant.models.loops import Loop, Pair, PidCertificate
from steadyplant.stability.closed_loop import ClosedLoop, Controllers
from steadyplant.stability.impulses import Impulses
from steadyplant.stability.rounding import Unproved

FILTER = 10
"""The derivative's filter is this many times quicker than its time."""


def places(definition: Definition, pairs: Sequence[Pair]) -> tuple[Indices, Indices]:
    """Of the loops' outputs and inputs. Raises InputError unless each is the model's, and in one loop."""
    sides = (("output", definition.outputs), ("input", definition.inputs))
    for side, known in sides:
        names = [getattr(pair, side) for pair in pairs]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"The model has no {side} {listing(unknown)}. It has {listing(known)}.")
        if repeated := [name for name in known if names.count(name) > 1]:
            raise InputError(f"The {side} {listing(repeated)} is in more than one loop. Give it to one.")
    outputs, inputs = (
        np.array([known.index(getattr(pair, side)) for pair in pairs]) for side, known in sides
    )
    return outputs, inputs


def controllers(definition: Definition, loops: Sequence[Loop]) -> Controllers:
    rates, (outputs, inputs), T = definition.of_rates(), places(definition, loops), definition.sample_time
    gain, integral, derivative = np.array([(x.gain, x.integral_time, x.derivative_time) for x in loops]).T
    pace = FILTER * T / (derivative + FILTER * T)
    gain = gain * rates.scaling(rates.outputs)[1][outputs] / rates.scaling(rates.inputs)[1][inputs]
    return Controllers(gain, T / integral, derivative * pace / T, pace, np.isin(outputs, definition.levels))


def later(response: Impulses, samples: Indices) -> Impulses:
    """With each column that many samples later."""
    steps = np.pad(response.steps, ((0, samples.max()), (0, 0), (0, 0)))
    return Impulses(
        np.stack([np.roll(steps[..., j], n, axis=0) for j, n in enumerate(samples)], -1), response.error
    )


def plant(definition: Definition, weights: Weights, pairs: Sequence[Pair]) -> Impulses:
    """From (e, the loops' inputs) to (v, their outputs), as the controllers see it. May raise Unproved."""
    rates, (outputs, inputs) = definition.of_rates(), places(definition, pairs)
    if any(isinstance(c, FixedSum) and pair.output in c.outputs for c in rates.constraints for pair in pairs):
        raise Unproved
    if own := family_of(rates.architecture).paths:
        if prove(rates, weights, {}).response is None:
            raise Unproved
        response = own(rates.architecture, rates.ports, weights, input_box(rates)).sector_response(
            outputs, inputs
        )
    else:
        system = sector_system(rates, weights)
        q = system.neurons
        response = system.impulses()[np.ix_(np.r_[:q, q + outputs], np.r_[:q, q + inputs])]
    waits = rates.delays[inputs] + rates.feedthrough
    return later(response, np.r_[np.zeros(len(response.error) - len(inputs), int), waits])


@np.errstate(all="ignore")
def issue_loops(
    definition: Definition, weights: Weights, loops: Sequence[Loop], margin: float, scaling: Array
) -> PidCertificate:
    """The certificate of these loops with this gain margin, if the scaling proves it."""
    try:
        ClosedLoop(plant(definition, weights, loops), controllers(definition, loops)).verify(margin, scaling)
    except Unproved:
        return PidCertificate(
            loops=list(loops), certified=False, reason="The circle criterion does not hold."
        )
    limits = "no input saturates or leaves input_range" + (
        " and no output constraint acts" if definition.constraints else ""
    )
    return PidCertificate(
        loops=list(loops),
        certified=True,
        gain_margin=margin,
        statement=(
            f"Close these loops around the model. While {limits}, any two runs with the same set points and "
            "the same other inputs converge to each other in the loops' inputs and outputs. So constant set "
            "points that can be held are reached with no offset, at every operating point. This stays true "
            "with each loop's gain raised by any factor up to gain_margin. It is a statement about the "
            "model, not the plant."
        ),
        model_sha256=definition.sha256(weights),
        witness={"scaling": scaling.tolist()},
    )
