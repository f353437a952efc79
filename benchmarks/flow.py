"""Flow functions of the Van der Pol oscillator, against the authors' way of training them.

    python -m benchmarks.flow [--seconds 60] [--patience 60]

120 noise-free runs of 15 s train, and 30 validate. The error of an unseen run is its mean squared state
distance. The authors' scheme is written here in plain torch: every sample reruns the LSTM from time 0.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch

from steadyplant.identification import ModelSpec, pose, train, warm_up
from steadyplant.logs import ReadOptions, read_log
from steadyplant.models.core import ModelCore
from steadyplant.models.flow import FlowRun
from steadyplant.plants import VAN_DER_POL, make_log

PERIOD, TARGET = VAN_DER_POL.sample_time, 1e-3
Run = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The initial state, inputs, times and states."""


def runs(count: int, horizon: float, seed: int) -> list[Run]:
    rng, made = np.random.default_rng(seed), []
    for _ in range(count):
        x0, u = rng.standard_normal(2), VAN_DER_POL.excitation(rng, round(horizon / PERIOD))
        times = (np.arange(200) + rng.random(200)) * horizon / 200
        made.append((x0, u, times, VAN_DER_POL.states_at(times, u, x0)))
    return made


def errors(predict: Callable[[Run], np.ndarray], unseen: list[Run]) -> np.ndarray:
    return np.array([((predict(run) - run[3]) ** 2).sum(axis=1).mean() for run in unseen])


def describe(found: np.ndarray) -> str:
    return f"median {np.median(found):.2g}, mean {found.mean():.2g}, worst {found.max():.2g}"


def ours(seconds: float) -> Callable[[Run], np.ndarray]:
    log = read_log([("log.csv", make_log(VAN_DER_POL, runs=150).write_csv().encode())], ReadOptions())
    spec = {
        "architecture": {"family": "flow", "control_period": PERIOD},
        "split": {"test": 0, "validation": 0.2},
        "training": {"max_seconds": seconds, "refit": False},
    }
    model: ModelCore = train(
        pose(ModelSpec.model_validate({"inputs": ["u"], "outputs": ["x1", "x2"]} | spec), log)
    )

    def predict(run: Run) -> np.ndarray:
        (x1, x2), u, times, _ = run
        asked = FlowRun(initial={"x1": x1, "x2": x2}, inputs={"u": u[:, 0].tolist()}, times=times.tolist())
        return np.array(list(model.flow(asked).outputs.values())).T

    return predict


class AuthorsModel(torch.nn.Module):
    """The sizes of their Van der Pol example: 16 units, and three hidden layers of 16 on each side."""

    def __init__(self) -> None:
        super().__init__()

        def perceptron(inputs: int, outputs: int) -> torch.nn.Sequential:
            hidden = [part for n in (inputs, 16, 16) for part in (torch.nn.Linear(n, 16), torch.nn.Tanh())]
            return torch.nn.Sequential(*hidden, torch.nn.Linear(16, outputs))

        self.encoder, self.cell, self.decoder = perceptron(2, 16), torch.nn.LSTM(2, 16), perceptron(16, 2)

    def forward(self, x0: torch.Tensor, u: torch.Tensor, times: torch.Tensor) -> torch.Tensor:
        whole, samples = (times / PERIOD).long().clamp(max=u.shape[1] - 1), torch.arange(len(times))
        tau = (times / PERIOD - whole)[:, None]
        drive = torch.stack([u.T, torch.ones_like(u.T)], dim=2)
        drive[whole, samples, 1] = tau[:, 0]
        h0 = self.encoder(x0)[None]
        h = torch.cat([h0, self.cell(drive, (h0, torch.zeros_like(h0)))[0]])
        return self.decoder((1 - tau) * h[whole, samples] + tau * h[whole + 1, samples])


def as_samples(made: list[Run]) -> list[torch.Tensor]:
    columns = [(np.tile(x0, (len(t), 1)), np.tile(u[:, 0], (len(t), 1)), t, x) for x0, u, t, x in made]
    return [
        torch.tensor(np.concatenate(column), dtype=torch.float32) for column in zip(*columns, strict=True)
    ]


def authors(seconds: float, unseen: list[Run]) -> None:
    """Adam on shuffled samples. The rate is higher than theirs and falls to zero, which is quicker here."""
    torch.manual_seed(0)
    model, (*given, states) = AuthorsModel(), as_samples(runs(120, 15, seed=2))
    optimiser, started = torch.optim.Adam(model.parameters()), time.perf_counter()
    while (done := (time.perf_counter() - started) / seconds) < 1:
        batch = torch.randint(len(states), (128,))
        optimiser.param_groups[0]["lr"] = 5e-3 * (1 - done)
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(model(*(column[batch] for column in given)), states[batch]).backward()
        optimiser.step()
    found = errors(lambda run: model(*as_samples([run])[:3]).detach().numpy(), unseen)
    print(f"the authors' scheme after {seconds:g} s: {describe(found)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--patience", type=float, default=60, help="seconds for the authors' scheme")
    asked = parser.parse_args()
    warm_up()
    unseen = runs(100, 15, seed=1)
    predict = ours(asked.seconds)
    print(f"after {asked.seconds:g} s: {describe(errors(predict, unseen))}")
    print(f"at horizon 100: {describe(errors(predict, runs(50, 100, seed=3)))}", flush=True)
    for seconds in (1, 1.5, 2, 3, 5, 8, 12, 20):
        started = time.perf_counter()
        predict = ours(seconds)
        taken, found = time.perf_counter() - started, errors(predict, unseen)
        print(f"after {taken:.1f} s: {describe(found)}", flush=True)
        if np.median(found) <= TARGET:
            break
    authors(asked.patience, unseen)


if __name__ == "__main__":
    main()
