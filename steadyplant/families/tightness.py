"""A penalty on the certified gain, which trains a network towards a certificate with useful figures.

It adds WEIGHT times the mean over paths of log(certified gain) to the log of the error. The data hold the
true gain in place, so it is mostly the slack of the proof that shrinks.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.engine import LANES, Graph, Program, Simulator, Tensor, Value
from steadyplant.engine.graph import Kind
from steadyplant.families.family import Scope
from steadyplant.families.recipe import Recipe
from steadyplant.families.registry import family_of
from steadyplant.stability.lure import NEURONS

WEIGHT = 0.01
"""So 1 % of error buys a factor e of the certified gain."""
_NEGLIGIBLE = 0.01
"""A normalised gain that is not worth lowering."""
_TERMS = 16
"""Of the series that stands for the loop through the neurons. It is finite even where that does not close."""
_FAMILIES = ("ssm", "ren", "nnarx", "increment")


class GainPenalty:
    def __init__(self, gradient: Callable[[Weights], Weights], held: int) -> None:
        self._gradient, self._held, self._calls = gradient, held, 0
        self._last: Weights = {}

    @classmethod
    def of(cls, recipe: Recipe[Any], memory: int) -> "GainPenalty | None":
        """None if the recipe has no certified gain to lower. `memory` is the plant's, in samples."""
        if recipe.goal.stability != "delta_iss" or recipe.goal.condition not in (None, *recipe.conditions[:1]):
            return None
        if family_of(recipe.architecture).peak_gain:
            return cls(_Comparison(recipe).gradient, held=8)
        if recipe.architecture.family in _FAMILIES:
            envelope = _Envelope(recipe, memory)
            return cls(envelope.gradient, held=8 * envelope.blocks)
        return None

    def gradient(self, weights: Callable[[], Weights]) -> Weights:
        """By each weight. It changes slowly, so it is worked out afresh only every few calls."""
        if self._calls % self._held == 0:
            self._last = {name: WEIGHT * np.nan_to_num(g, posinf=0, neginf=0) for name, g in self._gradient(weights()).items()}
        self._calls += 1
        return self._last


class _Opened(Graph):
    """Each neuron is (v + e) / 2, with its argument v as one more output and e as one more input."""

    def elementwise(self, kind: Kind, a: Tensor, b: Tensor = None) -> Value:
        if kind not in NEURONS:
            return super().elementwise(kind, a, b)
        self.output(a)
        return 0.5 * (self.input(len(a)) + a)


class _Envelope:
    """The bound of `stability.envelope`. The engine simulates its impulse responses and differentiates them."""

    def __init__(self, recipe: Recipe[Any], memory: int) -> None:
        self._graph = graph = _Opened()
        graph.output(recipe.architecture.step(Scope(graph), recipe.ports, graph.input(recipe.ports.nu)))
        self._program, self._nu, count = Program(graph), recipe.ports.nu, len(graph.inputs)
        steps = min(max(2 * memory, 32), 1000)
        # The last run has no pulse, and shows what the biases alone do.
        self._pulses = np.zeros((count + 1, steps, count), np.float32)
        self._pulses[:count, 0] = np.eye(count)
        self._states = np.zeros((count + 1, len(graph.states)))
        self._emphasis = np.exp(ALPHA * np.arange(steps, dtype=np.float32) / steps)[:, None]
        """On late terms, so that no gain hides in a mode that outlasts the plant's."""
        self.blocks = -(-(count + 1) // LANES)

    def gradient(self, weights: Weights) -> Weights:
        simulator = Simulator(self._program, self._graph.coefficients(weights))
        outputs = simulator.run_batch(self._pulses, self._states).outputs
        H = outputs[:-1] - outputs[-1]
        by_H = _through_loop((np.abs(H) * self._emphasis).sum(axis=1, dtype=float).T, self._nu).T[:, None]
        by_H = by_H.astype(np.float32) * self._emphasis * np.sign(H)
        by_outputs = np.concatenate([by_H, -by_H.sum(axis=0, keepdims=True)])
        by_coefficients = simulator.gradient(self._pulses, self._states, by_outputs).coefficients
        return {name: by_coefficients[slots] for name, slots in self._graph.weights.items()}

ALPHA = 2.0
def _through_loop(G: Array, nu: int) -> Array:
    """The gradient of mean(log(Gyu + Gye (I + Gve + Gve^2 + ...) Gvu)) by G, from (u, e) to (v, y)."""
    q = G.shape[1] - nu
    (Gvu, Gve), (Gyu, Gye) = (np.hsplit(rows, [nu]) for rows in np.vsplit(G, [q]))
    sums = [Gvu]
    for _ in range(_TERMS):
        sums.append(Gvu + Gve @ sums[-1])
    gradient = np.zeros(G.shape)
    gradient[q:, :nu] = by_bound = 1 / (Gyu + Gye @ sums[-1] + _NEGLIGIBLE) / Gyu.size
    gradient[q:, nu:] = by_bound @ sums.pop().T
    by_sum = Gye.T @ by_bound
    for earlier in reversed(sums):
        gradient[:q] += np.hstack([by_sum, by_sum @ earlier.T])
        by_sum = Gve.T @ by_sum
    gradient[:q, :nu] += by_sum
    return gradient


class _Comparison:
    """The bound of a gated network's comparison system, traced into a graph with no state."""

    def __init__(self, recipe: Recipe[Any]) -> None:
        model, graph, nu = Graph(), Graph(), recipe.ports.nu
        recipe.architecture.step(Scope(model), recipe.ports, model.input(nu))
        self._shapes = {name: slots.shape for name, slots in model.weights.items()}
        weights = {name: graph.input(slots.size).reshape(*slots.shape) for name, slots in model.weights.items()}
        peak_gain = family_of(recipe.architecture).peak_gain
        assert peak_gain is not None
        for together in np.array_split(np.eye(nu), min(nu, 4)):
            graph.output(peak_gain(recipe.architecture, weights, recipe.goal.inputs, together.sum(axis=0)))
        self._gains = Simulator.of(graph, {})

    def gradient(self, weights: Weights) -> Weights:
        gains, pull_back = self._gains.evaluate(np.concatenate([weights[name].ravel() for name in self._shapes]))
        flat = pull_back(1 / (gains + _NEGLIGIBLE) / len(gains))
        parts = np.split(flat, np.cumsum([weights[name].size for name in self._shapes])[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)}
