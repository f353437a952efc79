"""A step graph of affine maps and neurons, as a linear system with a sector around each neuron.

A neuron w = psi(v) has slopes in [0, 1]. Written as w = (v + e) / 2, it leaves |de| <= |dv|, and

    (x+, v, y) = M (x, e, u, 1)

All the layers of a model stand in the one M, so their worst cases are not multiplied.
"""

from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.engine.graph import ONE, Graph, Kind
from steadyplant.stability.impulses import Impulses, Inexact, impulses
from steadyplant.stability.lure import NEURONS, has_lure_form, neurons
from steadyplant.stability.proof import witnessed
from steadyplant.stability.quadratic import Definite
from steadyplant.stability.rounding import EPS, FLOOR, TINY, Unproved, up

MOST_VARIABLES = 320
"""States and neurons together."""


@dataclass(frozen=True)
class SectorSystem:
    M: Inexact
    states: int
    neurons: int
    all_tanh: bool

    @classmethod
    def of(cls, graph: Graph, weights: Weights) -> "SectorSystem":
        """Raises Unproved if the graph has gates, or is too large."""
        n, q = len(graph.states), len(w := neurons(graph))
        if n + q > MOST_VARIABLES or not has_lure_form(graph):
            raise Unproved
        variables = [*graph.states, *w, *graph.inputs, ONE]
        rows, errors = np.zeros((2, graph.size, len(variables)))
        rows[variables] = np.eye(len(variables))
        coefficients, arguments = graph.coefficients(weights), []
        for op in graph.operations:
            a, off_a = rows[op.a], errors[op.a]
            if op.b is None:
                matrix = coefficients[op.matrix]
                value, error = matrix @ a, np.abs(matrix) @ Inexact(a, off_a).slack
            elif op.kind in NEURONS:
                arguments += op.a.tolist()
                value, error = (a + rows[op.out]) / 2, off_a / 2
            elif op.kind is Kind.MULTIPLY:
                # One factor is a constant, so of these two products only one has other than a last entry.
                b, off_b = rows[op.b], errors[op.b]
                value = a * b[:, -1:] + b * a[:, -1:]
                value[:, -1] /= 2
                error = off_a * (np.abs(b) + off_b)[:, -1:] + np.abs(a) * off_b[:, -1:]
                error += off_b * (np.abs(a) + off_a)[:, -1:] + np.abs(b) * off_a[:, -1:]
            else:
                value = a + rows[op.b] if op.kind is Kind.ADD else a - rows[op.b]
                error = off_a + errors[op.b]
            rows[op.out], errors[op.out] = value, up(error + EPS * np.abs(value)) + FLOOR
        results = [*graph.updates.values(), *arguments, *graph.outputs]
        if not (np.abs(rows[results]) + errors[results] < 1 / FLOOR).all():
            raise Unproved
        all_tanh = all(op.kind is not Kind.MAXIMUM for op in graph.operations)
        return cls(Inexact(rows[results], errors[results]), n, q, all_tanh)

    def impulses(self) -> Impulses:
        """From (e, u, 1) to (v, y)."""
        M, n = self.M, self.states
        return impulses(M[:n, :n], M[:n, n:], M[n:, :n], M[n:, n:])

    def path(self, output: int, input: int) -> Inexact:
        """(x+, v, y_output) by (x, e, u_input)."""
        inner = self.states + self.neurons
        return self.M[np.ix_(np.r_[:inner, inner + output], np.r_[:inner, inner + input])]

    def peak_gain(self, output: int, input: int, witness: Weights) -> tuple[float, float, float]:
        """(mu, nu, r), once these are shown to be positive for V = dx' P dx and diagonal Lam >= 0:

            r^2 V - V+ + (1 - r^2) mu du^2 + de' Lam[0] de - dv' Lam[0] dv
            V + nu du^2 - dy^2             + de' Lam[1] de - dv' Lam[1] dv

        With |du| <= 1 the first keeps V <= mu, and the second dy^2 <= mu + nu. With du = 0, V falls by r^2.
        """
        P, Lam, (mu, nu) = self._witness(witness, forms=2)
        r, path = float(witnessed(witness, "rate")), self.path(output, input)
        if not 0 < r < 1:
            raise Unproved
        _dissipates(path, (r * r * P, Lam[0], (1 - r) * (1 + r) * mu), (P, Lam[0], 0.0))
        _dissipates(path, (P, Lam[1], nu), (0 * P, Lam[1], 1.0))
        return mu, nu, r

    def l2_gain(self, output: int, input: int, witness: Weights) -> float:
        """sqrt(mu), once V - V+ + mu du^2 - dy^2 + de' Lam de - dv' Lam dv is shown to be positive.

        Summed over time, V drops out: it starts at zero, and ends there if the model is incrementally ISS.
        """
        P, (Lam,), (mu,) = self._witness(witness, forms=1)
        _dissipates(self.path(output, input), (P, Lam, mu), (P, Lam, 1.0))
        return float(up(np.sqrt(mu)))

    def _witness(self, witness: Weights, forms: int) -> tuple[Array, Array, Array]:
        P = witnessed(witness, "P", self.states, self.states)
        Lam, mu = witnessed(witness, "Lam", forms, self.neurons), witnessed(witness, "mu", forms)
        if (Lam < 0).any() or (mu < 0).any():
            raise Unproved
        return (P + P.T) / 2, Lam, mu


def _dissipates(M: Inexact, before: tuple[Array, Array, float], after: tuple[Array, Array, float]) -> None:
    """Raises Unproved unless X - M' Y M is positive definite, for block-diagonal X and Y."""

    def diagonal(P: Array, Lam: Array, last: float) -> Array:
        matrix = np.diag(np.r_[np.zeros(len(P)), Lam, last])
        matrix[: len(P), : len(P)] = P
        return matrix

    X, Y = diagonal(*before), diagonal(*after)
    inexact = M.error.T @ np.abs(Y) @ M.size
    terms = np.abs(X) + M.size.T @ np.abs(Y) @ M.size + (inexact + inexact.T) / (len(X) * EPS) + TINY
    # Powers of two scale exactly, and keep small states from drowning in the rounding of large ones.
    d = 2.0 ** -np.round(np.log2(np.diag(terms) + FLOOR) / 2)
    Definite(d[:, None] * (X - M.value.T @ Y @ M.value) * d, d[:, None] * terms * d)
