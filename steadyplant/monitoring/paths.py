"""The three ways in which each path of a plant may differ from its model: gain, lag and dead time.

With c the model's response along a path, the plant's is, to first order,

    c + gain c - lag (c - lowpass(c)) - delay span (c[k] - c[k-1])

so each of the three is a relative change. The low pass has the path's own mean response time, and `span` is
about the samples that the path takes to respond. A path that the model lacks has, for c, a plain lag as
strong as its output's strongest path.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.analysis.steady import usual_inputs
from steadyplant.analysis.uncertainty import Uncertainty
from steadyplant.base.arrays import Array, Mask
from steadyplant.engine import Graph, Simulator, Value, concatenate
from steadyplant.families.family import Scope
from steadyplant.models.core import ModelCore

GAIN, LAG, DELAY = range(3)
_LONGEST_RESPONSE = 5000
_NEGLIGIBLE = 0.02
"""Of a response, or of its output's largest."""


@dataclass(frozen=True)
class Paths:
    """At rest under `inputs`. Responses are in the plant's units, and a level's is that of its rate."""

    model: ModelCore
    inputs: Array
    reach: Array
    """(nu,) half of each input's range."""
    responses: Array
    """(rows, ny, nu) to small steps, per unit of the input, until they have settled."""

    @classmethod
    def of(cls, model: ModelCore, inputs: Array | None = None) -> "Paths":
        model.check_settles()
        u = usual_inputs(model) if inputs is None else inputs
        ranges = model.definition.input_range | model.report.data_range
        halves = np.array([np.ptp(ranges[name]) / 2 for name in model.definition.inputs])
        reach = np.where(halves > 0, halves, 1.0)
        point = Undelayed(model.rates).at(u)
        rows = min(point.settling_samples(0.002, reach) + 2, _LONGEST_RESPONSE)
        responses = np.stack([point.step_response(j, h, rows) / h for j, h in enumerate(0.1 * reach)], axis=2)
        # An input with no range is given one at which it outweighs no other.
        peaks = np.abs(responses).max(axis=0)
        equal = (peaks * halves).max(axis=1, keepdims=True) / (peaks + 1e-100)
        equal = equal.min(axis=0, where=(equal > 0) & (peaks > 0), initial=np.inf)
        return cls(model, u, np.where((halves == 0) & np.isfinite(equal), equal, reach), responses)

    @cached_property
    def peaks(self) -> Array:
        """(ny, nu) of each response."""
        return np.abs(self.responses).max(axis=0)

    @cached_property
    def strongest(self) -> Array:
        """(ny, nu): the gain at which each input would be as strong as its output's strongest."""
        return (self.peaks * self.reach).max(axis=1, keepdims=True) / self.reach

    @cached_property
    def present(self) -> Mask:
        return self.peaks > _NEGLIGIBLE * self.strongest

    @cached_property
    def dead_times(self) -> Array:
        """(ny, nu) rows before each response begins."""
        return (np.abs(self.responses) > _NEGLIGIBLE * self.peaks).argmax(axis=0) * self.present

    @cached_property
    def lags(self) -> Array:
        """(ny, nu) each response's mean time after that: for a first-order path, its time constant."""
        left = np.abs(self.responses - self.responses[-1]).sum(axis=0) / np.where(self.present, self.peaks, 1)
        lags = np.maximum(left - self.dead_times, 0.5)
        return np.where(self.present, lags, np.median(lags[self.present]) if self.present.any() else 1.0)

    @property
    def spans(self) -> Array:
        return self.dead_times + self.lags / 2

    @property
    def settling(self) -> float:
        """Samples, of the slowest path."""
        return float(((self.dead_times + 4 * self.lags) * self.present).max())

    def _directions(self, scope: Scope, c: Value, moves: Value) -> Value:
        """(ny, nu, 3) from each path's response c (ny, nu), and the inputs (nu,) that cause it."""
        shares = -np.expm1(-1 / self.lags)

        def lowpass(x: Value) -> Value:
            state = scope.state(shares.size).reshape(*shares.shape)
            scope.update(state, following := state + shares * (x - state))
            return following

        late = scope.past(moves, 1)[1]
        c = self.present * c + lowpass(np.where(self.present, 0.0, self.strongest) * late)
        before = scope.past(c.reshape(-1), 1)[1].reshape(*shares.shape)
        directions = c, lowpass(c) - c, self.spans * (before - c)
        return concatenate([direction[..., None] for direction in directions], axis=2)

    @cached_property
    def basis(self) -> Array:
        """(rows, ny, nu, 3): what each relative change adds to the step responses."""
        (rows, ny, nu), graph = self.responses.shape, Graph()
        graph.output(self._directions(Scope(graph), graph.input(ny * nu).reshape(ny, nu), graph.input(nu)))
        simulator, signals = Simulator.of(graph, {}), self.responses.reshape(rows, -1)
        run = simulator.run(np.hstack([signals, np.ones((rows, nu))]), np.zeros(simulator.nx))
        return run.outputs.reshape(rows, ny, nu, 3)

    @cached_property
    def covariance(self) -> Array | None:
        """(ny, 3 nu, 3 nu) of the relative changes that training left open, if it says."""
        if (uncertainty := Uncertainty.of(self.model, self.inputs)) is None:
            return None
        errors, levels = uncertainty.step_errors(len(self.responses)), self.model.definition.levels
        errors[:, :, levels] = np.diff(errors[:, :, levels], axis=1, prepend=0.0)
        errors = errors[np.isfinite(errors).all(axis=(1, 2, 3))]
        draws = np.einsum("ijpk,dkij->dijp", np.linalg.pinv(self.basis.transpose(1, 2, 0, 3), 1e-3), errors)
        draws = draws.reshape(len(draws), len(self.lags), -1)
        return np.einsum("dip,diq->ipq", draws, draws) / len(draws) if len(draws) else None

    @cached_property
    def simulator(self) -> Simulator:
        """From the inputs to (ny, 1 + 3 nu): the free run's change in this row, and each direction's.

        A path's response is what the free run loses when that one input is held at `inputs`.
        """
        definition, graph = self.model.rates.definition, Graph()
        scope, taps, (offset, scale) = Scope(graph), definition.taps, definition.scaling(definition.inputs)
        u = graph.input(len(offset))
        tapped, held = taps.step(scope, (u - offset) / scale), ((self.inputs - offset) / scale)[taps.sources]
        each = [taps.sources == j for j in range(-1, len(offset))]
        runs = [definition.core_step(scope, ~own * tapped + own * held)[:, None] for own in each]
        offset, scale = definition.scaling(definition.outputs)
        y = concatenate(runs, axis=1) * scale[:, None] + offset[:, None]
        stationary = ~np.isin(np.arange(len(scale)), self.model.definition.levels)[:, None]
        directions = self._directions(scope, y[:, :1] - y[:, 1:], u - self.inputs)
        signals = concatenate([y[:, :1], directions.reshape(len(scale), -1)], axis=1)
        before = scope.past(signals.reshape(-1), 1)[1].reshape(*signals.shape)
        graph.output(signals - stationary * before)
        return Simulator.of(graph, self.model.weights)

    def rest(self, u: Array) -> Array:
        """The simulator's state under the constant input u (nu,)."""
        model, core = self.model.rates, self.model.layout.core
        held = [model.rest(np.where(own, self.inputs, u))[core] for own in np.eye(len(u), dtype=bool)]
        state = np.concatenate([model.rest(u), *held])
        state = np.pad(state, (0, self.simulator.nx - len(state)))
        # Only the filters have yet to settle.
        return self.simulator.run(np.tile(u, (int(10 * self.lags.max()) + 3, 1)), state).state
