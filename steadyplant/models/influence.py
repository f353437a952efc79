"""The figures about a certified model's outputs: the best of every bound that its witness allows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.engine import Graph
from steadyplant.families.family import Scope, part_of
from steadyplant.families.registry import family_of
from steadyplant.models.certificate import bounds, input_box, prove
from steadyplant.models.constraints import Bounded, Positive, in_plant_units
from steadyplant.models.definition import Definition
from steadyplant.stability import steady
from steadyplant.stability.composition import static
from steadyplant.stability.envelope import envelope
from steadyplant.stability.influence import Influence, by_rates
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof, witnessed
from steadyplant.stability.rounding import FLOOR, Unproved, up
from steadyplant.stability.sector import SectorSystem


@np.errstate(all="ignore")
def influence(
    definition: Definition, weights: Weights, witness: Weights, proof: Proof | None = None
) -> Influence:
    """In the plant's units, with integrating outputs as their changes per sample.

    `proof` is `prove`'s, if the caller has it. Raises Unproved unless the model is incrementally ISS.
    """
    definition = definition.of_rates()
    proof = proof or prove(definition, weights, witness)
    scale = definition.scaling(definition.inputs)[1]
    best = by_rates(lambda rate: bounds(proof, rate).gain / scale, float(witnessed(witness, "rate")))
    with suppress(Unproved):
        if proof.any_input:
            best &= _in_plant_units(definition, of_core(definition, weights, witness))
    return best


def sector_system(definition: Definition, weights: Weights) -> SectorSystem:
    """The family's equations on normalised signals. Raises Unproved if they are not of that form."""
    if not np.array_equal(definition.taps.lags, definition.delays):
        raise Unproved
    graph = Graph()
    graph.output(
        definition.architecture.step(Scope(graph), definition.ports, graph.input(definition.ports.nu))
    )
    return SectorSystem.of(graph, weights)


def of_core(definition: Definition, weights: Weights, witness: Weights) -> Influence:
    """Of the family's equations alone, on normalised signals, if they are incrementally ISS for any input."""
    architecture, inputs = definition.architecture, input_box(definition)
    if own := family_of(architecture).paths:
        return own(architecture, definition.ports, weights, inputs).influence()
    system = sector_system(definition, weights)
    best, q = _by_inequalities(system, definition.ports.ny, definition.ports.nu, witness), system.neurons
    try:
        H = system.impulses()
    except Unproved:
        return best
    with suppress(Unproved):
        best &= envelope(H[np.s_[:, :-1]], q)
    signed = best.steady_gain
    with suppress(Unproved):
        signed &= steady.anywhere(H.steady_gain, q)
    with suppress(Unproved):
        if q and system.all_tanh:
            signed &= steady.over_cells(H.steady_gain, q, inputs, int(witnessed(witness, "divisions")))
    return replace(best, steady_gain=signed)


def _by_inequalities(system: SectorSystem, ny: int, nu: int, witness: Weights) -> Influence:
    """From the parts `peak.i.j` and `l2.i.j` of the witness, for the paths that have them."""
    peaks, l2_gain = np.full((ny, nu, 3), [np.inf, np.inf, 1.0]), np.full((ny, nu), np.inf)
    for i, j in np.ndindex(ny, nu):
        for kind, figures, check in (("peak", peaks, system.peak_gain), ("l2", l2_gain, system.l2_gain)):
            with suppress(Unproved):
                if f"{kind}.{i}.{j}.P" in witness:
                    figures[i, j] = check(i, j, part_of(witness, f"{kind}.{i}.{j}"))
    stored, direct, rate = peaks.transpose(2, 0, 1)

    def tail(ages: Indices | int) -> Array:
        return up(np.sqrt(stored + np.where(ages > 0, 0.0, direct)) * rate ** np.maximum(ages - 1, 0)) + FLOOR

    return Influence.unsigned(tail, l2_gain)


def _in_plant_units(definition: Definition, core: Influence) -> Influence:
    """Behind the dead times, and through the scalers and the constraints."""
    names, delays = definition.outputs, definition.delays
    (offset, scale), per_input = definition.scaling(names), definition.scaling(definition.inputs)[1]
    ratio = scale[:, None] / per_input
    last_stage = in_plant_units(static(np.eye(len(names))), definition.constraints, names, offset, scale)
    mixing = bounds(last_stage, 1.0).gain
    constrained = {name for c in definition.constraints for name in c.outputs}
    tied = {
        name for c in definition.constraints if not isinstance(c, Bounded | Positive) for name in c.outputs
    }
    mixed = np.array([name in tied for name in names])

    def carried(gain: Array) -> Array:
        result = gain * ratio
        result[mixed] = mixing[mixed] @ gain / per_input
        return up(result)

    # A clipped output may stand still, and one that is mixed with others may take their signs.
    signed = core.steady_gain * Box(ratio, ratio)
    size = carried(np.minimum(core.steady_gain.magnitude, core.l2_gain))
    reach = np.array([[0.0 if name in constrained else np.inf] for name in names])
    low = np.where(mixed[:, None], -size, np.minimum(signed.low, reach))
    high = np.where(mixed[:, None], size, np.maximum(signed.high, -reach))
    signed = Box(low, high) & Box(-size, size)
    return Influence(
        lambda ages: carried(core.tail(np.maximum(ages - delays, 0))), carried(core.l2_gain), signed
    )
