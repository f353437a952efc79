"""The gradient of the simulation error, and batch simulation, against `torch.nn`, JAX's `scan` and tsfast.

    python -m benchmarks.engine [--cores 1] [--families gru lstm ren]

All run models with 6 inputs and 12 outputs in float32, on the same cores, turn by turn. Times are the best of
the repeats, and on one core they are CPU times. tsfast builds its C kernels on first use, with a C++ compiler
and ninja. Set NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2,+fma to time the AVX2 engine.
"""

import argparse
import os
import time
from collections.abc import Callable

import numpy as np

INPUTS, OUTPUTS = 6, 12
STACKS = [(3, 10, 96, 1000), (1, 16, 32, 256), (1, 32, 32, 256), (1, 64, 64, 256)]
"""Layers, units, sequences, steps."""
RENS = [(8, 16, 32, 256), (16, 32, 32, 256)]
"""States, neurons, sequences, steps."""

Pair = tuple[Callable[[], object], Callable[[], object]]
"""The gradient, and the simulation."""


def ours(family: str, layers: int, units: int, u: np.ndarray, y: np.ndarray, cores: int) -> Pair:
    from steadyplant.engine import Graph, Program, Simulator, Windows
    from steadyplant.families.family import Ports, Scope
    from steadyplant.families.registry import FAMILIES

    graph, rng = Graph(), np.random.default_rng(0)
    sizes = {"order": layers, "neurons": units} if family == "ren" else {"units": [units] * layers}
    architecture = FAMILIES[family].architecture.model_validate(sizes)
    graph.output(
        architecture.step(Scope(graph), Ports(("u",) * INPUTS, ("y",) * OUTPUTS, True), graph.input(INPUTS))
    )
    program = Program(graph)
    weights = graph.coefficients(
        {name: rng.normal(0, 0.1, slots.shape) for name, slots in graph.weights.items()}
    )
    sequences, steps, _ = u.shape
    first, states = steps * np.arange(sequences), np.zeros((sequences, len(graph.states)))
    windows = Windows(u.reshape(-1, INPUTS), y.reshape(-1, OUTPUTS), first, first + steps - 1, steps, 0)
    return (
        lambda: Simulator(program, weights).errors(windows, states, np.ones(OUTPUTS), cores),
        lambda: Simulator(program, weights).run_batch(u, states, cores),
    )


def with_torch(family: str, layers: int, units: int, u: np.ndarray, y: np.ndarray, cores: int) -> Pair:
    import torch

    torch.set_num_threads(cores)
    cell, head = getattr(torch.nn, family.upper())(INPUTS, units, layers), torch.nn.Linear(units, OUTPUTS)
    U, Y = (torch.from_numpy(array).transpose(0, 1).contiguous() for array in (u, y))
    return (
        lambda: torch.nn.functional.mse_loss(head(cell(U)[0]), Y).backward(),
        torch.inference_mode()(lambda: head(cell(U)[0])),
    )


def with_jax(family: str, layers: int, units: int, u: np.ndarray, y: np.ndarray, cores: int) -> Pair:
    import jax
    import jax.numpy as jnp

    rng, gates = np.random.default_rng(0), {"gru": 3, "lstm": 4}[family] * units

    def random(*shape: int) -> jax.Array:
        return jnp.asarray(rng.normal(0, 0.1, shape), jnp.float32)

    stack = [
        (random(units if i else INPUTS, gates), random(units, gates), random(gates)) for i in range(layers)
    ]
    weights = stack, random(units, OUTPUTS), random(OUTPUTS)
    U, Y = (jnp.asarray(array.transpose(1, 0, 2)) for array in (u, y))

    def gru(R: jax.Array, x: jax.Array, driven: jax.Array) -> tuple[jax.Array, jax.Array]:
        z, f = jnp.split(jax.nn.sigmoid(driven[:, : 2 * units] + x @ R[:, : 2 * units]), 2, axis=1)
        x = z * x + (1 - z) * jnp.tanh(driven[:, 2 * units :] + (f * x) @ R[:, 2 * units :])
        return x, x

    def lstm(R: jax.Array, state: tuple, driven: jax.Array) -> tuple[tuple, jax.Array]:
        f, i, o, g = jnp.split(driven + state[1] @ R, 4, axis=1)
        c = jax.nn.sigmoid(f) * state[0] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (c, h), h

    def run(weights: tuple, h: jax.Array) -> jax.Array:
        zero = jnp.zeros((h.shape[1], units))
        for W, R, b in weights[0]:
            step, start = (gru, zero) if family == "gru" else (lstm, (zero, zero))
            h = jax.lax.scan(jax.tree_util.Partial(step, R), start, h @ W + b)[1]
        return h @ weights[1] + weights[2]

    gradient, simulate = jax.jit(jax.grad(lambda w, U, Y: jnp.mean((run(w, U) - Y) ** 2))), jax.jit(run)
    return lambda: jax.block_until_ready(gradient(weights, U, Y)), lambda: jax.block_until_ready(
        simulate(weights, U)
    )


def with_tsfast(family: str, states: int, neurons: int, u: np.ndarray, y: np.ndarray, cores: int) -> Pair:
    """Its times include the map from free parameters to matrices, once a call."""
    import torch
    from tsfast.models import REN

    torch.set_num_threads(cores)
    model = REN(n_input=INPUTS, n_output=OUTPUTS, n_state=states, n_nl=neurons, backend="c")
    U, Y = torch.from_numpy(u), torch.from_numpy(y)
    return lambda: torch.nn.functional.mse_loss(model(U), Y).backward(), torch.no_grad()(lambda: model(U))


PEERS = {"gru": (with_torch, with_jax), "lstm": (with_torch, with_jax), "ren": (with_tsfast,)}


def milliseconds(work: Callable[[], object], clock: Callable[[], float]) -> float:
    work()  # Each side meets warm caches, as it would in training.
    started = clock()
    work()
    return 1e3 * (clock() - started)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--families", nargs="+", choices=list(PEERS), default=list(PEERS))
    asked = parser.parse_args()
    # Before the peers are imported, since they size their thread pools by it.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: asked.cores])
    clock = time.process_time if asked.cores == 1 else time.perf_counter
    print("| model; sequences x steps | | ours, ms | peers, ms | faster by |\n|---|---|---|---|---|")
    for family in asked.families:
        for layers, units, sequences, steps in RENS if family == "ren" else STACKS:
            rng = np.random.default_rng(0)
            u, y = (rng.standard_normal((sequences, steps, n), np.float32) for n in (INPUTS, OUTPUTS))
            sides = [side(family, layers, units, u, y, asked.cores) for side in (ours, *PEERS[family])]
            for what, works in zip(("gradient", "simulation"), zip(*sides, strict=True), strict=True):
                turns = [[milliseconds(work, clock) for work in works] for _ in range(asked.repeats + 1)]
                mine, *peers = np.min(turns, axis=0)
                named = zip(PEERS[family], peers, strict=True)
                times = ", ".join(f"{peer.__name__.removeprefix('with_')} {each:.3g}" for peer, each in named)
                case = f"{family.upper()} {layers}x{units}; {sequences} x {steps}"
                print(f"| {case} | {what} | {mine:.3g} | {times} | {min(peers) / mine:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
