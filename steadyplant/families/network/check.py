"""The checker of a network. Certified subsystems do not make a certified loop, so one of these must hold:

small gain:  each subsystem is certified for all that its links can carry, and the loops' gain is below 1
LMI:         the whole network, read as one Lur'e system, meets its matrix inequality
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.network.equations import Network
from steadyplant.families.network.wiring import Unit, Wiring
from steadyplant.stability.composition import cascade, delays, static
from steadyplant.stability.interconnection import appending, feedback
from steadyplant.stability.intervals import Box
from steadyplant.stability.lure import is_lure, lure_block
from steadyplant.stability.proof import Proof, witnessed
from steadyplant.stability.rounding import Unproved, up


def check(network: Network, ports: Ports, weights: Weights, witness: Weights, inputs: Box) -> Proof:
    proof = by_small_gain(network.wiring(ports), weights, witness, inputs)
    if (found := part_of(witness, "lmi")) and is_lure(graph := network.core(ports)):
        whole = lure_block(graph, weights, exact=True).check(found).named("the whole network")
        conditions = proof.conditions + whole.conditions
        proof = replace(whole, states=Box.around_zero(len(graph.states))) if whole.response else proof
        proof = replace(proof, conditions=conditions)
    lags = np.full(ports.nu, int(not ports.feedthrough))
    stored = Box.around_zero(ports.nu) if proof.any_input else inputs
    # ISS of the parts shows nothing of a loop, so a network's rests on its incremental ISS.
    return replace(cascade(delays(np.arange(ports.nu), lags, stored), proof), iss=False)


def by_small_gain(wiring: Wiring, weights: Weights, witness: Weights, inputs: Box) -> Proof:
    """The witness is each subsystem's own, and for the late links `loop.v` and perhaps `loop.radius`."""
    try:
        radius = np.abs(witnessed(witness, "loop.radius", len(wiring.late)))
    except Unproved:
        radius = np.full(len(wiring.late), np.inf)
    stored = Box(-radius, radius)
    proof = opened(wiring, weights, inputs, stored, lambda unit, _: part_of(witness, unit.part))[0]
    if len(wiring.late):
        proof = feedback(proof, wiring.late, stored, part_of(witness, "loop"))
    return cascade(proof, static(np.eye(len(proof.outputs))[wiring.outputs], proof.outputs[wiring.outputs]))


def opened(
    wiring: Wiring, weights: Weights, inputs: Box, late: Box, witness_of: Callable[[Unit, Box], Weights]
) -> tuple[Proof, list[Proof]]:
    """From the plant's inputs and the late links to all the signals; and each subsystem's own proof."""
    strength = up(np.abs(1 - weights.get("attenuation", np.empty(0))))
    reach = np.where(strength > 0, up(strength * late.magnitude), 0.0)
    proof = static(np.diag(np.r_[np.ones(len(inputs)), strength]), Box.join([inputs, Box(-reach, reach)]))
    parts = []
    for unit in wiring.units:
        subsystem, read = unit.subsystem, proof.outputs[unit.reads]
        # Clipping has no slope above 1, so it changes the range and not the gains.
        read = Box(
            np.clip(read.low, -unit.limits, unit.limits), np.clip(read.high, -unit.limits, unit.limits)
        )
        own = part_of(weights, unit.part)
        part = subsystem.family.check(subsystem.block, unit.ports, own, witness_of(unit, read), read)
        parts.append(part)
        proof = cascade(proof, appending(part.named(unit.label), unit.reads, proof.outputs))
    return proof, parts
