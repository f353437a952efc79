"""What a controller is compared with in a trial: a PI loop for each set point, tuned on the same model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadyplant import pid
from steadyplant.base.arrays import Array, Mask
from steadyplant.control.controller import Controller
from steadyplant.control.design import Design
from steadyplant.errors import InputError

Law = Callable[[int, Array, Array], Array]
"""From the sample, its measurement and the applied inputs to the next inputs."""


@dataclass(frozen=True)
class Baseline:
    design: Design
    loops: list[pid.Loop]

    @classmethod
    def of(cls, controller: Controller, set_points: Mask) -> "Baseline | None":
        """None if there are no set points, or no settings that damp the loops."""
        design = controller.design
        if not (outputs := np.compress(set_points, design.outputs).tolist()):
            return None
        try:
            return cls(design, pid.propose(controller.model, design.inputs, outputs))
        except InputError:
            return None

    @property
    def pairing(self) -> dict[str, str]:
        return {loop.output: loop.input for loop in self.loops}

    def law(self, set_points: Array) -> Law:
        """In velocity form, so that the limits wind nothing up. `set_points` is (steps, ny)."""
        design, before = self.design, np.zeros(len(self.loops))
        outputs = [design.outputs.index(loop.output) for loop in self.loops]
        inputs = [design.inputs.index(loop.input) for loop in self.loops]
        gain, integral_time = np.array([(loop.gain, loop.integral_time) for loop in self.loops]).T
        low, high = np.array(list(design.input_limits.values())).T
        rate = np.array([design.rate_limits.get(name, np.inf) for name in design.inputs])

        def law(k: int, measurement: Array, applied: Array) -> Array:
            error, move = (set_points[k] - measurement)[outputs], np.zeros(len(applied))
            move[inputs] = gain * (error * (1 + design.sample_time / integral_time) - before)
            before[:] = error
            return np.clip(applied + np.clip(move, -rate, rate), low, high)

        return law
