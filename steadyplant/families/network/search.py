"""The search for a network's witness."""

from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, as_part, part_of
from steadyplant.families.network.check import by_small_gain, opened
from steadyplant.families.network.equations import Network
from steadyplant.families.network.wiring import Unit, Wiring
from steadyplant.stability.interconnection import loop_gain
from steadyplant.stability.intervals import Box
from steadyplant.stability.lure import is_lure, lure_block
from steadyplant.stability.proof import Proof
from steadyplant.stability.rounding import Unproved
from steadyplant.stability.search import lmi, positive_vector

_WIDENINGS = 12


@dataclass(frozen=True)
class Attempt:
    """The subsystems' witnesses and proofs, with the loops open."""

    witness: Weights
    whole: Proof
    parts: list[Proof]


def witness(network: Network, ports: Ports, weights: Weights, inputs: Box) -> Weights:
    wiring = network.wiring(ports)
    attempt = certify_parts(wiring, weights, inputs)
    found = attempt.witness
    if len(wiring.late):
        try:
            found["loop.v"] = positive_vector(loop_gain(attempt.whole, wiring.late))
        except Unproved:
            found["loop.v"] = np.ones(len(wiring.late))
    if by_small_gain(wiring, weights, found, inputs).response is None and is_lure(
        graph := network.core(ports)
    ):
        found |= as_part(lmi(lure_block(graph, weights, exact=False)), "lmi")
    return found


def certify_parts(wiring: Wiring, weights: Weights, inputs: Box) -> Attempt:
    """For any values of the late links if that will do, and else for a box that they cannot leave."""

    def attempt(radius: np.ndarray) -> Attempt:
        found: Weights = {}

        def witness_of(unit: Unit, read: Box) -> Weights:
            subsystem = unit.subsystem
            own = subsystem.family.witness(subsystem.block, unit.ports, part_of(weights, unit.part), read)
            found.update(as_part(own, unit.part))
            return own

        return Attempt(found, *opened(wiring, weights, inputs, Box(-radius, radius), witness_of))

    anywhere = attempt(np.full(len(wiring.late), np.inf))
    unclipped = (
        unit.subsystem.link_limit is None and unit.links.any() and not part.any_input
        for unit, part in zip(wiring.units, anywhere.parts, strict=True)
    )
    radius = np.ones(len(wiring.late))
    for _ in range(_WIDENINGS if len(radius) and any(unclipped) else 0):
        boxed = attempt(radius)
        reach = boxed.whole.outputs[wiring.late].magnitude
        if (reach <= radius).all():
            boxed.witness["loop.radius"] = radius
            return boxed
        if not np.isfinite(radius := np.where(reach > radius, 1.5 * reach, radius)).all():
            break
    return anywhere
