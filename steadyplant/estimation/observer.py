"""Observers: a model's state, kept up to date from its inputs and from whatever outputs are measured.

    bias+     = bias + bias_gain (y - y_free - bias)        y_free: of a copy that runs open loop
    estimate+ = the model's step, corrected by y - bias - yhat

The bias sees only the open-loop copy, so the two corrections are in series and form no loop. At rest
y - bias is the open-loop output, the estimate is the open-loop state, and yhat + bias equals y.
An observer is itself a step graph, so a long history runs at the engine's speed.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.schema import Schema
from steadyplant.engine import Graph, Run, Simulator, Value, concatenate
from steadyplant.families.family import Scope, as_part
from steadyplant.families.gains import Gains
from steadyplant.families.registry import family_of
from steadyplant.models.certificate import AGREEMENT, bounds, input_box, settling_samples
from steadyplant.models.certify import quickest_rate as quickest_rate
from steadyplant.models.core import ModelCore
from steadyplant.stability import composition

_BOUND = (
    "If the plant equals the model, the largest error of the estimated state after k samples is at most "
    "overshoot * rate^k times the largest at the start"
)


class Convergence(Schema):
    """Which observer it is, and what is certified of its error."""

    kind: Literal["open_loop", "corrected", "past_outputs"]
    rate: float | None = None
    overshoot: float | None = None
    statement: str


@dataclass(frozen=True)
class Observer:
    """Holds no running state: each call takes a memory, of `size` numbers, and returns the next.

    Rows are those of a log: inputs (rows, nu), and outputs (rows, ny) with NaN where nothing was
    measured. For a result that comes late, run again from a memory of before its row.
    """

    model: ModelCore
    convergence: Convergence
    simulator: Simulator
    """Its inputs are u, y, and 1 for each output that is measured. Its state is the memory."""

    @classmethod
    def of(cls, model: ModelCore, bias_gain: float = 0.0, correct: bool = True) -> "Observer":
        """With gains, if `correct` and some are certified to settle sooner than the open loop does.

        Each measurement moves its output's bias by the share `bias_gain` of what is still unexplained.
        """
        definition = model.definition
        convergence, gains = _choose(model) if correct else (_open_loop(model), None)
        graph, ny = Graph(), len(definition.outputs)
        offset, scale = definition.scaling(definition.inputs)
        u = (graph.input(len(definition.inputs)) - offset) / scale
        y, measured = graph.input(ny), graph.input(ny)
        offset, scale = definition.scaling(definition.outputs)

        bias = graph.state(ny)
        free = definition.step(Scope(graph), u) * scale + offset
        graph.update(bias, bias + bias_gain * measured * (y - free - bias))
        unbiased, weights = (y - bias - offset) / scale, model.weights
        if gains is not None:
            scope = Scope(graph).part("corrected")
            late = [scope.past(u[j : j + 1], delay)[-1] for j, delay in enumerate(definition.delays)]
            predicted = gains.step(scope, concatenate(late), lambda own: measured * (unbiased - own))
            weights = weights | as_part(gains.weights, "corrected")
            graph.output(predicted * scale + offset + bias)
        elif convergence.kind == "past_outputs":
            graph.output(_step_from_past_outputs(model, graph, u, unbiased, measured) * scale + offset + bias)
        else:
            graph.output(free + bias)
        return cls(model, convergence, Simulator.of(graph, weights))

    @property
    def size(self) -> int:
        return self.simulator.nx

    def start(self, state: Array, bias: Array | float = 0.0) -> Array:
        """The memory that takes the model to be in `state` (nx,)."""
        ny, memory = self.model.simulator.ny, np.zeros(self.size)
        memory[:ny], memory[ny : ny + len(state)], memory[self._estimate] = bias, state, state
        return memory

    def run(self, inputs: Array, outputs: Array, memory: Array) -> Run:
        """The outputs as predicted before each row was measured, and the memory after the last row."""
        return self.simulator.run(_signals(inputs, outputs), memory)

    def trajectory(self, inputs: Array, outputs: Array, memory: Array) -> Run:
        """As `run`, with the memories (rows + 1, size): before each row, and after the last."""
        return self.simulator.trajectory(_signals(inputs, outputs), memory)

    def state(self, memory: Array) -> Array:
        """The model's state (..., nx), inside its certified set: clipping to that never adds to the error."""
        allowed = self.model.state_set
        return np.minimum(np.maximum(memory[..., self._estimate], allowed.low), allowed.high)

    def bias(self, memory: Array) -> Array:
        """(..., ny), to add to the model's outputs."""
        return memory[..., : self.model.simulator.ny]

    @property
    def _estimate(self) -> slice:
        """A memory is the bias, the open-loop state and, if there is one, the corrected state."""
        nx, ny = self.model.simulator.nx, self.model.simulator.ny
        first = ny if self.convergence.kind == "open_loop" else ny + nx
        return slice(first, first + nx)


