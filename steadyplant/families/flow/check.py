"""The checker of a flow function. Its witness is the `v` of its cell, whose box is always [-1, 1]."""

from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.flow.equations import CELL, Flow
from steadyplant.families.gru.check import check_layer
from steadyplant.stability.composition import cascade, static
from steadyplant.stability.intervals import Box, tanh
from steadyplant.stability.proof import Proof, Response
from steadyplant.stability.rounding import FLOOR


def cell_inputs(flow: Flow, inputs: Box) -> Box:
    """Of u, its change over a period if it has one, and tau."""
    change = [inputs + Box(-inputs.high, -inputs.low)] if flow.hold == "linear" else []
    return Box.join([inputs, *change, Box(np.zeros(1), np.ones(1))])


def check(flow: Flow, ports: Ports, weights: Weights, witness: Weights, inputs: Box) -> Proof:
    """The cell is checked for every tau in [0, 1]. A part step then obeys the bound of a whole one, and so
    does its blend with h. The encoder's tanh starts h inside the box."""
    h, nu = Box.around_zero(flow.size("units"), 1.0), ports.nu
    v = witness.get("cell.v", np.ones(len(h)))
    v = v if v.shape == (len(h),) and np.isfinite(v).all() else np.ones(len(h))
    cell = check_layer(
        CELL, part_of(weights, "cell"), {"low": h.low, "high": h.high, "v": v}, cell_inputs(flow, inputs)
    )
    # Both runs have the same tau, and a change differs by at most twice what its ends do.
    spread = np.vstack([np.eye(nu), *([2 * np.eye(nu)] if flow.hold == "linear" else []), np.zeros(nu)])
    w = part_of(weights, "decoder")
    gain, box = np.eye(len(h)), h
    for layer in range(1, len(flow.size("hidden")) + 1):
        gain, box = np.abs(w[f"W{layer}"]) @ gain + FLOOR, tanh(w[f"W{layer}"] @ box + w[f"b{layer}"])
    proof = cascade(static(spread), cell, static(np.abs(w["W0"]) @ gain + np.abs(w["S"])))
    through_cell = proof.response

    def response(rate: float) -> Response:
        """The residual e adds its own difference to the outputs, and is gone after one period."""
        assert through_cell is not None
        bound = through_cell(rate)
        return replace(bound, start=bound.start + 1.0, state_start=max(bound.state_start, 1.0))

    # A.5 shows only that the cell is bounded, which every cell is. That is no ground to verify a plant on.
    return replace(
        proof,
        states=Box.join([h, Box.around_zero(ports.ny)]),
        outputs=Box.around_zero(ports.ny),
        response=through_cell and response,
        conditions=tuple(c for c in proof.conditions if c.claim == "delta_iss"),
        iss=False,
    )
