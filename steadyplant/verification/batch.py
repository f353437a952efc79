"""Many runs of one model at once, in float32, with the scenario as the last axis of every array.

That is how the engine keeps its lanes, so nothing is transposed on the way in or out.
"""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.engine import LANES, Run, Simulator
from steadyplant.engine.lanes import aligned


class Batches:
    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator

    def run(self, inputs: Array, states: Array) -> Run:
        """Outputs (steps, ny, n) and final states, from inputs (steps, nu, n) and states (nx, n)."""
        simulator = self.simulator
        steps, _, count = inputs.shape
        ends = np.cumsum([0, steps * simulator.nu, simulator.nx, steps * simulator.ny])
        room = aligned(ends[-1])
        u, x, y = (room[ends[i] : ends[i + 1]] for i in range(3))
        u_lanes, y_lanes = u.reshape(steps, -1, LANES), y.reshape(steps, -1, LANES)
        if count == LANES:
            u_lanes[:], x[:] = inputs, states
            simulator.run_lanes(steps, u, x, y)
            return Run(y_lanes, x)
        run = Run(np.empty((steps, simulator.ny, count), np.float32), np.empty(states.shape, np.float32))
        for first in range(0, count, LANES):
            block, used = slice(first, first + LANES), slice(0, min(LANES, count - first))
            u_lanes[..., used], x[:, used] = inputs[..., block], states[:, block]
            simulator.run_lanes(steps, u, x, y)
            run.outputs[..., block], run.state[:, block] = y_lanes[..., used], x[:, used]
        return run

    def pull_back(self, inputs: Array, states: Array, d_outputs: Array) -> tuple[Array, Array]:
        """The gradient of sum(d_outputs * outputs) with respect to the inputs and the states."""
        gradient = self.simulator.gradient(inputs.transpose(2, 0, 1), states.T, d_outputs.transpose(2, 0, 1))
        return gradient.inputs.transpose(1, 2, 0), gradient.state.T
