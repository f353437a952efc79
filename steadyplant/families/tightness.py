"""A penalty that trains a network towards a certificate with useful figures.

To the log of the error it adds WEIGHT times the mean over paths of log(certified gain / simulated gain).
As a ratio it has no pull on the gains themselves, so a noisy log does not shrink them.
"""

from typing import Any

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.engine import LANES, Graph, Program, Simulator, Tensor, Value
from steadyplant.engine.graph import Kind
from steadyplant.families.family import Scope
from steadyplant.families.recipe import Recipe
from steadyplant.families.registry import family_of
from steadyplant.stability.lure import NEURONS

WEIGHT = 0.03
"""So up to 3 % of error may buy a factor e of slack. On a short log it also keeps the network simple."""
_NEGLIGIBLE = 0.01
"""A normalised gain that is not worth lowering."""
_TERMS = 16
"""Of the series that stands for the loop through the neurons. It is finite even where that does not close."""
_HELD = 8
"""Steps for which a gradient serves, for each block of runs that it takes. It changes slowly."""
_RISE = 300
"""Steps over which the weight rises, so that the model first learns something."""
_BY_ENVELOPE = ("ssm", "ren", "nnarx", "increment")


class GainPenalty:
    def __init__(self, recipe: Recipe[Any], memory: int, program: Program, rng: np.random.Generator) -> None:
        """`memory` is the plant's, in samples. The gradient is by the coefficients of `program`, which has
        the recipe's weights among its own."""
        steps, self._slots = min(max(2 * memory, 32), 1000), program.graph.weights
        gated = family_of(recipe.architecture).peak_gain is not None
        self._certified = _Comparison(recipe) if gated else _Envelope(recipe, steps)
        self._simulated = _Simulated(recipe, steps, rng)
        self._calls, self._gradient = 0, np.zeros(1)

    @staticmethod
    def applies(recipe: Recipe[Any]) -> bool:
        """Whether the recipe is trained for its tightest condition, and has a bound to differentiate."""
        goal, architecture = recipe.goal, recipe.architecture
        tightest = goal.stability == "delta_iss" and goal.condition in (None, *recipe.conditions[:1])
        return tightest and (architecture.family in _BY_ENVELOPE or bool(family_of(architecture).peak_gain))

    def gradient(self, coefficients: Array) -> Array:
        if self._calls % (_HELD * self._certified.blocks) == 0:
            weights = {name: coefficients[self._slots[name]] for name in self._simulated.graph.weights}
            certified, simulated = self._certified.gradient(weights), self._simulated.gradient(weights)
            self._gradient = np.zeros(len(coefficients))
            for name in weights:
                self._gradient[self._slots[name]] = certified[name] - simulated[name]
            np.nan_to_num(self._gradient, copy=False, posinf=0.0, neginf=0.0)
        self._calls += 1
        return WEIGHT * min(self._calls / _RISE, 1.0) * self._gradient


class _Runs:
    def __init__(self, recipe: Recipe[Any], graph: Graph) -> None:
        graph.output(recipe.architecture.step(Scope(graph), recipe.ports, graph.input(recipe.ports.nu)))
        self.graph, self._program = graph, Program(graph)

    def simulator(self, weights: Weights) -> Simulator:
        return Simulator(self._program, self.graph.coefficients(weights))

    def outputs(self, simulator: Simulator, inputs: Array) -> Array:
        return simulator.run_batch(inputs, np.zeros((len(inputs), simulator.nx))).outputs

    def pull_back(self, simulator: Simulator, inputs: Array, by_outputs: Array) -> Weights:
        found = simulator.gradient(inputs, np.zeros((len(inputs), simulator.nx)), by_outputs).coefficients
        return {name: found[slots] for name, slots in self.graph.weights.items()}


