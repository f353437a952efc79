"""Starts from an ARX model in the bypass, and is held to the circle criterion by a penalty."""

from collections.abc import Callable, Sequence

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.base.record import Record
from steadyplant.engine import Tensor, concatenate
from steadyplant.families.arx import Arx
from steadyplant.families.family import Ports, as_part
from steadyplant.families.nnarx.check import block
from steadyplant.families.nnarx.equations import Nnarx
from steadyplant.families.recipe import (
    Layout,
    Parametrised,
    Recipe,
    Survey,
    norm2_bound,
    random_matrices,
    split_all,
)
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import lmi


def witness(nnarx: Nnarx, ports: Ports, weights: Weights, _: Box) -> Weights:
    return as_part(lmi(block(nnarx, ports.ny, weights)), "lmi")


class NnarxRecipe(Recipe[Nnarx]):
    conditions = (
        "LMI",
        "A.1",
    )
    surely_certified = False
    learning_rate = 3e-3

    def candidates(self, survey: Survey, error_of: Callable[[Nnarx], float]) -> list[Nnarx]:
        units = 8 if survey.rows < 3000 else 12
        return [self.sized(lags=max(min(lags, 16 // self.ports.ny), 1), units=[units]) for lags in (3, 6)]

    def matrices(self) -> Layout:
        lags, units = self.architecture.size("lags"), self.architecture.size("units")
        Y, V = lags * self.ports.ny, (lags + 1) * self.ports.nu
        inner: Layout = {
            f"U{i}": [(f"U{i}", below), (f"b{i}", None)] for i, below in enumerate(units[:-1], start=2)
        }
        last = [("U0", units[-1]), ("Ay", Y), ("Au", V), ("b0", None)]
        return {"Uy": [("Uy", Y), ("Uu", V), ("b1", None)], **inner, "U0": last}

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        lags, units = self.architecture.size("lags"), self.architecture.size("units")
        layout = self.matrices()
        weights = random_matrices(layout, dict(zip(layout, [*units, self.ports.ny], strict=True)), rng)
        if self.goal.condition == "A.1":
            return weights
        arx = Arx.fit(records, lags, self.ports.feedthrough).stable(radius=1 - 1 / survey.memory)
        b = arx.b if self.ports.feedthrough else np.roll(arx.b, -1, axis=0)
        bypass = {"Ay": np.hstack(list(arx.a[::-1])), "Au": np.hstack(list(b[::-1])), "b0": arx.c}
        return weights | bypass | {"U0": 0.1 * weights["U0"] / survey.memory}

    def parameters(self, weights: Weights) -> Weights:
        parameters = super().parameters(weights)
        if self.goal.stability != "none" and self.goal.condition != "A.1":
            block_ = block(self.architecture, self.ports.ny, weights)
            parameters["log_scaling"] = 0.5 * np.log(lmi(block_).get("Lam", np.ones(len(block_.C1))))[:, None]
        return parameters

    def parametrise(self, parameters: dict[str, Tensor]) -> Parametrised:
        w = split_all(self.matrices(), parameters)
        lags, units = self.architecture.size("lags"), self.architecture.size("units")
        if self.goal.stability == "none":
            return Parametrised(w)
        if self.goal.condition == "A.1":
            kappa = np.sqrt(lags) * norm2_bound(w["Uy"]) * norm2_bound(w["U0"])
            for layer in range(2, len(units) + 1):
                kappa = kappa * norm2_bound(w[f"U{layer}"])
            factor = 0.98 / np.maximum(kappa, 0.98)
            return Parametrised(
                w | {"Uy": w["Uy"] * factor, "Ay": np.zeros(w["Ay"].shape)}, [0.3 * (1 - factor)]
            )
        ny, n, q = self.ports.ny, lags * self.ports.ny, sum(units)
        rows = [
            np.eye(n - ny, n + q, k=ny),
            concatenate([w["Ay"], np.zeros((ny, q - units[-1])), w["U0"]], 1),
        ]
        start = 0
        for layer, size in enumerate(units, start=1):
            U = w["Uy"] if layer == 1 else w[f"U{layer}"]
            rows.append(
                concatenate([np.zeros((size, start)), U, np.zeros((size, n + q - start - U.shape[1]))], 1)
            )
            start += U.shape[1]
        d = concatenate([np.ones((n, 1)), np.exp(parameters["log_scaling"])])
        return Parametrised(w, loops=[(d * concatenate(rows) / d.T, n)])

    def shrink(self, weights: Weights, factor: float) -> Weights:
        """Moves the network's feedback into the bypass, at the slope 1/2, and draws in the bypass's poles."""
        through = weights["Uy"] / 2
        for layer in range(2, len(self.architecture.size("units")) + 1):
            through = weights[f"U{layer}"] @ through / 2
        ages = np.repeat(np.arange(self.architecture.size("lags"), 0, -1), self.ports.ny)
        Ay = (weights["Ay"] + (1 - factor) * weights["U0"] @ through) * min(2 * factor, 1.0) ** ages
        return weights | {"Uy": factor * weights["Uy"], "Ay": Ay}
