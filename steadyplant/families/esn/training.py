"""A random sparse reservoir, and a readout by ridge regression with the measured outputs fed back."""

from collections.abc import Callable, Sequence

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.base.record import Record
from steadyplant.engine import Graph, Simulator
from steadyplant.families.arx import bridged
from steadyplant.families.esn.equations import Esn
from steadyplant.families.family import Ports, Scope
from steadyplant.families.recipe import Layout, Optimiser, Recipe, Survey
from steadyplant.stability.intervals import Box
from steadyplant.stability.search import balance

_RESERVOIR_NORM = 0.9
_MOST_ROWS = 200_000
_BLOCK = 4096


def witness(esn: Esn, _: Ports, w: Weights, __: Box) -> Weights:
    loop = w["Wx"] + w["Wy"] @ w["Wout1"]
    return {"d": np.ones(len(loop)) if np.linalg.norm(loop, 2) < 0.99 else balance(loop[None])}


class EsnRecipe(Recipe[Esn]):
    conditions = (
        "scaled norm",
        "A.2",
    )
    places = 2
    looped = ("Wx", "Wy")

    @property
    def optimiser(self) -> Optimiser | None:
        return None

    def candidates(self, survey: Survey, error_of: Callable[[Esn], float]) -> list[Esn]:
        """One sweep over the settings, each in turn, on a small reservoir."""
        leak = float(np.clip(12 / survey.memory, 0.01, 1.0))
        choices = {
            "leak": sorted({leak, leak / 3, min(3 * leak, 1.0), 1.0}),
            "input_scaling": [0.3, 0.1, 1.0],
            "feedback_scaling": [0.0, 0.1],
            "ridge": [1e-6, 1e-8, 1e-4, 1e-2],
        }
        best = self.sized(units=48, **{name: values[0] for name, values in choices.items()})
        for name, values in choices.items():
            if getattr(self.architecture, name) is None:
                best = min((best.model_copy(update={name: value}) for value in values), key=error_of)
        return [best, best.model_copy(update={"units": self.architecture.units or 144})]

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        esn, nu, ny = self.architecture, self.ports.nu, self.ports.ny
        n = esn.size("units")
        # Few links a unit, in signed permutations: the norm, which the certificate needs below 1, then
        # stays near the spectral radius, which gives the memory.
        Wx = sum(
            size * rng.choice([-1.0, 1.0], n) * np.eye(n)[rng.permutation(n)] for size in (1.0, 0.15, 0.15)
        )
        weights = {
            "Wx": _RESERVOIR_NORM * Wx / np.linalg.norm(Wx, 2),
            "Wu": esn.size("input_scaling") * rng.normal(0, nu**-0.5, (n, nu)),
            "Wy": esn.size("feedback_scaling") * rng.normal(0, ny**-0.5, (n, ny)),
            "bx": rng.normal(0, 0.3, n),
        }
        for shrinking in (1.0, 0.1, 0.01, 0.0):
            fitted = self._with_readout(weights | {"Wy": shrinking * weights["Wy"]}, records, survey)
            if (
                self.goal.stability == "none"
                or not fitted["Wy"].any()
                or np.linalg.norm(fitted["Wx"] + fitted["Wy"] @ fitted["Wout1"], 2) < 0.99
            ):
                break
        return fitted

    def _with_readout(self, weights: Weights, records: Sequence[Record], survey: Survey) -> Weights:
        esn, nu, ny = self.architecture, self.ports.nu, self.ports.ny
        n = esn.size("units")
        # The same reservoir, with the measured outputs as further inputs and nothing fed back.
        graph = Graph()
        esn.step(
            Scope(graph), Ports(self.ports.inputs + self.ports.outputs, ("",), False), graph.input(nu + ny)
        )
        silent = {name: np.zeros(slots.shape) for name, slots in graph.weights.items()}
        forcing = {"Wx": weights["Wx"], "Wu": np.hstack([weights["Wu"], weights["Wy"]]), "bx": weights["bx"]}
        reservoir = Simulator.of(graph, silent | forcing)

        ahead = int(self.ports.feedthrough)
        gram, moments = np.zeros((ny, n + nu + 1, n + nu + 1)), np.zeros((ny, n + nu + 1))
        share = min(_MOST_ROWS / sum(map(len, records)), 1.0)
        for record in (record[: int(share * len(record)) + 1] for record in records):
            teacher = np.pad(bridged(record.outputs), ((ahead, 0), (0, 0)), mode="edge")[: len(record)]
            drive = np.hstack([record.inputs, np.nan_to_num(teacher)])
            usable = np.isfinite(record.outputs)
            usable[: min(survey.memory, len(record) // 4)] = False
            state = reservoir.run(np.tile(drive[0], (survey.memory, 1)), np.zeros(reservoir.nx)).state
            for rows in (slice(start, start + _BLOCK) for start in range(0, len(record), _BLOCK)):
                states = reservoir.trajectory(drive[rows], state).state
                state = states[-1]
                X = np.column_stack(
                    [states[1:, : n + nu] if ahead else states[:-1, : n + nu], np.ones(len(states) - 1)]
                )
                for pattern in {column.tobytes(): column for column in usable[rows].T}.values():
                    alike = (usable[rows] == pattern[:, None]).all(axis=0)
                    seen = X if pattern.all() else X[pattern]
                    gram[alike] += seen.T @ seen
                    moments[alike] += record.outputs[rows][pattern][:, alike].T @ seen
        ridge = esn.size("ridge") * np.maximum(gram[:, -1:, -1:], 1) * np.eye(n + nu + 1)
        readout = np.linalg.solve(gram + ridge, moments[:, :, None])[:, :, 0]
        return weights | {"Wout1": readout[:, :n], "Wout2": readout[:, n:-1], "by": readout[:, -1]}

    def matrices(self) -> Layout:
        n, nu, ny = self.architecture.size("units"), self.ports.nu, self.ports.ny
        return {
            "Wx": [("Wx", n), ("Wu", nu), ("Wy", ny), ("bx", None)],
            "Wout1": [("Wout1", n), ("Wout2", nu), ("by", None)],
        }
