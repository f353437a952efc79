"""What the certificate alone says of a completed spec: for all time, and for every input in its range."""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.models.certificate import bounds, prove
from steadyplant.models.constraints import limits
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box
from steadyplant.verification.setting import as_box, initial_states, inputs_used, overlap
from steadyplant.verification.spec import Limits, ScenarioSpec


def gain(model: ModelCore, inputs: Box) -> Array | None:
    """(ny, nu) peak to peak, if the certificate has it for these inputs. A level's is that of its rate."""
    definition, stated = model.definition, model.certificate.claim.gain
    if stated is None or inputs not in model.input_set:
        return None
    return np.array([[stated[output][name] for name in definition.inputs] for output in definition.outputs])


def output_set(model: ModelCore, spec: ScenarioSpec) -> Box:
    """Where the outputs stay. It is infinite where nothing is proved."""
    definition, inputs = model.definition, inputs_used(model, spec)
    box = Box.around_zero(len(definition.outputs))
    if inputs in as_box(definition.input_range, definition.inputs):
        box = as_box(model.certificate.output_range, definition.outputs)
    if (G := gain(model, inputs)) is not None:
        states = initial_states(model, spec.initial_state)
        states = None if states is None else states[: model.layout.core.stop]
        box = overlap(box, _about_rest(model.rates, inputs, states, G))
    box.low[definition.levels], box.high[definition.levels] = -np.inf, np.inf
    return overlap(box, limits(definition.constraints, definition.outputs))


def _about_rest(model: ModelCore, inputs: Box, states: Box | None, G: Array) -> Box:
    """|y - y*| <= G (half the range) + start |x[0] - x*|, where x*, y* is rest under the range's middle.

    A run from rest under some input in the range has been running under it for ever, so it has no last term.
    """
    middle, claim = (inputs.low + inputs.high) / 2, model.certificate.delta_iss
    assert claim.rate is not None and claim.overshoot is not None
    state = model.rest(middle)
    (y,), following = model.run(middle[None], state)
    # The computed rest is this close to the true one: its moves from here on shrink geometrically.
    move = (np.abs(following - state) + np.spacing(np.abs(state))).max(initial=0.0)
    distance = claim.overshoot * move / (1 - claim.rate)
    if states is not None:
        distance += (states + -state).magnitude.max(initial=0.0)
    proof = prove(model.definition, model.weights, model.certificate.witness_arrays())
    radius = G @ (inputs.high - middle) + bounds(proof, 1.0).start * distance
    return Box.outward(y - radius, y + radius)


def as_limits(box: Box, names: list[str]) -> dict[str, Limits] | None:
    """None if the box has no finite end."""
    ends = np.transpose([box.low, box.high])
    if not np.isfinite(ends).any():
        return None
    nullable = np.where(np.isfinite(ends), ends, np.array(None))
    return {name: (low, high) for name, (low, high) in zip(names, nullable, strict=True)}
