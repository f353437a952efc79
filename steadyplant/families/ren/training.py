"""The direct parametrisation of Revay, Wang and Manchester, which meets the LMI whatever its parameters.

With free X and Y, the positive definite H = X X' + eps I is read, in blocks of sizes (n, q, n), as

    [[E + E' - P / rate^2,   -C1' / 2,                (E A)' ],
     [-C1 / 2,               I - (D11 + D11') / 2,    (E B1)'],
     [E A,                   E B1,                    P      ]]

and Y - Y' is the skew part of 2 E. The LMI then holds with E' P^-1 E and Lam = I / 2. The middle rows
of X are held to a length of at most 1, so the true middle block is no smaller than H's.
"""

from collections.abc import Callable, Sequence

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.base.record import Record
from steadyplant.engine import Tensor, concatenate
from steadyplant.families.ensemble import Groups, Shared
from steadyplant.families.family import Ports, as_part
from steadyplant.families.recipe import Layout, Parametrised, Recipe, Survey, split_all
from steadyplant.families.ren.check import block
from steadyplant.families.ren.equations import Ren
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import lmi

_EPS = 1e-7
_RATE = 1 - 1e-5
"""The slowest that it can learn. The rate that is certified is sought afterwards."""
_SLOPE = 1.02
"""It trains as if a neuron could be this steep, which leaves the search for a witness some room."""


def witness(_: Ren, __: Ports, weights: Weights, ___: Box) -> Weights:
    """With the best scaling that the search finds, or else the one that training held it to."""
    return as_part(lmi(block(weights)) or lmi(block(weights), np.ones(len(weights["bv"]))), "lmi")


def _gram(X: Tensor) -> Tensor:
    """X X' + eps I, with each pair of equal entries worked out once."""
    i, j = np.triu_indices(len(X))
    places = np.empty((len(X), len(X)), int)
    places[i, j] = places[j, i] = np.arange(len(i))
    return ((X[i] * X[j]).sum(1) + _EPS * (i == j))[places]


def _solve(E: Tensor, right: Tensor) -> Tensor:
    """E^-1 right, by Gauss-Jordan elimination. It needs no pivoting, as E + E' is positive definite."""
    M = concatenate([E, right], 1)
    for row in range(len(E)):
        pivot = M[row : row + 1, 1:] / M[row : row + 1, :1]
        others = M[:, 1:] - M[:, :1] * pivot
        M = concatenate([others[:row], pivot, others[row + 1 :]])
    return M


