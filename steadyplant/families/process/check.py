"""The checker of a process model."""

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.process.equations import DEGREE, Process
from steadyplant.stability.composition import cascade, static
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof
from steadyplant.stability.quadratic import LinearBlock
from steadyplant.stability.rounding import up


def block(process: Process, ports: Ports, w: Weights) -> LinearBlock:
    kept, pull = np.diag(1 - w["damping"]), np.diag(w["stiffness"])
    one = np.eye(len(kept))
    A = np.block([[one - pull, kept], [-pull, kept]])
    B = np.tile(np.hstack([pull * (1 - w["fraction"]), pull * w["fraction"]]), (2, 1))
    C = process.sums(ports) @ np.hstack([np.diag(w["gain"]), np.diag(w["lead"])])
    return LinearBlock(A, B, C, np.zeros((ports.ny, len(A))), advanced=ports.feedthrough)


def _slopes(w: Weights, places: list[int], size: int) -> Array:
    slopes = np.ones(size)
    if places:
        reach, powers = np.maximum(np.abs(w["low"]), np.abs(w["high"])), np.arange(DEGREE)[:, None]
        slopes[places] = up((np.abs(w["curve"][1:]) * (powers + 1) * reach**powers).sum(axis=0))
    return slopes


def check(process: Process, ports: Ports, weights: Weights, witness: Weights, _: Box) -> Proof:
    sections = process.size("sections")
    curved = [s for s, section in enumerate(sections) if section.curved]
    before = _slopes(part_of(weights, "input"), curved, len(sections))
    after = _slopes(part_of(weights, "output"), process.curved_outputs or [], ports.ny)
    linear = block(process, ports, weights).check(part_of(witness, "lyapunov"))
    return cascade(static(np.diag(np.tile(before, 2))), linear, static(np.diag(after)))
