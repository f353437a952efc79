"""Training against its peers, on Silverbox.

    python -m benchmarks.training accuracy --data DIR [--patience 60]
    python -m benchmarks.training esn --data DIR
    python -m benchmarks.training cores --data DIR

`accuracy` finds the time to a test RMSE of 0.36 mV on one core: ours is given ever longer budgets, and torch
`patience`, with the learning rate scheduled to fit. The peers start from the zero state, so for all sides
the first 300 test rows are not scored. jax-sysid pins an old JAX, so `make bench` gives it an environment.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from steadyplant.base.record import Record
from steadyplant.engine import Graph, Simulator
from steadyplant.families.esn.equations import Esn
from steadyplant.families.esn.training import EsnRecipe
from steadyplant.families.family import Ports, Scope
from steadyplant.families.recipe import Goal, Survey
from steadyplant.identification import ModelSpec, Monitor, pose, train, warm_up
from steadyplant.logs import Log, ReadOptions, read_log
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box

TARGET, SKIPPED = 0.36, 300


class Silverbox:
    def __init__(self, data: Path) -> None:
        self.folder = data / "silverbox"
        self.log: Log = read_log([("train.csv", (self.folder / "train.csv").read_bytes())], ReadOptions())
        frames = (
            pl.read_csv(self.folder / name, infer_schema_length=None) for name in ("train.csv", "test.csv")
        )
        training, test = (frame.select("u", "y").to_numpy() for frame in frames)
        self.offset, self.scale = training.mean(axis=0), training.std(axis=0)
        self.training, self.test = ((table - self.offset) / self.scale for table in (training, test))

    def millivolts(self, normalised: np.ndarray) -> float:
        return (
            1e3
            * self.scale[1]
            * float(np.sqrt(np.mean((normalised.ravel() - self.test[:, 1])[SKIPPED:] ** 2)))
        )

    def train(self, threads: int = 1, **spec: object) -> ModelCore:
        spec = {"inputs": ["u"], "outputs": ["y"], "split": {"test": 0}} | spec
        return train(pose(ModelSpec.model_validate(spec), self.log), Monitor(threads=threads))

    def score(self, model: ModelCore) -> float:
        y = model.simulate({"u": self.test[:, 0] * self.scale[0] + self.offset[0]}).outputs["y"]
        return self.millivolts((np.array(y) - self.offset[1]) / self.scale[1])


def torch_lstm(box: Silverbox, seconds: float) -> float:
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    cell, head = torch.nn.LSTM(1, 32), torch.nn.Linear(32, 1)
    optimiser = torch.optim.Adam([*cell.parameters(), *head.parameters()], fused=True)
    table, started = torch.tensor(box.training, dtype=torch.float32), time.perf_counter()
    while (done := (time.perf_counter() - started) / seconds) < 1:
        windows = table[torch.randint(len(table) - 500, (1, 16)) + torch.arange(500)[:, None]]
        optimiser.param_groups[0]["lr"] = 1e-2 * (1 - done)
        optimiser.zero_grad()
        (head(cell(windows[..., :1])[0]) - windows[..., 1:])[150:].square().mean().sqrt().backward()
        optimiser.step()
    return box.millivolts(head(cell(torch.tensor(box.test[:, :1], dtype=torch.float32))[0]).detach().numpy())


def time_to_target(name: str, error_after: Callable[[float], float], budgets: list[float]) -> None:
    for budget in budgets:
        started = time.perf_counter()
        error = error_after(budget)
        print(f"{name}: {error:.3f} mV after {time.perf_counter() - started:.1f} s", flush=True)
        if error <= TARGET:
            return


def accuracy(box: Silverbox, asked: argparse.Namespace) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    one_size = {"batch": 16}
    for name, spec in {
        "gru 16, no certificate": {"architecture": {"family": "gru", "units": [16]}, "stability": "none"},
        "ssm, certified": {
            "architecture": {"family": "ssm", "layers": 6, "modes": 2, "hidden": 8, "width": 4}
        },
    }.items():

        def error_after(seconds: float, spec: dict = spec) -> float:
            return box.score(box.train(training=one_size | {"max_seconds": seconds}, **spec))

        time_to_target(name, error_after, [1, 1.5, 2, 3, 5, 8, 12, 20])
    time_to_target("torch.nn.LSTM 32, Adam", lambda seconds: torch_lstm(box, seconds), [asked.patience])
    peer = Path(sys.prefix, "jax-sysid/bin/python"), Path(__file__).with_name("peer_jax_sysid.py")
    subprocess.run([*peer, box.folder, str(asked.evaluations)], check=True)


def esn(box: Silverbox, _: argparse.Namespace) -> None:
    from reservoirpy.nodes import Reservoir, Ridge

    u, y = box.training[:, :1], box.training[:, 1:]

    def ours(esn: Esn) -> float:
        ports, graph = Ports(("u",), ("y",), True), Graph()
        recipe = EsnRecipe(esn, ports, Goal("delta_iss", Box.around_zero(1)))
        survey = Survey(len(u), SKIPPED, np.empty(0))
        weights = recipe.initial([Record(np.arange(len(u)), u, y)], survey, np.random.default_rng(0))
        graph.output(esn.step(Scope(graph), ports, graph.input(1)))
        simulator = Simulator.of(graph, weights)
        return box.millivolts(simulator.run(box.test[:, :1], np.zeros(simulator.nx)).outputs)

    def peer(esn: Esn) -> float:
        model = Reservoir(esn.units, lr=1.0, sr=0.9, input_scaling=0.1, seed=0) >> Ridge(1e-8 * len(u))
        return box.millivolts(model.fit(u, y, warmup=SKIPPED).run(box.test[:, :1]))

    def whole_job(esn: Esn) -> float:
        return box.score(box.train(architecture=esn))

    print("| Units | Fit and run | reservoirpy | A whole job |\n|---|---|---|---|")
    for units in (50, 200, 500):
        sizes, cells = Esn(units=units, leak=1.0, input_scaling=0.1, feedback_scaling=0.0, ridge=1e-8), []
        for side in (ours, peer, whole_job):
            started, error = time.perf_counter(), side(sizes)
            cells.append(f"{time.perf_counter() - started:.2f} s, {error:.1f} mV")
        print(f"| {units} | {' | '.join(cells)} |")


def cores(box: Silverbox, _: argparse.Namespace) -> None:
    def seconds(threads: int, steps: int | None) -> float:
        started = time.perf_counter()
        box.train(threads, architecture={"family": "gru", "units": [16]}, training={"steps": steps})
        return time.perf_counter() - started

    for steps in (3000, None):
        one, two = np.median([[seconds(threads, steps) for threads in (1, 2)] for _ in range(3)], axis=0)
        print(f"{steps or 'default'} steps: one core {one:.1f} s, two {two:.1f} s: {one / two:.2f}x")


def main() -> None:
    tables = {table.__name__: table for table in (accuracy, esn, cores)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=tables)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--patience", type=float, default=60, help="seconds for torch")
    parser.add_argument("--evaluations", type=int, default=1000, help="of L-BFGS, for jax-sysid")
    asked = parser.parse_args()
    warm_up()
    tables[asked.table](Silverbox(asked.data), asked)


if __name__ == "__main__":
    main()