class RenRecipe(Recipe[Ren]):
    conditions = ("LMI",)
    places = 2
    learning_rate = 8e-3

    def candidates(self, survey: Survey, error_of: Callable[[Ren], float]) -> list[Ren]:
        extra = min((self.ports.nu + self.ports.ny) // 3, 6)
        shapes = [(10, 12), (8, 16), (4, 12)] if survey.rows > 3000 else [(4, 8), (6, 8), (6, 12)]
        return [self.sized(order=n + 2 * extra, neurons=q + extra) for n, q in shapes]

    def matrices(self) -> Layout:
        """Those that are in no loop, and so are free."""
        n, q, nu = self.architecture.size("order"), self.architecture.size("neurons"), self.ports.nu
        return {
            "B2": [("B2", nu), ("bx", None)],
            "D12": [("D12", nu), ("bv", None)],
            "C2": [("C2", n), ("D21", q), ("D22", nu), ("by", None)],
        }

    def widened(self, members: int) -> Ren | None:
        n, q = (members * self.architecture.size(name) for name in ("order", "neurons"))
        return Ren(order=n, neurons=q) if n <= 32 and q <= 64 else None

    def axes(self) -> dict[str, Sequence[Groups]]:
        x, w = [self.architecture.size("order")], [self.architecture.size("neurons")]
        u, y = [Shared(self.ports.nu)], [Shared(self.ports.ny)]
        return {
            name: (rows, *columns)
            for rows, names in ((x, "A B1 B2 bx"), (w, "C1 D11 D12 bv"), (y, "C2 D21 D22 by"))
            for name, columns in zip(names.split(), ([x], [w], [u], []), strict=True)
        }

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        n, q = self.architecture.size("order"), self.architecture.size("neurons")
        nu, poles = self.ports.nu, survey.starting_poles(-(-n // 2), rng)
        A = np.kron(np.diag(poles.real), np.eye(2)) + np.kron(np.diag(poles.imag), [[0, 1], [-1, 0]])
        # With these, neither the size of a state nor the gain of its loop depends on its pole.
        damping = np.repeat(1 - np.abs(poles), 2)[:n, None]
        w = {name: rng.normal(size=[groups[0] for groups in axes]) for name, axes in self.axes().items()}
        spread = 1.5 / np.sqrt(n + nu)
        sizes = {"B1": 0.5 * damping / np.sqrt(q), "B2": 0.35 * np.sqrt(damping), "bx": 0.0}
        sizes |= {"C1": spread, "D11": 0.03 * np.tri(q, k=-1), "D12": spread, "bv": spread}
        return self._contracting({name: sizes.get(name, 0.1) * w[name] for name in w} | {"A": A[:n, :n]})[0]

    def _contracting(self, weights: Weights) -> tuple[Weights, Weights]:
        """The least shrunk of these weights that the parametrisation reaches, and their witness."""
        for factor in (1.0, 0.99, 0.9, 0.6, 0.3, 0.03, 0.0):
            w = self.shrink(weights, factor)
            steeper = {name: _SLOPE * w[name] for name in ("C1", "D11")}
            # The outputs are left out, so that the witness of x stands alone.
            no_outputs = {name: w[name][:0] for name in ("C2", "D21", "D22")}
            if found := lmi(block(w | steeper | no_outputs), np.ones(len(w["bv"]))):
                break
        return w, found

    def parameters(self, weights: Weights) -> Weights:
        w, found = self._contracting(weights)
        E, C1, D11 = _RATE**2 * found["P"], _SLOPE / 2 * w["C1"], _SLOPE / 2 * np.tril(w["D11"], -1)
        step = E @ np.hstack([w["A"], w["B1"]])
        loop = np.block([[E, -C1.T], [-C1, np.eye(len(C1)) - D11 - D11.T]])
        values, vectors = np.linalg.eigh(np.block([[loop, step.T], [step, _RATE**2 * E]]))
        X = vectors * np.sqrt(np.maximum(values - _EPS, 0.0)) @ vectors.T
        return super().parameters(w) | {"X": X, "Y": np.zeros_like(E)}

    def parametrise(self, parameters: dict[str, Tensor]) -> Parametrised:
        n, q = self.architecture.size("order"), self.architecture.size("neurons")
        X, Y = parameters["X"], parameters["Y"]
        neurons = X[n : n + q]
        # No row is then longer than 1, and one of length 1 stays as it is.
        neurons = neurons * (2 / (1 + (neurons * neurons).sum(1)))[:, None]
        H = _gram(concatenate([X[:n], neurons, X[n + q :]]))
        E = 0.5 * (H[:n, :n] + H[n + q :, n + q :] / _RATE**2 + Y - Y.T)
        step, argument = _solve(E, H[n + q :, : n + q]), -2 / _SLOPE * H[n : n + q, : n + q]
        loop = {
            "A": step[:, :n],
            "B1": step[:, n:],
            "C1": argument[:, :n],
            "D11": argument[:, n:] * np.tri(q, k=-1),
        }
        return Parametrised(split_all(self.matrices(), parameters) | loop)

    def shrink(self, weights: Weights, factor: float) -> Weights:
        """Weakens the loops through the neurons, and only as a last resort moves the poles."""
        factors = {"B1": factor, "D11": factor, "A": min(factor / 0.3, 1.0)}
        return weights | {name: share * weights[name] for name, share in factors.items()}
