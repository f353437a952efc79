"""The model near one operating point: its step responses, a pairing, and settings by the SIMC rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from steadyplant.base.arrays import Array
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.models.loop_checker import controllers, later, places
from steadyplant.models.loops import MOST_LOOPS, Loop, Pair
from steadyplant.stability.closed_loop import ClosedLoop
from steadyplant.stability.impulses import Impulses

_LONGEST = 2**15
_NO_EFFECT = 1e-6
"""A normalised gain."""


@dataclass(frozen=True)
class Local:
    model: ModelCore
    inputs: Array
    steps: Array
    """(rows, ny, nu) responses to small steps, normalised. A level's is that of its change per sample."""

    @classmethod
    def at(cls, model: ModelCore, share: Array | float) -> "Local":
        """At this share of the way across each input's range."""
        rates, definition = model.rates, model.rates.definition
        low, high = np.array([definition.input_range[name] for name in definition.inputs]).T
        inputs, rows = low + share * (high - low), 2 * rates.taps.longest + 64
        start, nudges = rates.rest(inputs), np.diag(1e-4 * definition.scaling(definition.inputs)[1])
        while True:
            still, *moved = (
                rates.run(np.tile(u, (rows, 1)), start).outputs for u in (inputs, *(inputs + nudges))
            )
            steps = (
                np.stack([y - still for y in moved], axis=-1)
                / 1e-4
                / definition.scaling(definition.outputs)[1][:, None]
            )
            late = np.ptp(steps[rows // 2 :], axis=0)
            if rows >= _LONGEST or (late <= 0.01 * np.abs(steps).max(axis=0) + _NO_EFFECT).all():
                return cls(model, inputs, steps)
            rows *= 2

    def pairing(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[Pair]:
        """The pairs among these signals whose relative gains are nearest to 1."""
        definition = self.model.definition
        gains = self.steps[-1][
            np.ix_([*map(definition.outputs.index, outputs)], [*map(definition.inputs.index, inputs)])
        ]
        relative = gains * np.linalg.pinv(gains).T
        usable = (relative > 1e-6) & (np.abs(gains) > _NO_EFFECT)
        cost = np.where(usable, np.abs(np.log(np.where(usable, relative, 1.0))), 1e6)
        pairs = [
            Pair(output=outputs[i], input=inputs[j])
            for i, j in zip(*linear_sum_assignment(cost), strict=True)
            if usable[i, j]
        ]
        if not 0 < len(pairs) <= MOST_LOOPS:
            raise InputError(f"The model's gains give {len(pairs)} pairs. Name 1 to {MOST_LOOPS} in `loops`.")
        return pairs

    def simc(self, pair: Pair, derivative: bool, slower: float) -> Loop:
        """Skogestad's rules, on a lag and a dead time read from the step response at 28 % and 63 %.

        The closed loop is to be no quicker than the dead time, nor than a third of the lag. `slower`
        lengthens its response by that factor.
        """
        definition = self.model.rates.definition
        (i,), (j,) = places(definition, [pair])
        step = self.steps[:, i, j]
        if not abs(step[-1]) > _NO_EFFECT:
            raise InputError(
                f"In the model {pair.input!r} has no lasting effect on {pair.output!r}. Pair them otherwise."
            )
        early, late = (
            np.argmax(step / step[-1] >= share) + definition.feedthrough for share in (0.283, 0.632)
        )
        lag = float(np.clip(1.5 * (late - early), 0.5, max(late - 1.0, 0.5)))
        dead_time = max(float(late - lag), 1.0)
        if i in self.model.definition.levels:
            dead_time += lag
            response = slower * (dead_time + max(dead_time, 5.0))
            gain, integral_time = 1 / response, 4 * response
        else:
            response = slower * (dead_time + max(dead_time, lag / 3))
            gain, integral_time = lag / response, min(lag, 4 * response)
        # The rules are for the series form.
        derivative_time = dead_time / 3 if derivative else 0.0
        factor = 1 + derivative_time / integral_time
        units = definition.scaling([pair.input])[1][0] / definition.scaling([pair.output])[1][0]
        return Loop(
            output=pair.output,
            input=pair.input,
            gain=_rounded(gain * factor * units / step[-1]),
            integral_time=_rounded(integral_time * factor * definition.sample_time),
            derivative_time=_rounded(derivative_time / factor * definition.sample_time),
        )

    def closed(self, loops: Sequence[Loop]) -> ClosedLoop:
        definition = self.model.definition
        outputs, inputs = places(definition, loops)
        pulses = np.diff(self.steps[:, outputs[:, None], inputs], axis=0, prepend=0.0)
        response = Impulses(pulses, np.zeros(pulses.shape[1:]))
        return ClosedLoop(
            later(response, np.full(len(loops), int(definition.feedthrough))), controllers(definition, loops)
        )


def _rounded(setting: float) -> float:
    """To what one would type into a controller, so that the certificate is of those very numbers."""
    return float(f"{setting:.3g}")
