"""From random numbers to a model's outputs, and back from outputs to the gradient.

A scenario is a few arrays of levels from -1 to 1, its parts: the inputs, the start, and any perturbation.
Arrays have the scenario as their last axis.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.base.signals import to_columns
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box
from steadyplant.verification import kernels, sources
from steadyplant.verification.batch import Batches
from steadyplant.verification.resting import Resting
from steadyplant.verification.results import Case, Replay
from steadyplant.verification.setting import as_box, initial_states, inputs_used
from steadyplant.verification.spec import Multisine, Ramps, ReachableSetSpec, RestUnder, ScenarioSpec, Steps

Scenarios = list[Array]
"""For each part, levels of shape (steps, width, scenarios)."""


@dataclass(frozen=True)
class Part:
    source: sources.Source
    steps: int
    box: Box
    """What the levels -1 and 1 stand for."""

    @property
    def half(self) -> Array:
        return (self.box.high - self.box.low)[:, None] / 2

    def values(self, levels: Array, exact: bool) -> Array:
        low, high = self.box.low[:, None], self.box.high[:, None]
        if exact:
            return np.clip((low + high) / 2 + self.half * levels, low, high)
        # Spread over the scenarios first, so that NumPy works through whole rows at a time.
        middle, half = np.array([(low + high) / 2, self.half], np.float32).repeat(levels.shape[-1], axis=2)
        values = levels * half
        values += middle
        return values


class Runs(NamedTuple):
    state: Array
    """(nx, n) at the start."""
    inputs: list[Array]
    """(steps, nu, n), and then the same perturbed, if there is a perturbation."""
    outputs: list[Array]

    @property
    def watched(self) -> Array:
        """(steps, ny, n): the outputs, or what the perturbation adds to them."""
        return self.outputs[0] if len(self.outputs) == 1 else self.outputs[1] - self.outputs[0]


class Experiment:
    """A completed spec's random scenarios. Perturbed inputs are kept in the box `allowed`."""

    def __init__(
        self,
        model: ModelCore,
        spec: ScenarioSpec,
        perturbation: Part | None = None,
        allowed: Box | None = None,
    ) -> None:
        self.model, self.horizon, self._seed = model, spec.horizon, spec.seed
        self._batches = Batches(model.simulator)
        names, start = model.definition.inputs, spec.initial_state
        box = initial_states(model, start)
        levels = spec.initial if isinstance(spec, ReachableSetSpec) else {}
        self._resting = Resting(model, inputs_used(model, spec), levels) if box is None else None
        if box is None:
            box = as_box(start.rest_under, names) if isinstance(start, RestUnder) else Box.around_zero(0)
        inputs = as_box(spec.signal.range, names)
        self.parts = [
            Part(_source(spec, names, inputs), spec.horizon, inputs),
            Part(sources.Uniform(), 1, box),
        ]
        self.parts += [perturbation] if perturbation else []
        self._allowed = Box.around_zero(len(names)) if allowed is None else allowed

    @property
    def values_per_scenario(self) -> int:
        simulator = self.model.simulator
        return self.horizon * (simulator.nu + simulator.ny) + simulator.nx

    def draw(self, numbers: Indices) -> Scenarios:
        return [
            part.source.draw(kernels.keys(self._seed, stream, len(part.box), numbers), part.steps)
            for stream, part in enumerate(self.parts)
        ]

    def run(self, scenarios: Scenarios, exact: bool) -> Runs:
        """If `exact`, one at a time in float64, just as `ModelCore.simulate` would."""
        u, start, *perturbation = (p.values(x, exact) for p, x in zip(self.parts, scenarios, strict=True))
        low, high = (end[:, None].astype(u.dtype) for end in (self._allowed.low, self._allowed.high))
        inputs = [u, *(np.clip(u + du, low, high) for du in perturbation)]
        state = start[0]
        if self._resting:
            under = state if len(state) else u[0]
            state = self._resting.states(under, exact)
        return Runs(state, inputs, [self._outputs(v, state, exact) for v in inputs])

    def _outputs(self, inputs: Array, state: Array, exact: bool) -> Array:
        if not exact:
            return self._batches.run(inputs, state).outputs
        runs = [self.model.run(inputs[..., i], state[:, i]) for i in range(inputs.shape[2])]
        return np.stack([run.outputs for run in runs], axis=2)

    def gradient(self, runs: Runs, d_watched: Array) -> Scenarios:
        """Of sum(d_watched * runs.watched) by the levels. Its path through rest is approximate."""
        du, d_start = self._batches.pull_back(runs.inputs[0], runs.state, d_watched)
        d_perturbation = []
        for perturbed in runs.inputs[1:]:
            dv, dx = self._batches.pull_back(perturbed, runs.state, d_watched)
            low, high = (
                end[:, None].astype(perturbed.dtype) for end in (self._allowed.low, self._allowed.high)
            )
            du, d_start = dv * ((low < perturbed) & (perturbed < high)) - du, dx - d_start
            d_perturbation.append(dv)
        if self._resting:
            d_start = self._resting.slope.T @ d_start
            if not len(self.parts[1].box):
                du[0] += d_start
                d_start = d_start[:0]
        slopes = [du, d_start[None], *d_perturbation]
        return [
            (slope * part.half).astype(np.float32) for slope, part in zip(slopes, self.parts, strict=True)
        ]

    def case(self, scenario: Scenarios, side: int) -> Case:
        """Of one scenario, where it goes furthest on one side, as `extremes` numbers them."""
        definition, runs = self.model.definition, self.run(scenario, exact=True)
        falls, output = divmod(side, len(definition.outputs))
        watched = runs.watched[:, output, 0]
        step = int(watched.argmin() if falls else watched.argmax())
        nominal, *perturbed = (
            Replay(inputs=to_columns(u[..., 0], definition.inputs), state=runs.state[:, 0].tolist())
            for u in runs.inputs
        )
        return Case(
            output=definition.outputs[output],
            step=step,
            value=watched[step],
            simulate=nominal,
            perturbed=perturbed[0] if perturbed else None,
        )


def pick(scenarios: Scenarios, which: Indices | list[int]) -> Scenarios:
    return [np.take(levels, which, axis=2) for levels in scenarios]


def extremes(signals: Array) -> Array:
    """(2 width, n): each signal's greatest value over time, and then minus its least. Rows are `sides`."""
    return kernels.peaks(np.ascontiguousarray(signals).reshape(len(signals), -1)).reshape(
        -1, signals.shape[2]
    )


def box_of(sides: Array) -> Box:
    high, minus_low = np.split(sides.astype(float), 2)
    return Box(0.0 - minus_low, high)


def sides_of(box: Box) -> Array:
    return np.concatenate([box.high, -box.low])


def _source(spec: ScenarioSpec, names: list[str], inputs: Box) -> sources.Source:
    match spec.signal:
        case Steps(hold=hold):
            return sources.Held(hold)
        case Ramps(hold=hold, rate=rate):
            half = np.maximum((inputs.high - inputs.low) / 2, 1e-300)
            return sources.RateLimited(hold, np.array([rate.get(name, 0.0) for name in names]) / half)
        case Multisine(period=period, tones=tones):
            return sources.Sines(np.geomspace(*period, tones), spec.horizon)
    return sources.Uniform()
