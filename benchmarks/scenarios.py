"""Scenarios a second for a 3x10 LSTM with 6 inputs and 12 outputs, against batched `torch.nn.LSTM`.

    python -m benchmarks.scenarios [--scenarios 5468] [--horizon 1000] [--repeats 3] [--million]

Both sides run the same weights in float32, draw random steps held for 10 to 50 samples, start from the zero
state, and keep each output's least and greatest value. torch gets its best batch size, and its best way to
use two cores. `from rest` also finds each scenario's state of rest, which torch is spared, and the whole job
adds the gradient search to that. Rates are the best of the repeats.
"""

import argparse
import resource
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from safetensors.torch import save
from threadpoolctl import threadpool_limits

from steadyplant.models.core import ModelCore
from steadyplant.models.importing import SignalsSpec, from_state_dict
from steadyplant.verification import ReachableSetSpec, reachable, verify
from steadyplant.verification.experiment import Experiment
from steadyplant.verification.spec import NearState
from steadyplant.verification.sweep import Sweep

INPUTS, UNITS, LAYERS, OUTPUTS = 6, 10, 3, 12
HOLD = 10, 50


def network() -> tuple[torch.nn.ModuleDict, ModelCore]:
    """Random weights, with the recurrent ones small enough for a certificate."""
    torch.manual_seed(0)
    parts = {"lstm": torch.nn.LSTM(INPUTS, UNITS, LAYERS), "head": torch.nn.Linear(UNITS, OUTPUTS)}
    peer = torch.nn.ModuleDict(parts).requires_grad_(False)
    for name, weight in peer.named_parameters():
        weight *= 0.1 if "weight_hh" in name else 1
    signals = SignalsSpec(inputs=[f"u{i}" for i in range(INPUTS)], outputs=[f"y{i}" for i in range(OUTPUTS)])
    return peer, from_state_dict(save(peer.state_dict()), signals)


@torch.inference_mode()
def torch_batch(peer: torch.nn.ModuleDict, horizon: int, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    most = horizon // HOLD[0] + 1
    switches = torch.randint(HOLD[0], HOLD[1] + 1, (most, size, INPUTS)).cumsum(0).clamp(max=horizon)
    which = torch.zeros(horizon + 1, size, INPUTS, dtype=torch.long).scatter_(0, switches, 1)[:-1].cumsum(0)
    inputs = (2 * torch.rand(most, size, INPUTS) - 1).gather(0, which)
    outputs = peer["head"](peer["lstm"](inputs)[0])
    return outputs.amin(0).amin(0), outputs.amax(0).amax(0)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def torch_rate(peer: torch.nn.ModuleDict, horizon: int, cores: int) -> float:
    """The best of several batch sizes, with the cores inside one batch or a batch on each."""

    def run(workers: int, size: int) -> None:
        with ThreadPoolExecutor(
            workers, initializer=torch.set_num_threads, initargs=(cores // workers,)
        ) as pool:
            list(pool.map(partial(torch_batch, peer, horizon), [size] * (1024 // size)))

    return 1024 / min(
        seconds(partial(run, workers, size)) for workers in {1, cores} for size in (128, 256, 512)
    )


def sweep(model: ModelCore, spec: ReachableSetSpec, scenarios: int, cores: int) -> None:
    with threadpool_limits(1, "blas"):
        experiment = Experiment(model, reachable.completed(model, spec, None))
        Sweep(experiment, scenarios).run(cores, lambda done, stage: None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scenarios", type=int, default=5468, help="The default is what a default job needs."
    )
    parser.add_argument("--horizon", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--million", action="store_true", help="Only run a million, and show the memory.")
    options = parser.parse_args()
    peer, model = network()
    count, repeats = options.scenarios, options.repeats
    resting = ReachableSetSpec(horizon=options.horizon, scenarios=count, epsilon=0.2)
    zero = resting.model_copy(update={"initial_state": NearState(state=[0.0] * model.simulator.nx)})

    if options.million:
        for count in (10_000, 1_000_000):
            taken = seconds(
                partial(verify, model, resting.model_copy(update={"scenarios": count}), threads=2)
            )
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{count:>9,} scenarios: {taken:.1f} s, peak memory {peak:.0f} MiB")
        return

    def rates(cores: int) -> list[float]:
        ours = (count / seconds(partial(sweep, model, spec, count, cores)) for spec in (zero, resting))
        return [torch_rate(peer, options.horizon, cores), *ours]

    # In turns, so that a slow spell of the machine hits every side alike.
    best = np.max([[rates(1), rates(2)] for _ in range(repeats)], axis=0)
    print(f"{'cores':>5} {'torch':>8} {'ours':>8} {'ratio':>6} {'from rest':>10}")
    for cores, (theirs, ours, rested) in enumerate(best, start=1):
        print(f"{cores:5} {theirs:8.0f} {ours:8.0f} {ours / theirs:6.2f} {rested:10.0f}")
    print(f"Two cores against one: {best[1, 1] / best[0, 1]:.2f}")
    print(f"The whole job on two cores: {seconds(partial(verify, model, resting, threads=2)):.1f} s")


if __name__ == "__main__":
    main()