def _signals(inputs: Array, outputs: Array) -> Array:
    measured = np.isfinite(outputs)
    return np.concatenate([inputs, np.where(measured, outputs, 0.0), measured], axis=1)


def _open_loop(model: ModelCore) -> Convergence:
    claim = model.certificate.delta_iss
    if not claim.certified:
        statement = "The model is not certified incrementally stable, so its state may never converge."
        return Convergence(kind="open_loop", statement=statement)
    statement = f"{_BOUND}, whatever is measured."
    return Convergence(kind="open_loop", rate=claim.rate, overshoot=claim.overshoot, statement=statement)


@np.errstate(all="ignore")
def _choose(model: ModelCore) -> tuple[Convergence, Gains | None]:
    definition, claim = model.definition, model.certificate.delta_iss
    best: tuple[Convergence, Gains | None] = _open_loop(model), None
    if definition.constraints:
        # Outputs that were clipped or sorted no longer tell the state, as every proof here assumes.
        return best
    if past := model.simulator.program.graph.past_outputs:
        statement = (
            f"The state is past data. It is exact once every output has been measured for "
            f"{max(p.lag for p in past)} rows on end, and runs open loop from there until they are again."
        )
        return Convergence(kind="past_outputs", statement=statement), None
    offer = family_of(definition.architecture).observer
    if offer is None or claim.rate is None or claim.overshoot is None:
        return best
    inputs, soonest = input_box(definition), settling_samples(claim.rate, claim.overshoot)
    dead_times = composition.delays(np.arange(len(inputs)), definition.delays, inputs)
    witness = model.certificate.witness_arrays()
    for gains in offer(definition.architecture, definition.ports, model.weights, witness, inputs):
        proof = composition.cascade(dead_times, gains.proof)
        if (rate := quickest_rate(proof)) is None or rate > claim.rate:
            continue
        overshoot = max(bounds(proof, rate).state_start * (1 + 2 * AGREEMENT), 1.0)
        if (samples := settling_samples(rate, overshoot)) < 0.999 * soonest:
            statement = f"{_BOUND}, counted from the second of a stretch of rows with every output measured."
            convergence = Convergence(kind="corrected", rate=rate, overshoot=overshoot, statement=statement)
            best, soonest = (convergence, gains), samples
    return best


def _step_from_past_outputs(model: ModelCore, graph: Graph, u: Value, y: Value, measured: Value) -> Value:
    """A copy of the model, whose past outputs are replaced by measured ones whenever all are known.

    Replacing only some would break the trend that they hold between them, which can make it diverge.
    """
    scope, first = Scope(graph), len(graph.states)
    predicted = model.definition.step(scope, u)
    own = model.simulator.program.graph
    registers = graph.states[first:]
    depth = max(past.lag for past in own.past_outputs)
    known = scope.past(y, depth - 1)
    complete = 1.0 - (1.0 - concatenate(scope.past(measured, depth - 1))).max()
    for past in own.past_outputs:
        register = registers[own.states.index(past.register)]
        simulated = Value(graph, np.array(graph.updates[register]))
        logged = known[past.lag - 1][past.output]
        graph.update(Value(graph, np.array(register)), simulated + complete * (logged - simulated))
    return predicted
