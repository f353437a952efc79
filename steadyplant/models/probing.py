"""A search for runs that come near a certificate's figures. What it reaches is a lower bound on the truth."""

from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.engine import LANES, Simulator
from steadyplant.models.certificate import input_box
from steadyplant.models.definition import Definition
from steadyplant.stability.intervals import Box

_LONGEST = 2**14
_NUDGE = 0.01
"""Of a normalised input, for a difference of two gradients."""


@dataclass(frozen=True)
class Reached:
    """In the plant's units, by output and input."""

    gain: Array
    l2_gain: Array
    steady_gain: Box
    settling_samples: int


class Probe:
    """Runs from rest at operating points across the input range, each of which watches one output.

    `seconds` is about the work that it may do. That is counted, not timed, so results repeat.
    """

    def __init__(self, definition: Definition, weights: Weights, seconds: float, seed: int = 0) -> None:
        self._delays = definition.delays
        definition = definition.model_copy(update={"delay": {}})
        self._simulator = sim = Simulator.of(definition.normalised_graph(), weights)
        self._inputs, self._rng = input_box(definition), np.random.default_rng(seed)
        self._output_scale = definition.scaling(definition.outputs)[1]
        self._ratio = self._output_scale[:, None] / definition.scaling(definition.inputs)[1]
        runs = LANES * -(-max(sim.ny, 32 if seconds < 5 else 96) // LANES)
        self._watched = np.arange(runs) % sim.ny
        self._own = np.eye(sim.nu)[np.arange(runs) // sim.ny % sim.nu, None]
        """(runs, 1, nu): the input whose gain each run tries to raise."""
        self._levels = self._anywhere(runs)
        per_block = 0.7e-9 * sim.program.gradient_size + 6e-9 * sim.program.tables.size + 1e-6 * sim.nu
        per_row = runs / LANES * per_block

        self._rests = np.zeros((runs, sim.nx))
        self._steps, length, spread = 0, 2 * definition.taps.longest + 32, np.zeros(sim.ny)
        while True:
            outputs, self._rests = sim.run_batch(self._held(length), self._rests)
            self._steps = length = self._steps + length
            spread = np.maximum(spread, np.ptp(outputs, axis=0).max(axis=0))
            moving = np.ptp(outputs[:, outputs.shape[1] // 2 :], axis=1) > 1e-4 * spread + 1e-6
            if not moving.any() or length >= _LONGEST or 8 * length * per_row > max(seconds, 1.0):
                break
        self._rounds = int(min(seconds / (2 * self._steps * per_row + 2e-3), 80))
        self.spans = self._output_scale * np.where(spread > 1e-6, spread, 1.0)
        """How far apart those operating points take each output."""

    @staticmethod
    def affordable(definition: Definition) -> bool:
        """It shifts its inputs for `delay`, but a family's own delay lines are simulated step by step."""
        taps = definition.model_copy(update={"delay": {}}).taps
        return taps.size * taps.longest < 5e6

    def _anywhere(self, *shape: int) -> Array:
        """Inputs in range, with a fair share at its ends."""
        low, high = self._inputs.low, self._inputs.high
        return low + np.clip(self._rng.uniform(-0.15, 1.15, (*shape, len(low))), 0, 1) * (high - low)

    def _held(self, steps: int) -> Array:
        return np.repeat(self._levels[:, None], steps, axis=1)

    def _slopes(self, u: Array) -> Array:
        """(runs, steps, nu): of each run's watched output at the last step, by its inputs."""
        dy = np.zeros((*u.shape[:2], self._simulator.ny), np.float32)
        dy[np.arange(len(u)), -1, self._watched] = 1
        return np.nan_to_num(self._simulator.gradient(u, self._rests, dy).inputs.astype(float))

    def _largest(self, figures: Array) -> Array:
        """From (runs, nu) to (ny, nu), in the plant's units."""
        largest = np.full(self._ratio.shape, -np.inf)
        np.maximum.at(largest, self._watched, figures)
        return largest * self._ratio

    def reached(self, bands: Array, enough: Array) -> Reached:
        """`bands` are what the outputs must settle within. The ascent ends once the gains are `enough`."""
        slopes = self._slopes(self._held(self._steps))
        figures, settling = self._at_rest(slopes), self._settling(slopes, bands / self._output_scale)
        # With curves the steepest part may be narrow, so each run moves on to wherever its path is steeper.
        moves = self._rounds // 2 if (figures[0] < enough).any() or self._curved(slopes) else 0
        for reach in np.geomspace(1.0, 0.02, min(moves, 12)):
            before = self._levels, self._rests, slopes
            self._levels = self._levels + reach * (self._anywhere(len(slopes)) - self._levels)
            self._rests = self._simulator.run_batch(self._held(self._steps), self._rests).state
            slopes = self._slopes(self._held(self._steps))
            figures = np.maximum(figures, self._at_rest(slopes))
            worse = ((np.abs(slopes) - np.abs(before[2])) * self._own).sum(axis=(1, 2)) < 0
            for now, earlier in zip((self._levels, self._rests, slopes), before, strict=True):
                now[worse] = earlier[worse]
        if moves:
            settling = max(settling, self._settling(slopes, bands / self._output_scale))
        gain, l2_gain, least, most = figures
        return Reached(self._ascend(gain, enough), l2_gain, Box(-least, most), settling)

    def _at_rest(self, slopes: Array) -> Array:
        """The largest peak gain, l2 gain, negated steady gain and steady gain of these linearisations."""
        steady, peaks = slopes.sum(axis=1), np.abs(np.fft.rfft(slopes, 2 * self._steps, axis=1)).max(axis=1)
        return np.array(
            [self._largest(each) for each in (np.abs(slopes).sum(axis=1), peaks, -steady, steady)]
        )

    def _curved(self, slopes: Array) -> bool:
        return not np.allclose(slopes, slopes[self._watched], rtol=1e-3, atol=1e-6)

    def _settling(self, slopes: Array, bands: Array) -> int:
        """Two runs are pushed apart in the way that the linearised model remembers longest, then let go."""
        low, high, steps = self._inputs.low, self._inputs.high, self._steps + int(self._delays.max())
        inputs, runs = np.arange(len(low)), np.arange(len(slopes))[:, None, None]
        # Row k of these is the effect of an input that was applied steps - 1 - k samples ago.
        slopes = np.pad(
            slopes.astype(np.float32), ((0, 0), (steps - self._steps, steps - self._steps), (0, 0))
        )
        slopes = slopes[:, np.arange(steps)[:, None] + self._delays, inputs]
        ages = (np.cumsum(np.abs(slopes) @ (high - low), axis=1) > bands[self._watched, None]).sum(axis=1)
        applied = np.arange(2 * steps)[:, None] - self._delays
        upward = slopes[runs, np.clip(applied - ages[:, None, None], 0, steps - 1), inputs] > 0
        first, second = (
            self._simulator.run_batch(
                np.where(applied < steps, np.where(upward, *ends), self._held(1)), self._rests
            ).outputs[:, steps:]
            for ends in ((high, low), (low, high))
        )
        return int(np.flatnonzero((np.abs(first - second) > bands).any(axis=(0, 2))).max(initial=-1)) + 1

    def _ascend(self, gain: Array, enough: Array) -> Array:
        """Each run climbs sum_k |dy / du_j[k]| for one input j, by projected steps with momentum."""
        low, high, u = self._inputs.low, self._inputs.high, self._held(self._steps)
        for run in range(3 * len(u) // 4, len(u)):
            hold = self._rng.integers(2, self._steps // 6)
            u[run] = self._anywhere(self._steps)[np.arange(self._steps) // hold]
        mean = square = np.zeros(u.shape)
        for done in np.arange(self._rounds) / max(self._rounds, 1):
            if (gain >= enough).all():
                break
            slopes = self._slopes(u)
            gain = np.maximum(gain, self._largest(np.abs(slopes).sum(axis=1)))
            uphill = self._slopes(u + _NUDGE * np.sign(slopes) * self._own) - slopes
            mean, square = 0.7 * mean + 0.3 * uphill, 0.9 * square + 0.1 * uphill**2
            size = np.sqrt(square)
            step = mean / (size + 1e-3 * size.max(axis=(1, 2), keepdims=True) + 1e-30)
            u = np.clip(u + 0.1 * (1 - done) * (high - low) * step, low, high)
        return gain
