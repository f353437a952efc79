"""Proofs by a quadratic form, ||dx||_P^2 = dx' P dx, which hold for every state and input.

Unlike a comparison system they keep signs, and so can certify a resonance.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.stability.proof import Condition, Proof, Response, witnessed
from steadyplant.stability.rounding import EPS, FLOOR, SMALLEST, Unproved, lengths, norm2, up

LONGEST_RESPONSE = 20_000
"""Steps of an impulse response that are summed. A bound covers the rest."""


class Definite:
    """A symmetric matrix that is shown to be positive definite, or raises Unproved.

    `terms` bounds, entry by entry, the absolute terms that were summed to get it. Its rounding error is
    then at most a few n 2^-53 of their norm, and that much is taken off its diagonal.
    """

    def __init__(self, matrix: Array, terms: Array) -> None:
        if not np.isfinite(terms).all():
            raise Unproved
        error = 16 * len(matrix) * EPS * np.linalg.norm(terms) + FLOOR
        values, self._vectors = np.linalg.eigh(matrix)
        self._values = values - error
        if not self._values[0] > error:
            raise Unproved

    def dual(self, rows: Array) -> Array:
        """For each row c, an upper bound on sqrt(c M^-1 c'), so that |c x| <= that ||x||_M."""
        return 1.000001 * np.sqrt(((rows @ self._vectors) ** 2 / self._values).sum(axis=1)) + FLOOR


class Metric(Definite):
    """The P of a witness."""

    def __init__(self, witness: Weights, size: int) -> None:
        P = witnessed(witness, "P", size, size)
        self.P = (P + P.T) / 2
        super().__init__(self.P, np.abs(self.P))
        self.rate = float(witnessed(witness, "rate"))
        if not (SMALLEST < self.rate < 1 and self._values[0] > SMALLEST):
            raise Unproved
        self.start = float(up(np.sqrt(np.abs(self.P).sum())))
        """||x||_P <= start max |x|."""
        self.spread = float(self.dual(np.eye(size)).max())
        """max |x| <= spread ||x||_P."""

    def norms(self, columns: Array) -> Array:
        """An upper bound on ||c||_P for each column."""
        size = np.abs(columns)
        error = 1e-13 * len(columns) * (size * (np.abs(self.P) @ size)).sum(axis=0)
        return np.sqrt((columns * (self.P @ columns)).sum(axis=0) + error) + FLOOR


@dataclass(frozen=True)
class LinearBlock:
    """x+ = A x + B u, y = C x + D u, or y = C x+ + D u if `advanced`.

    The witness is P and a rate with A' P A < rate^2 P.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    advanced: bool = False

    def check(self, witness: Weights) -> Proof:
        A, sizes = self.A, (len(self.A), len(self.C))
        try:
            metric = Metric(witness, len(A))
            P, size = metric.P, np.abs(metric.P)
            Definite(metric.rate**2 * P - A.T @ P @ A, size + np.abs(A.T) @ size @ np.abs(A))
        except Unproved:
            radius = np.abs(np.linalg.eigvals(A)).max()
            return Proof.unrestricted(
                *sizes, Condition.below_one("Lyapunov", "delta_iss", max(radius, 1.0)), None
            )
        condition = Condition.below_one("Lyapunov", "delta_iss", metric.rate)
        return Proof.unrestricted(*sizes, condition, _ImpulseResponse(self, metric).response)


class _ImpulseResponse:
    """Gains as |D| + sum_k r^-(k+1) |C A^k B|, with the metric bounding the tail and the rounding."""

    def __init__(self, block: LinearBlock, metric: Metric) -> None:
        self.block, self.metric = block, metric
        self.steps = int(np.clip(np.log(1e-5) / np.log(metric.rate), 1, LONGEST_RESPONSE))

    @cached_property
    def _sums(self) -> tuple[Array, Array, Array]:
        """|C A^k B| (steps, ny, nu); and per input, in the metric, each step's rounding and A^steps B."""
        A, X = self.block.A, self.block.B
        powers = np.empty((self.steps, *X.shape))
        for k in range(self.steps):
            powers[k], X = X, A @ X
        relative = 4 * len(A) * EPS
        sizes = lengths(powers, axis=1)
        C = self.block.C
        terms = np.abs(C @ powers) + relative * lengths(C, axis=1)[:, None] * sizes[:, None]
        return (
            terms,
            relative * np.linalg.norm(A) * np.sqrt(norm2(self.metric.P)) * sizes,
            self.metric.norms(X),
        )

    def response(self, rate: float) -> Response:
        metric = self.metric
        if not rate > metric.rate:
            raise Unproved
        terms, rounding, remainder = self._sums
        growth = rate ** -np.arange(1.0, self.steps + 1)
        tail = (growth @ rounding + growth[-1] * remainder) / (rate - metric.rate)
        readout = metric.dual(self.block.C)
        through_state = np.tensordot(growth, terms, 1) + np.outer(readout, tail)
        gain = np.abs(self.block.D) + (rate if self.block.advanced else 1.0) * through_state
        state_gain = metric.spread * metric.norms(self.block.B) / (rate - metric.rate)
        return Response(readout * metric.start, gain, metric.spread * metric.start, state_gain)


@dataclass(frozen=True)
class LureBlock:
    """A linear system in feedback with neurons whose slopes lie in [0, 1]:

        x+ = A x + B1 w + B2 u,    w = psi(v),    v = C1 x + D11 w + D12 u,    y = C x+ or C x

    The witness is P, a diagonal Lam >= 0 and a rate that make this positive definite:

        N = [[rate^2 P, -C1' Lam], [-Lam C1, 2 Lam - Lam D11 - D11' Lam]] - [A B1]' P [A B1]

    Since dw' Lam (dv - dw) >= 0, it follows that ||dx+||_P^2 <= rate^2 ||dx||_P^2 + c_j du_j^2 when
    only input j differs, where c_j = ||B2_j||_P^2 + S_j' N^-1 S_j and S = [A B1]' P B2 + [0; Lam D12].
    """

    A: Array
    B1: Array
    B2: Array
    C1: Array
    D11: Array
    D12: Array
    C: Array

    def check(self, witness: Weights) -> Proof:
        sizes = len(self.A), len(self.C)
        try:
            metric = Metric(witness, len(self.A))
            lam = witnessed(witness, "Lam", len(self.C1))
            if (lam < 0).any():
                raise Unproved
            drive = self._drive(metric, lam)
        except Unproved:
            return Proof.unrestricted(*sizes, Condition.below_one("LMI", "delta_iss", np.inf), None)
        readout = metric.dual(self.C)

        def response(rate: float) -> Response:
            if not rate > metric.rate:
                raise Unproved
            forced = drive / np.sqrt((rate - metric.rate) * (rate + metric.rate))
            gain = np.outer(readout, forced)
            return Response(
                readout * metric.start, gain, metric.spread * metric.start, metric.spread * forced
            )

        return Proof.unrestricted(*sizes, Condition.below_one("LMI", "delta_iss", metric.rate), response)

    def _drive(self, metric: Metric, lam: Array) -> Array:
        """sqrt(c_j) for each input, once N is shown to be positive definite."""
        n, q = self.B1.shape
        P, step = metric.P, np.hstack([self.A, self.B1])
        sector = np.vstack([np.zeros((n, n + q)), lam[:, None] * np.hstack([-self.C1, np.eye(q) - self.D11])])
        storage = np.pad(metric.rate**2 * P, (0, q))
        N = Definite(
            storage + sector + sector.T - step.T @ P @ step,
            np.abs(storage) + np.abs(sector) + np.abs(sector.T) + np.abs(step.T) @ np.abs(P) @ np.abs(step),
        )
        direct = np.vstack([np.zeros_like(self.B2), lam[:, None] * self.D12])
        S = step.T @ P @ self.B2 + direct
        terms = np.abs(step.T) @ np.abs(P) @ np.abs(self.B2) + np.abs(direct)
        rounding = 4 * (n + q) * EPS * N.dual(np.eye(n + q)) @ terms
        return np.hypot(metric.norms(self.B2), N.dual(S.T) + rounding)
