"""A planned test against steps of one input at a time, under the same limits.

    python -m benchmarks.planning [--plants N] [--first SEED]

Both know the plant only roughly: gains to about 15 %, and times to about 30 %. The steps take the inputs in
turn, three times over: up and then down, as far as the limits allow, for about a settling time each. The
planned tests get a half and a quarter of that time. A `process` model is fitted to each log.
"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

import steadyplant as sp
from benchmarks.units import Path, Unit
from steadyplant.analysis.equilibrium import Undelayed

SHARES = {"steps": 1, "planned, half": 2, "planned, quarter": 4}
MARGIN = 0.2


def column(seed: int) -> Unit:
    """Skogestad's distillation column, whose gains have a condition number of 142."""
    gains, rng = [[0.878, -0.864], [1.082, -1.096]], np.random.default_rng(seed)
    paths = [[Path(gain, (15.0,), 0.0, rng.uniform(0.5, 3)) for gain in row] for row in gains]
    return replace(Unit.random("drifting", seed, (2, 2)), paths=paths)


def errors(unit: Unit, limit: float) -> dict[str, tuple[float, float]]:
    """For each test, the relative errors of the step responses and of the gains' weakest direction."""
    rng, nu = np.random.default_rng(unit.seed), len(unit.inputs)
    true = np.array([[path.gain for path in row] for row in unit.paths])
    gains = true * rng.lognormal(0, 0.15, true.shape)
    times = [max(p.dead_time + 4 * (p.residence - p.dead_time) for p in row if p.gain) for row in unit.paths]
    settling = times * rng.lognormal(0, 0.3, len(times))
    sizes = np.minimum(limit / (1 + MARGIN) / (np.abs(gains).max(axis=0) + 1e-9), 1)
    levels = np.tile(np.kron(np.diag(sizes), [[1], [-1]]), (3, 1))
    holds = np.median(settling) * rng.uniform(0.5, 1.5, len(levels))
    steps = np.pad(levels.repeat(holds.astype(int), axis=0), ((5, 0), (0, 0)))
    rough = {
        "sample_time": 1,
        "gains": {
            y: dict(zip(unit.inputs, row, strict=True)) for y, row in zip(unit.outputs, gains, strict=True)
        },
        "settling_time": dict(zip(unit.outputs, settling, strict=True)),
        "input_limits": dict.fromkeys(unit.inputs, (-1, 1)),
        "output_limits": dict.fromkeys(unit.outputs, (-limit, limit)),
        "margin": MARGIN,
    }
    truth, weakest, found = unit.step_responses(unit.settling), np.linalg.svd(true)[2][len(true) - 1], {}
    for name, share in SHARES.items():
        u = (
            steps
            if share == 1
            else np.transpose([*sp.plan_test(**rough, samples=len(steps) // share).inputs.values()])
        )
        y = unit.start(rows=len(steps), size=0.6 * limit).through(u)
        log = pl.DataFrame(np.hstack([u, y]), unit.inputs + unit.outputs, orient="row").with_row_index("time")
        model = sp.fit(
            log, inputs=unit.inputs, outputs=unit.outputs, architecture={"family": "process"}, progress=False
        )
        point = Undelayed(model).at(np.zeros(nu))
        error = np.stack([point.step_response(j, 0.5, len(truth)) / 0.5 for j in range(nu)], axis=2) - truth
        found[name] = (
            np.linalg.norm(error) / np.linalg.norm(truth),
            np.linalg.norm(error[-1] @ weakest) / np.linalg.norm(true @ weakest),
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--plants", type=int, default=12, help="of each kind")
    parser.add_argument("--first", type=int, default=1000, help="seeds below 1000 served for development")
    asked = parser.parse_args()
    seeds = range(asked.first, asked.first + asked.plants)
    print("| Plants | Test | Median error | Worst | Over the steps', geometric mean | Weakest direction |")
    print("|---|---|--:|--:|--:|--:|")
    for kind, make, limit in (
        ("Random units", lambda s: Unit.random("drifting", s), 1.0),
        ("Column", column, 0.4),
    ):
        runs = [errors(make(seed), limit) for seed in seeds]
        for name in SHARES:
            (error, weak), steps = (
                np.transpose([run[name] for run in runs]),
                [run["steps"][0] for run in runs],
            )
            ratio = np.exp(np.log(error / steps).mean())
            figures = f"{np.median(error):.1%} | {error.max():.1%} | {ratio:.2f} | {np.median(weak):.0%}"
            print(f"| {kind} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
