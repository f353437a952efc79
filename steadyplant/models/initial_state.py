"""Where a simulation starts: at rest, or in the state that best explains the rows just before it."""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.engine import Run, Simulator
from steadyplant.models.definition import Layout
from steadyplant.models.jacobian import linearised, resolvent
from steadyplant.stability.intervals import Box

FITTED_ROWS = 200
"""Of a longer history, the rows before these are only run through."""
_DIRECTIONS = 48
_MOST_STATES = 1000


@dataclass(frozen=True)
class StatePrior:
    """What training saw: states of mean + spread @ z with z ~ N(0, I), and output errors of `noise`.

    Only the core's states are fitted, so it need cover no others. A level's noise is that of its rate.
    """

    mean: Array
    spread: Array
    noise: Array

    @classmethod
    def from_samples(cls, states: Array, noise: Array) -> "StatePrior":
        mean = states.mean(axis=0)
        _, sizes, directions = np.linalg.svd((states - mean) / np.sqrt(len(states)), full_matrices=False)
        return cls(mean, (directions.T * sizes)[:, :_DIRECTIONS], noise)

    @classmethod
    def vague(cls, states: int, output_scale: Array) -> "StatePrior":
        """For weights that were trained elsewhere. Of very many states, random mixtures are fitted."""
        if states <= _MOST_STATES:
            return cls(np.zeros(states), np.eye(states), 1e-3 * output_scale)
        mixtures = np.random.default_rng(0).normal(0, _DIRECTIONS**-0.5, (states, _DIRECTIONS))
        return cls(np.zeros(states), mixtures, 1e-3 * output_scale)

    def of_core(self, layout: Layout) -> "StatePrior":
        """Without the delay lines and the sums, if it covers those too."""
        if len(self.mean) == layout.core.stop - layout.core.start:
            return self
        spread = self.spread[layout.core]
        return StatePrior(self.mean[layout.core], spread[:, spread.any(axis=0)], self.noise)


@np.errstate(all="ignore")
def rest(simulator: Simulator, u: Array, allowed: Box) -> Array:
    """The state that the model settles in under the constant input u (nu,).

    A model that is not certified may have no such state. This is then where a long run ends.
    """
    held = np.tile(u, (128, 1))
    state = np.clip(0.0, allowed.low, allowed.high)
    for attempt in range(1, 65):
        previous, state = state, simulator.run(held, state).state
        if _same(previous, state) or not np.isfinite(state).all():
            break
        if attempt & (attempt - 1) == 0 and (settled := _newton(simulator, u, state, allowed)) is not None:
            return settled
    return np.clip(state, allowed.low, allowed.high)


def _same(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max(initial=0.0) <= 1e-13 * (1 + np.abs(b).max(initial=0.0)))


def _newton(simulator: Simulator, u: Array, state: Array, allowed: Box) -> Array | None:
    """Solves x = step(x, u). A slow model would take too long to get there by running."""
    for _ in range(8):
        following = simulator.run(u[None], state).state
        if _same(state, following):
            return state
        try:
            move = resolvent(linearised(simulator, u, state)[0])(following - state)
        except np.linalg.LinAlgError:
            return None
        state = np.clip(state + move, allowed.low, allowed.high)
    return None


@np.errstate(all="ignore")
def follow(simulator: Simulator, prior: StatePrior, allowed: Box, inputs: Array, outputs: Array) -> Run:
    """The run over a history that best explains it, and so the state just after it.

    inputs (rows, nu); outputs (rows, ny), NaN where not measured.
    """
    early = max(len(inputs) - FITTED_ROWS, 0)
    before = simulator.run(inputs[:early], rest(simulator, inputs[0], allowed))
    guesses = [before.state]
    if not early and np.isfinite(outputs).any():
        guesses.append(np.clip(prior.mean, allowed.low, allowed.high))
    start = fitted_start(simulator, prior, allowed, guesses, inputs[early:], outputs[early:])
    run = simulator.run(inputs[early:], start)
    # A state that is simply a past output is known better from the log than from any fit.
    graph = simulator.program.graph
    for past in graph.past_outputs:
        if past.lag <= len(outputs) and np.isfinite(measured := outputs[-past.lag, past.output]):
            run.state[graph.states.index(past.register)] = (measured - past.offset) / past.scale
    return Run(np.concatenate([before.outputs, run.outputs]), run.state)


def fitted_start(
    simulator: Simulator, prior: StatePrior, allowed: Box, guesses: list[Array], inputs: Array, outputs: Array
) -> Array:
    """The state before these rows that best explains them, near one of the guesses."""
    return min(
        (_fit(simulator, prior, allowed, guess, inputs, outputs) for guess in guesses), key=itemgetter(0)
    )[1]


def _fit(
    simulator: Simulator, prior: StatePrior, allowed: Box, guess: Array, inputs: Array, outputs: Array
) -> tuple[float, Array]:
    """Minimises |z|^2 + |(y - outputs) / noise|^2 over the start guess + spread @ z, by Gauss-Newton."""
    measured = np.isfinite(outputs)
    weight = np.broadcast_to(1 / prior.noise, outputs.shape)[measured]

    def attempt(z: Array) -> tuple[float, Array, Run]:
        start = np.clip(guess + prior.spread @ z, allowed.low, allowed.high)
        run = simulator.run(inputs, start)
        error = (run.outputs - outputs)[measured] * weight
        return float(np.nan_to_num(error @ error + z @ z, nan=np.inf)), start, run

    z = np.zeros(prior.spread.shape[1])
    cost, start, run = attempt(z)
    damping = 0.0
    for _ in range(20 if measured.any() and np.isfinite(cost) else 0):
        free = (allowed.low < start) & (start < allowed.high)
        jacobian = simulator.tangents(inputs, start, free[:, None] * prior.spread)[1].outputs[measured]
        jacobian *= weight[:, None]
        if not np.isfinite(jacobian).all():
            break
        curvatures, axes = np.linalg.eigh(jacobian.T @ jacobian + np.eye(len(z)))
        slope = axes.T @ (jacobian.T @ ((run.outputs - outputs)[measured] * weight) + z)
        before = cost
        for _ in range(12):
            moved = z - axes @ (slope / (curvatures + damping))
            if (trial := attempt(moved))[0] < cost:
                z, (cost, start, run), damping = moved, trial, damping / 10
                break
            damping = max(10 * damping, 1.0)
        if cost > 0.999 * before - 0.01:
            break
    return cost, start
