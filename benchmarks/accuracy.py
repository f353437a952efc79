"""Test errors on public benchmarks.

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

import steadyplant as sp
from steadyplant.base.record import Record
from steadyplant.estimation.calibration import correctors_of
from steadyplant.estimation.comparison import Comparison

HORIZONS = (1, 10)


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


def simulate(model: sp.Model, history: pl.DataFrame, future: pl.DataFrame) -> np.ndarray:
    return np.array(list(model.simulate(future, history=history).outputs.values())).T


def summary(model: sp.Model) -> str:
    fields = dict(model.definition.architecture)
    sizes = " ".join(str(size) for name, size in fields.items() if name != "sections" and size is not None)
    return f"{sizes}{', integrating' * bool(model.definition.integrating)}; {model.fitness.verdict}"


def score(data: Path, name: str, seeds: int, **spec: Any) -> None:
    benchmark = BENCHMARKS[name]
    frames = [read(data / name / file) for file in benchmark.training]
    (inputs, outputs), rows = signals(frames[0], 1), []
    for seed in range(seeds):
        started = time.perf_counter()
        training = spec.get("training", {}) | {"seed": seed}
        model = sp.fit(
            frames, inputs=inputs, outputs=outputs, progress=False, **spec | {"training": training}
        )
        seconds, errors, fits = time.perf_counter() - started, [], []
        for test in (read(data / name / file) for file in benchmark.tests):
            measured = test[benchmark.lead :].select(outputs).to_numpy()
            simulated = simulate(model, test[: benchmark.lead], test[benchmark.lead :])
            errors.append(benchmark.scale * np.sqrt(np.mean((measured - simulated) ** 2)))
            fits.append(fit_of(measured, simulated))
        rows.append(errors)
        certified = "certified" if model.certificate.claim.certified else "not certified"
        figures = ", ".join(f"{error:.4g}" for error in errors)
        print(
            f"  {name} seed {seed}: {figures} (FIT {fits[0]:.2f}); {seconds:.1f} s; "
            f"{certified}; {summary(model)}"
        )
    medians = ", ".join(f"{median(errors):.4g}" for errors in zip(*rows, strict=True))
    worst = ", ".join(f"{max(errors):.4g}" for errors in zip(*rows, strict=True))
    print(f"{name}: RMSE {medians} {benchmark.unit}; worst seed {worst}", flush=True)


def arx(table: np.ndarray, nu: int, cut: int, lags: int, first: int, ahead: int) -> np.ndarray:
    """Rows from `cut` on, predicted `ahead` rows before by a least-squares ARX model of the earlier rows.

    The columns are inputs and then outputs. `first` is the first lag of the inputs that it uses.
    """
    windows = np.lib.stride_tricks.sliding_window_view(table, lags + 1, axis=0).transpose(0, 2, 1)

    def regressors(past: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        own = past.reshape(len(past), -1), inputs[:, : lags + 1 - first].reshape(len(past), -1)
        return np.column_stack([*own, np.ones(len(past))])

    known = windows[: cut - lags]
    w = np.linalg.lstsq(regressors(known[:, :-1, nu:], known[..., :nu]), known[:, -1, nu:])[0]
    origins = np.arange(cut, len(table)) - ahead + 1 - lags
    past = windows[origins, :-1, nu:]
    for step in range(ahead):
        following = regressors(past, windows[origins + step, :, :nu]) @ w
        past = np.concatenate([past[:, 1:], following[:, None].clip(-1e12, 1e12)], axis=1)
    return past[:, -1]


def best_arx(table: np.ndarray, nu: int, cut: int, ahead: int) -> np.ndarray:
    """With the orders that predict best over the last quarter of the rows before `cut`."""
    past, inner = table[:cut], 3 * cut // 4
    orders = itertools.product((1, 2, 3, 4, 6, 8), (0, 1))
    best = max(orders, key=lambda order: fit_of(past[inner:, nu:], arx(past, nu, inner, *order, ahead)))
    return arx(table, nu, cut, *best, ahead)


def industrial(data: Path, name: str, **spec: Any) -> None:
    frame = read(data / name)
    inputs, outputs = signals(frame, INDUSTRIAL[name])
    past, future = frame[: int(0.7 * len(frame))], frame[int(0.7 * len(frame)) :]
    started = time.perf_counter()
    model = sp.fit(past, inputs=inputs, outputs=outputs, progress=False, **spec)
    seconds, table, nu = time.perf_counter() - started, frame.select(inputs + outputs).to_numpy(), len(inputs)
    measured, figures = table[len(past) :, nu:], []
    residuals = table[:, nu:] - simulate(model, frame[:1], frame)
    comparison = Comparison.of(
        model.definition, Record(table[:, 0], table[:, :nu], table[:, nu:]), table[:, nu:] - residuals
    )
    forecasts = [
        own.disturbance.ahead(comparison.trace(i), HORIZONS).mean
        for i, own in enumerate(correctors_of(model))
    ]
    predicted = (table[:, nu:] - residuals)[..., None] + np.stack(
        forecasts, axis=1
    ) * model.definition.scaling(outputs)[1][:, None]
    for column, ahead in enumerate(HORIZONS):
        ours, peer = predicted[len(past) :, :, column], best_arx(table, nu, len(past), ahead)
        figures.append(f"{ahead} ahead {fit_of(measured, ours):.1f} against {fit_of(measured, peer):.1f}")
    free = fit_of(measured, simulate(model, past, future))
    print(
        f"{name}: FIT {', '.join(figures)}; free run {free:.1f}; {seconds:.1f} s; {summary(model)}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=["gru", "auto", "industrial"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", help="by default all of the table's")
    parser.add_argument("--seconds", type=float, help="by default no time limit is given")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--stability")
    asked = parser.parse_args()
    spec = {"stability": asked.stability, "training": {"max_seconds": asked.seconds}}
    if asked.table == "industrial":
        for name in asked.sets or INDUSTRIAL:
            industrial(asked.data, name, **spec)
    elif asked.table == "auto":
        for name in asked.sets or list(BENCHMARKS)[:5]:
            score(asked.data, name, asked.seeds, **spec)
    else:
        for name in asked.sets or ["ph_bonassi", "cascaded_tanks", "silverbox"]:
            free = {"stability": "none"} if name == "silverbox" else {}
            score(asked.data, name, asked.seeds, architecture={"family": "gru"}, **spec | free)


if __name__ == "__main__":
    main()
