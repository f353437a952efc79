"""Levenberg-Marquardt on whole stretches of the records, each with an initial state of its own.

It needs no washout and no learning rate, and converges in tens of steps, but a step costs the square
of the number of parameters. It suits linear models and short logs.
"""

from collections.abc import Sequence

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.identification.objective import Objective
from steadyplant.identification.parametrisation import Parametrisation

_MOST_PIECES = 24
_STATE_PRIOR = 0.1
"""The inverse variance of each initial state."""


def _row_cost(objective: Objective, size: int) -> float:
    program = objective.program
    tangents = (
        (size + len(program.graph.states))
        / 16
        * (0.4e-9 * program.gradient_size + 3e-9 * program.tables.size)
    )
    return 3e-7 + tangents + len(program.graph.outputs) * size * (4e-9 + 4e-11 * size)


def _rows_to_use(objective: Objective, size: int, rows: int) -> int:
    """As many as a step can take in a tenth of a second, and never so few that they would be overfitted."""
    return min(rows, max(int(0.1 / _row_cost(objective, size)), 1500, 20 * size // objective.ny))


def _pieces(records: Sequence[Record], rows: int, memory: int) -> list[Record]:
    """About that many rows, spread evenly over the records."""
    length = max(rows // 8, min(8 * memory, rows))
    if rows < sum(map(len, records)):
        records = [
            record[start : start + length] for record in records for start in range(0, len(record), length)
        ]
    records = [record for record in records if np.isfinite(record.outputs).any()]
    count = min(max(round(rows * len(records) / sum(map(len, records))), 1), len(records), _MOST_PIECES)
    return [records[int((i + 0.5) * len(records) / count)] for i in range(count)]


class Marquardt:
    def __init__(
        self,
        objective: Objective,
        parametrisation: Parametrisation,
        records: Sequence[Record],
        parameters: Array,
        *,
        memory: int,
    ) -> None:
        self.parameters = parameters.copy()
        self._ny, self._parametrisation = objective.ny, parametrisation
        rows = _rows_to_use(objective, parametrisation.size, sum(map(len, records)))
        self._tables = [objective.table(piece) for piece in _pieces(records, rows, memory)]
        self._states = np.zeros((len(self._tables), len(objective.program.graph.states)))
        self._counts = np.maximum(sum(np.isfinite(targets).sum(axis=0) for _, targets in self._tables), 1)
        self._state_decay = _STATE_PRIOR / self._counts.sum()
        self._damping = 1e-3
        self._stalls = 0
        self._loss, self._rms = self._measure(self.parameters, self._states)
        self._first = True

    @staticmethod
    def cost(objective: Objective, parametrisation: Parametrisation, rows: int) -> float:
        """Seconds a step, roughly, on one core."""
        size = parametrisation.size
        return _rows_to_use(objective, size, rows) * _row_cost(objective, size) + 6e-4 + 2e-10 * size**3

    @property
    def converged(self) -> bool:
        return self._stalls >= 3 or not np.isfinite(self._loss)

    def _squared_size(self, rms: Array) -> float:
        """Of the sum of the outputs' RMS errors, with the spec's signs and inequalities as further errors."""
        return float(rms[: self._ny].sum() ** 2 + self._ny * (rms[self._ny :] ** 2).sum())

    def _measure(self, parameters: Array, states: Array) -> tuple[float, Array]:
        """log(size of the errors) plus the penalties, and the RMS errors."""
        point = self._parametrisation.at(parameters)
        squares = np.zeros(len(self._counts))
        for (inputs, targets), state in zip(self._tables, states, strict=True):
            errors = np.where(np.isnan(targets), 0.0, point.simulator.run(inputs, state).outputs - targets)
            squares += (errors * errors).sum(axis=0)
        rms = np.sqrt(squares / self._counts + 1e-18)
        loss = (
            np.log(self._squared_size(rms)) + self._state_decay * (states * states).sum()
        ) / 2 + point.penalty
        return (float(loss) if np.isfinite(loss) else np.inf), rms

    def _normal_equations(self) -> tuple[Array, Array]:
        """The Gauss-Newton Hessian and the gradient, by the parameters and then each initial state."""
        simulator = self._parametrisation.at(self.parameters).simulator
        slots, size, nx = self._parametrisation.slots, self._parametrisation.size, simulator.nx
        by_parameters, penalties, penalty_slopes = self._parametrisation.jacobians(self.parameters)
        rms = np.where(np.arange(len(self._rms)) < self._ny, self._rms, self._rms[: self._ny].mean())
        weight = np.sqrt(rms[: self._ny].sum() / (rms * self._squared_size(self._rms) * self._counts))
        w, total = len(slots), len(slots) + self._states.size
        hessian, gradient = np.zeros((total, total)), np.zeros(total)
        for index, ((inputs, targets), state) in enumerate(zip(self._tables, self._states, strict=True)):
            run, moved = simulator.tangents(inputs, state, np.eye(nx, w + nx, k=w), slots=slots)
            measured = np.isfinite(targets)
            moved.outputs[...] *= (weight * measured)[:, :, None]
            J = moved.outputs.reshape(-1, w + nx)
            places = np.r_[:w, w + index * nx : w + (index + 1) * nx]
            hessian[np.ix_(places, places)] += J.T @ J
            gradient[places] += J.T @ np.where(measured, weight * (run.outputs - targets), 0.0).ravel()
        hessian = np.vstack([by_parameters.T @ hessian[:w], hessian[w:]])
        hessian = np.hstack([hessian[:, :w] @ by_parameters, hessian[:, w:]])
        gradient = np.r_[by_parameters.T @ gradient[:w] + 2 * penalty_slopes.T @ penalties, gradient[w:]]
        hessian[:size, :size] += 2 * penalty_slopes.T @ penalty_slopes
        prior = np.repeat([0.0, self._state_decay], [size, self._states.size])
        return hessian + np.diag(prior), gradient + prior * np.r_[self.parameters, self._states.ravel()]

    def step(self, done: float) -> float:
        """One accepted step, if there is one. Returns the loss."""
        before, size = self._loss, len(self.parameters)
        hessian, gradient = self._normal_equations()
        # Marquardt's scaling: a slow pole is thousands of times as touchy as a gain. The floor holds back
        # the weights that hardly matter yet, which would otherwise be the ones to move furthest.
        scaling = np.diag(hessian.diagonal() + np.median(hessian.diagonal()) + 1e-12)
        if self._first:
            # The initial states move first, lest the weights be bent to make up for them.
            scaling[:size, :size] *= 1e12
            self._first = False
        for _ in range(12 if np.isfinite(hessian).all() else 0):
            move = np.linalg.solve(hessian + self._damping * scaling, -gradient)
            # A leap may lower the loss by saturating neurons, and no gradient leads back from there.
            if (np.abs(move[:size]) > 1 + np.abs(self.parameters)).any():
                self._damping *= 5
                continue
            parameters, states = (
                self.parameters + move[:size],
                self._states + move[size:].reshape(self._states.shape),
            )
            loss, rms = self._measure(parameters, states)
            if loss < self._loss:
                self.parameters, self._states, self._loss, self._rms = parameters, states, loss, rms
                self._damping = max(self._damping / 3, 1e-10)
                break
            self._damping *= 5
        self._stalls = self._stalls + 1 if self._loss > before - 1e-4 else 0
        return float(self._rms[: self._ny].mean())
