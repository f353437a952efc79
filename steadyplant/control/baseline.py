"""What a controller is compared with in a trial: a PI loop for each set point, tuned on the same model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.control.controller import Controller
from steadyplant.control.design import Design

Law = Callable[[int, Array, Array], Array]
"""From the sample, its measurement and the applied inputs to the next inputs."""


@dataclass(frozen=True)
class Baseline:
    design: Design
    outputs: Indices
    inputs: Indices
    """Of each loop, among the controller's."""
    gain: Array
    integral_time: Array
    """In samples."""

    @classmethod
    def of(cls, controller: Controller, set_points: Mask) -> "Baseline | None":
        """Paired by the relative gains, and tuned by the SIMC rules, more slowly where loops interact."""
        design, behaviour = controller.design, controller.behaviour
        rows, moved = np.flatnonzero(set_points), np.isin(controller.model.definition.inputs, design.inputs)
        gains = behaviour.gain[rows][:, moved]
        relative = gains * np.linalg.pinv(gains).T
        pairs = np.array(linear_sum_assignment(np.abs(np.log(np.maximum(relative, 1e-9)))))
        i, j = pairs[:, relative[*pairs] > 1e-9]
        if not len(i):
            return None
        path = rows[i], np.flatnonzero(moved)[j]
        delay, lag, level = behaviour.delay[path], behaviour.lag[path] + 1, behaviour.level[rows[i]]
        slope = behaviour.steps[-1][path] * behaviour.output_span[path[0]] / behaviour.input_span[path[1]]
        closing = 2 * delay * np.sqrt(np.maximum(relative[i, j], 1 / relative[i, j]))
        integral_time = np.where(level, 4 * closing, np.minimum(lag, 4 * closing))
        return cls(design, rows[i], j, np.where(level, 1, lag) / (slope * closing), integral_time)

    @property
    def pairing(self) -> dict[str, str]:
        loops = zip(self.outputs, self.inputs, strict=True)
        return {self.design.outputs[i]: self.design.inputs[j] for i, j in loops}

    def law(self, set_points: Array) -> Law:
        """In velocity form, so that the limits wind nothing up. `set_points` is (steps, ny)."""
        design, before = self.design, np.zeros(len(self.outputs))
        low, high = np.array(list(design.input_limits.values())).T
        rate = np.array([design.rate_limits.get(name, np.inf) for name in design.inputs])

        def law(k: int, measurement: Array, applied: Array) -> Array:
            error, move = (set_points[k] - measurement)[self.outputs], np.zeros(len(applied))
            move[self.inputs] = self.gain * (error * (1 + 1 / self.integral_time) - before)
            before[:] = error
            return np.clip(applied + np.clip(move, -rate, rate), low, high)

        return law
