"""Whether verdicts, gains under feedback and prediction intervals are right, on plants whose truth is known.

    python -m benchmarks.fitness [--data DIR] [--parts loops coverage alarms debutanizer speed]
                                 [--family auto] [--steps N] [--seeds 3]

`alarms` and `debutanizer` read public logs from DIR, which has a folder of CSV files for each, with the
inputs before the outputs. The debutanizer is trained on its first 70 % and scored on the rest.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from steadyplant.analysis.gains import gains
from steadyplant.base.record import Record
from steadyplant.estimation.predictor import Predictor
from steadyplant.estimation.schemas import PredictionRequest
from steadyplant.families.arx import least_squares, regression, side_by_side
from steadyplant.identification import warm_up
from steadyplant.identification.feedback import find_loops
from steadyplant.plants import PH, QUADRUPLE_TANK, make_log
from tests.diagnosis.loops import FIRST_ORDER, Loop, forecasts, history, trained

LOOPS = {
    "PI": Loop(),
    "a row late": Loop(lag=1),
    "sensor noise": Loop(white=0.1),
    "dead time 5": Loop(dead_time=5, kp=0.3, ki=0.04),
    "gain -2": Loop(gain=-2, kp=-0.6, ki=-0.08),
}
OPEN_LOOP_INPUTS = {
    "cascaded_tanks": 1,
    "ced": 1,
    "daisy_cstr": 1,
    "daisy_power_plant": 5,
    "debutanizer": 7,
    "gas_furnace": 1,
    "ph_bonassi": 1,
    "silverbox": 1,
    "tclab": 2,
    "wiener_hammerstein": 1,
}
AHEAD = 8


def table_of(path: Path) -> np.ndarray:
    return pl.read_csv(path, infer_schema_length=None).drop("time_s", strict=False).to_numpy().astype(float)


def fit(predicted: np.ndarray, measured: np.ndarray) -> float:
    return 100 * (1 - np.sqrt(np.mean((predicted - measured) ** 2)) / measured.std())


def model_of(signals: dict, options: argparse.Namespace, **spec):
    return trained(signals, options.family, training={"steps": options.steps}, **spec)


def loops(options: argparse.Namespace) -> None:
    print("Closed loops with coloured noise: gain (error, verdict), and the verdict with no excitation")
    for name, loop in LOOPS.items():
        cells = []
        for seed in range(options.seeds):
            model = model_of(loop.closed(seed), options)
            gain = gains(model).gains["y"]["u"].gain
            cells.append(
                f"{gain:+.2f} ({100 * (gain / loop.gain - 1):+.0f} %, {model.report.fitness.verdict})"
            )
        blind = model_of(replace(loop, set_point=0).closed(), options).report.fitness.verdict
        print(f"  {name:13}", *cells, blind, sep="  ", flush=True)


def coverage(options: argparse.Namespace) -> None:
    print("Share of unseen rows inside the 90 % interval: 1, 8 and 32 rows ahead, and with no measurements")

    def of(plant, noise):
        def draw(seed):
            log = make_log(plant, steps=3000, noise=noise, seed=seed)
            outputs = {f"y{i}": log[name].to_numpy() for i, name in enumerate(plant.outputs)}
            return {name: log[name].to_numpy() for name in plant.inputs} | outputs

        return draw

    plants = {"linear": Loop(white=0.05).open, "pH": of(PH, 0.02), "tanks": of(QUADRUPLE_TANK, 0.005)}
    for name, draw in plants.items():
        for seed in range(options.seeds):
            predictor, unseen = Predictor(model_of(draw(seed), options)), draw(seed + 100)
            blank = unseen | {y: unseen[y] * np.nan for y in predictor.model.definition.outputs}
            runs = (forecasts(predictor, unseen, 32, stride=5, shown=shown) for shown in (unseen, blank))
            live, blind = (100 * ((r.low <= r.truth) & (r.truth <= r.high)).mean(axis=0) for r in runs)
            print(
                f"  {name:7} seed {seed}",
                *(f"{share:.1f}" for share in (*live[[0, 7, 31]], blind.mean())),
                flush=True,
            )


def alarms(options: argparse.Namespace) -> None:
    files, raised = 0, []
    for folder, nu in OPEN_LOOP_INPUTS.items():
        for path in sorted((options.data / folder).glob("*.csv")):
            whole = table_of(path)
            for table in (whole, whole[: int(0.7 * len(whole))]):
                table = (table - table.mean(axis=0)) / table.std(axis=0)
                files += 1
                if find_loops([Record(np.arange(len(table)), table[:, :nu], table[:, nu:])]).closed.any():
                    raised.append(f"{folder}/{path.name}")
    print(f"Feedback found in {len(raised)} of {files} open-loop logs, whole and first 70 %", *raised)


def arx_ahead(table: np.ndarray, trained_on: int, lags: int, rows: np.ndarray) -> np.ndarray:
    """The last column at these rows, from its measurements up to AHEAD rows before."""
    u, y = table[:, :-1], table[:, -1]
    target, outputs, inputs = regression(
        [Record(np.arange(trained_on), u[:trained_on], y[:trained_on, None])], lags, lags
    )
    w = least_squares(side_by_side(outputs, inputs[:, 1:]), target[:, 0])
    past = [y[rows - AHEAD - lag] for lag in range(lags)]
    for back in reversed(range(AHEAD)):
        earlier = (u[rows - back - lag] for lag in range(1, lags + 1))
        past = [side_by_side(np.transpose(past), *earlier) @ w, *past[:-1]]
    return past[0]


def debutanizer(options: argparse.Namespace) -> None:
    table = table_of(options.data / "debutanizer" / "data.csv")
    cut, y = int(0.7 * len(table)), table[:, -1]
    signals = dict(zip([*(f"u{j + 1}" for j in range(7)), "y"], table.T, strict=True))
    rows, inner = np.arange(cut, len(table)), np.arange(int(0.75 * cut), cut)
    lags = min((1, 2, 3, 4, 6, 9, 14), key=lambda n: -fit(arx_ahead(table, inner[0], n, inner), y[inner]))
    print(f"Debutanizer, FIT {AHEAD} rows ahead on the last 30 %")
    print(f"  persistence {fit(y[rows - AHEAD], y[rows]):.1f}")
    print(f"  ARX, {lags} lags by validation {fit(arx_ahead(table, cut, lags, rows), y[rows]):.1f}")
    for horizon in (None, AHEAD):
        model = model_of({name: column[:cut] for name, column in signals.items()}, options, horizon=horizon)
        run = forecasts(Predictor(model), signals, AHEAD, stride=1, first=cut - AHEAD + 1)
        score, chosen = fit(run.outputs[:, -1], run.truth[:, -1]), model.definition.architecture
        print(f"  {options.family}, horizon {horizon}: {score:.1f} ({chosen})", flush=True)


def speed(_: argparse.Namespace) -> None:
    log = Loop().open()
    model = trained(log, FIRST_ORDER)
    predictor = Predictor(model)
    state = predictor.predict(PredictionRequest(history=history(log, slice(0, 500)))).state
    request = PredictionRequest(history=history(log, slice(500, 501)), inputs={"u": [0.0] * 20}, state=state)
    calls = {
        "predict, 1 row and a plan of 20": lambda: predictor.predict(request),
        "gains": lambda: gains(model),
    }
    for name, call in calls.items():
        started = time.process_time()
        for _repeat in range(50):
            call()
        print(f"{name}: {(time.process_time() - started) / 50 * 1e3:.2f} ms of CPU")


def main() -> None:
    parts = {part.__name__: part for part in (loops, coverage, alarms, debutanizer, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--family", default="auto")
    parser.add_argument("--steps", type=int, help="By default training's own budget.")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warm_up()
    for name in options.parts:
        if options.data is None and name in ("alarms", "debutanizer"):
            print(f"{name}: left out, as there is no --data")
        else:
            parts[name](options)


if __name__ == "__main__":
    main()
