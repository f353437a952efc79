"""Test errors on public benchmarks, with every model trained and simulated over HTTP.

    python -m benchmarks.accuracy gru --data DIR            # a GRU with default settings
    python -m benchmarks.accuracy auto --data DIR [--seconds 60] [--seeds 3] [--stability none]
    python -m benchmarks.accuracy industrial --data DIR     # auto against a least-squares ARX model

DIR has a folder for each set, with CSV files of time (where known), inputs and outputs. As at
nonlinearbenchmark.org, a model sees the first rows of a test and is scored on the rest.
"""

import argparse
import itertools
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from steadyplant.client import Client, connect
from steadyplant.client.replies import Model


@dataclass(frozen=True)
class Benchmark:
    unit: str
    scale: float = 1.0
    lead: int = 50
    training: tuple[str, ...] = ("train",)
    tests: tuple[str, ...] = ("test",)


BENCHMARKS = {
    "silverbox": Benchmark("mV", 1e3, tests=("test", "test_arrow_full", "test_arrow_no_extrapolation")),
    "wiener_hammerstein": Benchmark("mV", 1e3),
    "cascaded_tanks": Benchmark("V"),
    "ced": Benchmark("ticks/s", lead=10, training=("train_1", "train_2"), tests=("test_1", "test_2")),
    "emps": Benchmark("mm", 1e3, lead=20),
    "ph_bonassi": Benchmark("pH", lead=100),
}
INDUSTRIAL = {
    "gas_furnace/data": 1,
    "debutanizer/data": 7,
    "daisy_power_plant/data": 5,
    "daisy_cstr/data": 1,
    "tclab/steps_1s": 2,
    "tclab/random_3s": 2,
    "tclab/random_3s_b": 2,
}
"""Each log, and how many of its signals are inputs."""


def read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path.with_suffix(".csv"), infer_schema_length=None)


def signals(frame: pl.DataFrame, inputs: int) -> tuple[list[str], list[str]]:
    names = [name for name in frame.columns if name != "time_s"]
    return names[:inputs], names[inputs:]


def fit_of(measured: np.ndarray, simulated: np.ndarray) -> float:
    return float(
        np.mean(100 * (1 - np.sqrt(((measured - simulated) ** 2).mean(axis=0)) / measured.std(axis=0)))
    )


def simulate(client: Client, model: Model, history: pl.DataFrame, future: pl.DataFrame) -> np.ndarray:
    return client.simulate(model, future, history=history).outputs.select(model.outputs).to_numpy()


def summary(model: Model) -> str:
    sizes = " ".join(str(size) for size in dict(model.architecture).values())
    return f"{sizes}; {model.fitness.verdict}"


def score(client: Client, data: Path, name: str, seeds: int, **spec: Any) -> None:
    benchmark = BENCHMARKS[name]
    frames = [read(data / name / file) for file in benchmark.training]
    dataset, rows = client.upload(*frames), []
    for seed in range(seeds):
        started = time.perf_counter()
        training = spec.get("training", {}) | {"seed": seed}
        model = client.train(dataset, *signals(frames[0], 1), **spec | {"training": training})
        seconds, errors, fits = time.perf_counter() - started, [], []
        for test in (read(data / name / file) for file in benchmark.tests):
            measured = test[benchmark.lead :].select(model.outputs).to_numpy()
            simulated = simulate(client, model, test[: benchmark.lead], test[benchmark.lead :])
            errors.append(benchmark.scale * np.sqrt(np.mean((measured - simulated) ** 2)))
            fits.append(fit_of(measured, simulated))
        rows.append(errors)
        certified = "certified" if client.certificate(model).delta_iss.certified else "not certified"
        figures = ", ".join(f"{error:.4g}" for error in errors)
        print(
            f"  {name} seed {seed}: {figures} (FIT {fits[0]:.2f}); {seconds:.1f} s; "
            f"{certified}; {summary(model)}"
        )
    medians = ", ".join(f"{median(errors):.4g}" for errors in zip(*rows, strict=True))
    print(f"{name}: RMSE {medians} {benchmark.unit}", flush=True)


def arx(past: np.ndarray, future_inputs: np.ndarray, lags: int, first: int) -> np.ndarray:
    """The free run of a least-squares ARX model of `past`, whose columns are inputs and then outputs.

    `first` is the first lag of the inputs that it uses.
    """
    nu = future_inputs.shape[1]
    table = np.vstack([past, np.pad(future_inputs, ((0, 0), (0, past.shape[1] - nu)))])

    def regressors(k: int) -> np.ndarray:
        return np.r_[table[k - lags : k, nu:].ravel(), table[k - lags : k + 1 - first, :nu].ravel(), 1.0]

    w = np.linalg.lstsq([regressors(k) for k in range(lags, len(past))], past[lags:, nu:])[0]
    for k in range(len(past), len(table)):
        table[k, nu:] = np.clip(regressors(k) @ w, -1e12, 1e12)
    return table[len(past) :, nu:]


def best_arx(past: np.ndarray, future_inputs: np.ndarray) -> np.ndarray:
    """With the orders that run best over the last quarter of `past`."""
    nu, cut = future_inputs.shape[1], 3 * len(past) // 4
    orders = itertools.product((1, 2, 3, 4, 6, 8), (0, 1))
    best = max(orders, key=lambda order: fit_of(past[cut:, nu:], arx(past[:cut], past[cut:, :nu], *order)))
    return arx(past, future_inputs, *best)


def industrial(client: Client, data: Path, name: str, **spec: Any) -> None:
    frame = read(data / name)
    inputs, outputs = signals(frame, INDUSTRIAL[name])
    past, future = frame[: int(0.7 * len(frame))], frame[int(0.7 * len(frame)) :]
    started = time.perf_counter()
    model = client.train(client.upload(past), inputs, outputs, **spec)
    seconds, measured = time.perf_counter() - started, future.select(outputs).to_numpy()
    ours = fit_of(measured, simulate(client, model, past, future))
    peer = fit_of(
        measured, best_arx(past.select(inputs + outputs).to_numpy(), future.select(inputs).to_numpy())
    )
    print(f"{name}: FIT {ours:.1f} against ARX {peer:.1f}; {seconds:.1f} s; {summary(model)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=["gru", "auto", "industrial"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", help="by default all of the table's")
    parser.add_argument("--seconds", type=float, help="by default no time limit is given")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--stability", default="delta_iss")
    asked = parser.parse_args()
    spec = {"stability": asked.stability, "training": {"max_seconds": asked.seconds}}
    with connect() as client:
        if asked.table == "industrial":
            for name in asked.sets or INDUSTRIAL:
                industrial(client, asked.data, name, **spec)
        elif asked.table == "auto":
            for name in asked.sets or list(BENCHMARKS)[:5]:
                score(client, asked.data, name, asked.seeds, **spec)
        else:
            for name in asked.sets or ["ph_bonassi", "cascaded_tanks", "silverbox"]:
                free = {"stability": "none"} if name == "silverbox" else {}
                score(client, asked.data, name, asked.seeds, architecture={"family": "gru"}, **spec | free)


if __name__ == "__main__":
    main()
