"""A least-squares ARX model, reduced by balanced truncation and refined by Levenberg-Marquardt."""

from collections.abc import Callable, Sequence

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.families.arx import Arx
from steadyplant.families.family import Ports, as_part
from steadyplant.families.linear.check import block
from steadyplant.families.linear.equations import Linear
from steadyplant.families.recipe import Layout, Optimiser, Recipe, Survey
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import lyapunov

_MOST_STATES = 128
_LAGS = (10, 24)
"""The fit shrinks those that it does not need, so fewer are not worth trying."""


def witness(_: Linear, ports: Ports, weights: Weights, __: Box) -> Weights:
    return as_part(lyapunov(block(ports, weights)), "lyapunov")


def balanced(A: Array, B: Array, C: Array, order: int) -> tuple[Array, Array, Array]:
    """The `order` states of a stable system that matter most between its inputs and outputs.

    If it has fewer that matter at all, the rest are left unconnected.
    """
    reach, sight = _gramian_root(A, B), _gramian_root(A.T, C.T)
    U, hankel, Vh = np.linalg.svd(sight.T @ reach)
    kept = min(order, int((hankel > 1e-7 * hankel[0]).sum()))
    root = np.sqrt(hankel[:kept])
    spare = ((0, 0), (0, order - kept))
    into, out_of = np.pad(sight @ U[:, :kept] / root, spare).T, np.pad(reach @ Vh[:kept].T / root, spare)
    return into @ A @ out_of, into @ B, C @ out_of


def _gramian_root(A: Array, B: Array) -> Array:
    """L with L L' = sum_k A^k B B' A'^k, by doubling the number of terms."""
    for _ in range(20):
        B = np.linalg.qr(np.hstack([B, A @ B]).T).R.T
        A = A @ A
        if np.abs(A).max() < 1e-9:
            break
    return B


class LinearRecipe(Recipe[Linear]):
    conditions = ("Lyapunov",)
    places = 10
    looped = ("A",)
    surely_certified = False
    learning_rate = 1e-3

    @property
    def optimiser(self) -> Optimiser | None:
        return None if self.architecture.refine is False else "levenberg_marquardt"

    @property
    def plain(self) -> bool:
        return self.optimiser is None

    def candidates(self, survey: Survey, error_of: Callable[[Linear], float]) -> list[Linear]:
        nu, ny = self.ports.nu, self.ports.ny
        affordable = max(min(survey.rows // (4 * (nu + ny)), _MOST_STATES // ny), 1)
        starts = [
            self.sized(lags=lags, order=(self.architecture.lags or lags) * ny).model_copy(
                update={"refine": False}
            )
            for lags in (min(lags, affordable) for lags in _LAGS)
        ]
        best = min(dict.fromkeys(starts), key=error_of)
        if self.architecture.refine is False:
            return [best]
        longest = max(start.size("lags") for start in starts)
        orders = [
            order for order in (2, 1, 3, 4, 6, 9, 14, 20) if order <= min(longest * ny, 4 + 2 * (nu + ny))
        ]

        def start(order: int, lags: int) -> Linear:
            return self.sized(order=order, lags=lags).model_copy(update={"refine": False})

        reduced = [
            min(start(order, best.size("lags")), start(order, longest), key=error_of) for order in orders
        ]
        refined = [each.model_copy(update={"refine": True}) for each in reduced]
        return refined if self.architecture.refine else [best, min(reduced, key=error_of), *refined]

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        arx = Arx.fit(records, self.architecture.size("lags"), self.ports.feedthrough)
        arx = arx.stable(radius=1 - 0.5 / max(map(len, records)))
        A, B, C, D = arx.state_space()
        A, B, C = balanced(A, B, C, self.architecture.size("order"))
        offset = np.linalg.solve(np.eye(self.ports.ny) - arx.a.sum(axis=0), arx.c)
        return {"A": A, "B": B, "C": C, "by": offset} | ({"D": D} if self.ports.feedthrough else {})

    def matrices(self) -> Layout:
        n, nu = self.architecture.size("order"), self.ports.nu
        direct = [("D", nu)] if self.ports.feedthrough else []
        return {"A": [("A", n), ("B", nu)], "C": [("C", n), *direct, ("by", None)]}
