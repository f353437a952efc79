"""The most informative test of a given length that keeps to the limits.

Each input is a staircase, whose steps are the unknowns. Its limits are their bounds, and its hold and rate
are kept by construction. The outputs' limits are a penalty that grows over a few rounds, each linearised
about the model's own run. What is left of an excess is removed by shrinking the whole test.

An output y = sum of its paths' c counts as y +- sum of margin |c|. Large moves whose effects cancel in the
model may not cancel in the plant.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.errors import InputError, LimitError
from steadyplant.monitoring.paths import Paths
from steadyplant.planning.information import Information, Knowledge
from steadyplant.planning.noise import Spectrum
from steadyplant.planning.spec import Limits

_MOST_STEPS = 1000
"""Of one input."""
_PENALTIES = 10.0, 300.0, 10_000.0
_ITERATIONS = 60
_WORK = 3e9
"""Multiplications in each round, which is about a second."""
_FEWEST_ITERATIONS = 8


@dataclass(frozen=True)
class Design:
    knowledge: Knowledge
    noise: Spectrum
    limits: Limits
    margins: Array
    """(ny, nu) the share by which each gain may be wrong."""
    samples: int
    under_control: bool

    @property
    def _paths(self) -> Paths:
        return self.knowledge.paths

    @cached_property
    def _half(self) -> Array:
        width = self.limits.moves.high - self.limits.moves.low
        return np.where(width > 0, width / 2, 1.0)

    @cached_property
    def _step_rows(self) -> int:
        """A third of the quickest output's response time: shorter steps would add little."""
        times = np.where(self._paths.present, self._paths.lags + self._paths.dead_times / 2, np.inf)
        return int(
            max(min(np.median(times[np.isfinite(times)]) / 3, times.min()), self.samples / _MOST_STEPS, 1)
        )

    @cached_property
    def _staircase(self) -> tuple[Any, Array]:
        """The sparse map from the steps to the moves (nu samples,), and the input of each step."""
        from scipy import sparse

        width, maps = self.limits.moves.high - self.limits.moves.low, []
        for name, hold, ramp, moving in zip(
            self._paths.model.definition.inputs,
            self.limits.hold,
            np.maximum(np.ceil(width / self.limits.rate), 1),
            width > 0,
            strict=True,
        ):
            # In holds. A mean over `ramp` of them changes by at most width / ramp, however the steps jump.
            length = max(round(self._step_rows / hold), int(ramp / 4), 1)
            count = int(self.samples // hold - ramp - 1) // length - 1
            if moving and count < 2:
                raise InputError(
                    f"With its hold and rate, {name!r} cannot go up and down in {self.samples:,} samples. "
                    "Allow more `samples`, a higher `rate`, or narrower `input_limits`."
                )
            now = np.arange(self.samples)[:, None] // hold + 1
            steps = (now - 1) // length - 1 - np.arange(int(ramp) // length + 2 if moving else 0)
            shares = np.minimum(now, (steps + 2) * length) - np.maximum(now - ramp, (steps + 1) * length)
            kept = (shares > 0) & (steps >= 0) & (steps < count)
            entries = shares[kept] / ramp, (np.nonzero(kept)[0], steps[kept])
            maps.append(sparse.coo_array(entries, (self.samples, count if moving else 0)))
        return sparse.block_diag(maps, "csr"), np.repeat(np.arange(len(maps)), [m.shape[1] for m in maps])

    @cached_property
    def _information(self) -> Information:
        band = self.samples // self._step_rows
        return Information(self.knowledge, self.noise, self._half, self.samples, band)

    @cached_property
    def _rows(self) -> int:
        """The test, and the time that the plant takes to settle after it."""
        return self.samples + len(self._paths.responses)

    @cached_property
    def _transform_rows(self) -> int:
        from scipy.fft import next_fast_len

        return next_fast_len(self._rows + self.samples, real=True)

    def _transform(self, signals: Array) -> Array:
        return np.fft.rfft(signals, self._transform_rows, axis=0)

    def _filtered(self, response: Array, signals: Array, back: bool = False) -> Array:
        """Each signal through its own frequency response, or `back` through that filter's adjoint."""
        product = (response.conj() if back else response) * self._transform(signals)
        return np.fft.irfft(product, self._transform_rows, axis=0)[: self.samples if back else self._rows]

    @cached_property
    def _sensitivity(self) -> Array:
        """What a controller is taken to leave of a step: after a dead time, less at the plant's own pace."""
        paths, k = self._paths, np.arange(self._rows)[:, None]
        main = (paths.peaks / np.maximum(paths.strongest, 1e-300)).argmax(axis=0), np.arange(len(self._half))
        left = np.exp(-np.maximum(k - paths.dead_times[main], 0) / paths.lags[main])
        return self._transform(np.diff(left, axis=0, prepend=0.0))

    def _applied(self, moves: Array) -> Array:
        """(rows, nu) the change of the plant's inputs."""
        if self.under_control:
            return self._filtered(self._sensitivity, moves)
        return np.pad(moves, ((0, self._rows - len(moves)), (0, 0)))

    def _effects(self, applied: Array) -> Array:
        """(rows, ny, nu) along each path of the linearised model."""
        return self._filtered(self._plant, applied[: self.samples, None])

    @cached_property
    def _plant(self) -> Array:
        impulses = np.diff(self._paths.responses, axis=0, prepend=0.0)
        impulses, levels = (
            np.pad(impulses, ((0, self.samples), (0, 0), (0, 0))),
            self._paths.model.definition.levels,
        )
        impulses[:, levels] = impulses[:, levels].cumsum(axis=0)
        return self._transform(impulses)

    def outputs(self, moves: Array) -> Array:
        """(rows, ny) the model's change from the operating point, at which levels are taken to be steady."""
        model, u = self._paths.model, self.limits.inputs
        applied, start = self._applied(moves), model.rest(u)
        return model.run(u + applied, start).outputs - model.run(u + 0 * applied, start).outputs

    def _levels(self, applied: Array) -> Array:
        return (applied[: self.samples] - (self.limits.moves.low + self.limits.moves.high) / 2) / self._half

    def information(self, moves: Array) -> Array:
        return self._information.of(self._levels(self._applied(moves)))

    def _excess(self, outputs: Array, effects: Array) -> tuple[Array, Array]:
        """Above and below the room, as shares of it."""
        room, doubt = self.limits.room, (self.margins * np.abs(effects)).sum(axis=2)
        return np.maximum((outputs + doubt) / room.high - 1, 0), np.maximum(
            (outputs - doubt) / room.low - 1, 0
        )

    def _moves(self, steps: Array) -> Array:
        staircase, owners = self._staircase
        return (staircase @ (steps * self._half[owners])).reshape(-1, self.samples).T

    def _cost(self, steps: Array, penalty: float, correction: Array) -> tuple[float, Array]:
        (staircase, owners), room = self._staircase, self.limits.room
        applied = self._applied(self._moves(steps))
        cost, slope = self._information.cost(self._levels(applied))
        slope /= self._half
        if penalty:
            effects = self._effects(applied)
            above, below = self._excess(effects.sum(axis=2) + correction, effects)
            cost += penalty * (above**2 + below**2).sum() / self.samples
            up, down = (above / room.high)[..., None], (below / room.low)[..., None]
            d_effects = (
                2 * penalty * (up + down + (up - down) * self.margins * np.sign(effects)) / self.samples
            )
            slope += self._filtered(self._plant, d_effects, back=True).sum(axis=1)
        if self.under_control:
            slope = self._filtered(self._sensitivity, slope, back=True)
        # Scaled so that each step's slope is of the order of one, as the optimiser's first guess assumes.
        return len(steps) * cost, len(steps) * (staircase.T @ slope.T.ravel()) * self._half[owners]

    @property
    def _iterations(self) -> int:
        ny, nu = self._paths.lags.shape
        work = ny * nu * (300 * nu * self.samples / self._step_rows + 400 * self._rows)
        return min(int(_WORK / work), _ITERATIONS)

    @property
    def affordable(self) -> bool:
        return self._iterations >= _FEWEST_ITERATIONS

    def best(self, seed: int) -> Array:
        """The moves (samples, nu) from the operating point."""
        from scipy.optimize import Bounds, minimize

        (ny, nu), owners, room = self._paths.lags.shape, self._staircase[1], self.limits.room
        if not self.affordable:
            raise LimitError(
                f"A test of {nu} inputs and {ny} outputs over {self.samples:,} samples is too large to plan. "
                "Give fewer `samples`, or plan the plant in parts."
            )
        low, high = ((end / self._half)[owners] for end in (self.limits.moves.low, self.limits.moves.high))
        steps = np.random.default_rng(seed).uniform(low, high)
        steps *= self._shrinkage(self._moves(steps))
        for penalty in _PENALTIES if np.isfinite([room.low, room.high]).any() else (0.0,):
            moves = self._moves(steps)
            correction = self.outputs(moves) - self._effects(self._applied(moves)).sum(axis=2)
            settings = {"jac": True, "bounds": Bounds(low, high), "options": {"maxfun": self._iterations}}
            steps = minimize(self._cost, steps, (penalty, correction), "L-BFGS-B", **settings).x
        return self._shrinkage(moves := self._moves(steps)) * moves

    def _shrinkage(self, moves: Array) -> float:
        """A factor, near the largest up to 1, at which the model's outputs keep to their room."""
        factor, effects = 1.0, self._effects(self._applied(moves))
        while (excess := np.max(self._excess(self.outputs(factor * moves), factor * effects))) != 0:
            factor *= 0.998 / (1 + excess) if np.isfinite(excess) else 0.5
            if factor < 1e-9:
                raise InputError("No test keeps the model's outputs in their limits. Check their units.")
        return factor
