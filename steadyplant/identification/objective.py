"""What training minimises, as a step graph whose outputs are compared with targets."""

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.engine import Graph, Program, Simulator, Tensor, Value, concatenate, relu
from steadyplant.families.family import Scope
from steadyplant.identification.knowledge import Inequality
from steadyplant.identification.sign_penalty import sign_penalties
from steadyplant.identification.study import Study, Weighting
from steadyplant.models.definition import Definition

_NOISE_LAGS = 3
_NOISE_POLES = (0.7, 0.9, 0.98)
_HANDICAP_ROWS = 2000


class Objective:
    """On normalised signals. The graph's first ny outputs are the model's, and their targets are the
    measurements. Any further output is a penalty, whose target is zero.

    The loss is the mean over outputs of the RMS error, so that it follows the mean FIT. Under feedback
    the inputs carry the plant's noise, and a free run would learn to explain that noise by them. The
    error is then that of a one-step prediction, with a noise model that is trained alongside. Under
    drift, and for a level, it is the free run's error as the study weights it.
    """

    def __init__(self, definition: Definition, study: Study) -> None:
        self.ny, self._definition, self._study = len(definition.outputs), definition, study
        self._signs = sign_penalties(study.spec.gain_signs, definition.inputs, definition.outputs)
        graph, nu = Graph(), len(definition.inputs)
        y = definition.step(Scope(graph), graph.input(nu))
        penalties = [_violation(inequality, definition, y) for inequality in study.spec.inequalities]
        for sign in self._signs:
            penalties.append(
                sign.violation((definition.step(Scope(graph), graph.input(nu)) - y)[sign.outputs])
            )
        if study.feedback:
            y = y + _predicted_noise(graph, y, graph.input(self.ny), graph.input(self.ny))
        elif study.weighting:
            y = y + _running_part(graph, y, graph.input(self.ny), graph.input(self.ny), study.weighting)
        graph.output(concatenate([y, *penalties]))
        self.program = Program(graph)

    def own_weights(self) -> Weights:
        """The starting values of any weights of the graph that are not the model's, as matrices."""
        if not self._study.feedback:
            return {}
        return {"noise_model": 0.8 * np.eye(self.ny, (_NOISE_LAGS + len(_NOISE_POLES)) * self.ny)}

    def table(self, record: Record) -> tuple[Array, Array]:
        """The graph's inputs and targets, a row for each row of the record."""
        inputs = [record.inputs, *(sign.inputs(record.inputs) for sign in self._signs)]
        if self._study.feedback or self._study.weighting:
            inputs += [np.nan_to_num(record.outputs), np.isfinite(record.outputs)]
        penalties = np.zeros((len(record), len(self.program.graph.outputs) - self.ny))
        return np.hstack(inputs), np.hstack([record.outputs, penalties])

    def handicap(self, simulator: Simulator) -> Array:
        """(ny,) the RMS violation of signs and inequalities, which least-squares fits know nothing of."""
        u = max(self._study.parts.records, key=len).inputs[:_HANDICAP_ROWS]
        start, settled = np.zeros(simulator.nx), min(self._study.survey.memory, len(u) // 2)
        y, squares = simulator.run(u, start).outputs, np.zeros(self.ny)
        for sign in self._signs:
            difference = simulator.run(sign.inputs(u), start).outputs - y
            squares[sign.outputs] += (sign.violation(difference[settled:, sign.outputs]) ** 2).mean(axis=0)
        for inequality in self._study.spec.inequalities:
            squares += np.mean(_violation(inequality, self._definition, y[settled:].T) ** 2) / self.ny
        return np.nan_to_num(np.sqrt(squares), nan=np.inf)


def _violation(inequality: Inequality, definition: Definition, y: Tensor) -> Tensor:
    """In standard deviations of the outputs (eq. 23 and 24 of Bonassi et al.)."""
    offset, scale = definition.scaling(definition.outputs)
    row = inequality.row(definition.outputs)
    size = (np.linalg.norm(row * scale) or 1.0) / np.sqrt(inequality.weight)
    return relu((row * scale / size)[None] @ y + np.array([(row @ offset - inequality.at_most) / size]))


def _predicted_noise(graph: Graph, y: Value, logged: Value, measured: Value) -> Value:
    """A linear map of the last few residuals and of their running means, which is stable for any weights.

    Where nothing is measured, the last residual is held.
    """
    latest = graph.state(len(y))
    residual = latest + measured * (logged - y - latest)
    graph.update(latest, residual)
    past = Scope(graph).past(latest, _NOISE_LAGS - 1)
    for pole in _NOISE_POLES:
        past.append(mean := graph.state(len(y)))
        graph.update(mean, mean + (1 - pole) * (residual - mean))
    return graph.weight("noise_model", len(y), len(past) * len(y)) @ concatenate(past)


def _running_part(graph: Graph, y: Value, logged: Value, measured: Value, weighting: Weighting) -> Value:
    """share m[k], so that the error that is left is the weighted one. m rests where nothing is measured."""
    m = graph.state(len(y))
    graph.update(m, m + measured * (m * (weighting.poles - 1) + (logged - y)))
    return m * weighting.shares