class _Simulated(_Runs):
    """Each path's gain as the RMS difference that a step of its input makes, from random operating points."""

    def __init__(self, recipe: Recipe[Any], steps: int, rng: np.random.Generator) -> None:
        super().__init__(recipe, Graph())
        self._box, self._steps, self._rng = recipe.goal.inputs, steps, rng

    def gradient(self, weights: Weights) -> Weights:
        """Of the mean of the gains' logs."""
        low, high, simulator = self._box.low, self._box.high, self.simulator(weights)
        nu, size = len(low), np.maximum(high - low, 1e-6) / 2
        starts = self._rng.uniform(low, high, (max(LANES // (nu + 1), 1), 1, nu))
        moves = np.eye(nu + 1, nu) * np.where(starts < low + size, size, -size)
        inputs = np.repeat((starts + moves).reshape(-1, 1, nu), self._steps, axis=1)
        outputs = self.outputs(simulator, inputs).reshape(len(starts), nu + 1, self._steps, -1)
        slopes = (outputs[:, :-1] - outputs[:, -1:]) / size[:, None, None]
        gains = np.sqrt((slopes**2).mean(axis=(0, 2), keepdims=True)) + 1e-30
        by_moved = slopes / (gains * (gains + _NEGLIGIBLE) * slopes.size * size[:, None, None])
        by_outputs = np.concatenate([by_moved, -by_moved.sum(axis=1, keepdims=True)], axis=1)
        return self.pull_back(simulator, inputs, by_outputs.reshape(len(inputs), self._steps, -1))


class _Opened(Graph):
    """Each neuron is (v + e) / 2, with its argument v as one more output and e as one more input."""

    def elementwise(self, kind: Kind, a: Tensor, b: Tensor = None) -> Value:
        if kind not in NEURONS:
            return super().elementwise(kind, a, b)
        self.output(a)
        return 0.5 * (self.input(len(a)) + a)


class _Envelope(_Runs):
    """The bound of `stability.envelope`, from impulse responses that the engine simulates."""

    def __init__(self, recipe: Recipe[Any], steps: int) -> None:
        super().__init__(recipe, _Opened())
        self._nu, count = recipe.ports.nu, len(self.graph.inputs)
        # The last run has no pulse, and shows what the biases alone do.
        self._pulses = np.zeros((count + 1, steps, count), np.float32)
        self._pulses[:count, 0] = np.eye(count)
        # Late terms count for more, so that no gain hides in a mode that outlasts the plant's.
        self._emphasis = np.exp(np.linspace(0, 4, steps, dtype=np.float32))[:, None]
        self.blocks = -(-(count + 1) // LANES)

    def gradient(self, weights: Weights) -> Weights:
        simulator = self.simulator(weights)
        outputs = self.outputs(simulator, self._pulses)
        H = outputs[:-1] - outputs[-1]
        by_sums = _through_loop((np.abs(H) * self._emphasis).sum(axis=1, dtype=float).T, self._nu).T
        by_H = by_sums[:, None].astype(np.float32) * self._emphasis * np.sign(H)
        return self.pull_back(simulator, self._pulses, np.concatenate([by_H, -by_H.sum(axis=0)[None]]))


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

    blocks = 1

    def __init__(self, recipe: Recipe[Any]) -> None:
        model, graph, nu = Graph(), Graph(), recipe.ports.nu
        recipe.architecture.step(Scope(model), recipe.ports, model.input(nu))
        weights = {
            name: graph.input(slots.size).reshape(*slots.shape) for name, slots in model.weights.items()
        }
        peak_gain = family_of(recipe.architecture).peak_gain
        assert peak_gain is not None
        for together in np.array_split(np.eye(nu), min(nu, 4)):
            graph.output(peak_gain(recipe.architecture, weights, recipe.goal.inputs, together.sum(axis=0)))
        self._gains = Simulator.of(graph, {})

    def gradient(self, weights: Weights) -> Weights:
        gains, pull_back = self._gains.evaluate(np.concatenate([w.ravel() for w in weights.values()]))
        flat = pull_back(1 / (gains + _NEGLIGIBLE) / len(gains))
        parts = np.split(flat, np.cumsum([w.size for w in weights.values()])[:-1])
        return {name: part.reshape(weights[name].shape) for name, part in zip(weights, parts, strict=True)}
