"""How often a change of the plant is found, and how often one is claimed falsely.

    python -m benchmarks.monitoring [--plants N] [--first SEED]

A `process` model is fitted to each unit's own test. Later logs of 1,500 rows begin in mid-operation, under
slow PI loops whose set points step, with new disturbances as large as the test's.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

import steadyplant as sp
from benchmarks.units import Unit
from steadyplant.base.record import Record
from steadyplant.monitoring import Watch, change

KINDS = "drifting", "closed_loop", "high_order", "mild", "level"
ROWS, START = 1500, 200
CASES = {  # the gains' factor, the size of the moves, and that of the disturbances
    "Healthy": (1.0, 1.0, 1.0),
    "Healthy, disturbances tripled": (1.0, 1.0, 3.0),
    "Gains 30 % lower": (0.7, 1.0, 1.0),
    "Healthy, no moves": (1.0, 0.0, 1.0),
    "Gains 30 % lower, no moves": (0.7, 0.0, 1.0),
}


def later_log(unit: Unit, factor: float, moves: float, disturbance: float) -> Record:
    class Moved(Unit):
        def _steps(self, rng: np.random.Generator, count: int, slower: float = 1.0) -> np.ndarray:
            return moves * super()._steps(rng, count, slower)

    rng, tuned = np.random.default_rng(unit.seed), Moved(**vars(unit) | {"rows": START + ROWS})
    plant = replace(tuned, paths=[[replace(p, gain=factor * p.gain) for p in row] for row in unit.paths])
    run = plant.start(seed=1, size=0.45 * disturbance)
    u, y = tuned._under_control(run, 0.5 * tuned._steps(rng, len(unit.inputs)), rng)
    return Record(np.arange(ROWS, dtype=float), u[START:], y[START:])


def alarmed(watch: Watch, record: Record) -> bool:
    memory = watch.start(record.inputs[0])
    rows = zip(record.inputs, record.outputs, strict=True)
    return any(watch.note(memory := watch.step(memory, u, y)) for u, y in rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--plants", type=int, default=50)
    parser.add_argument("--first", type=int, default=2000, help="seeds below 2000 served for development")
    asked = parser.parse_args()
    counts: dict[str, Counter] = {case: Counter() for case in CASES}
    of_fit: Counter = Counter()
    for seed in range(asked.first, asked.first + asked.plants):
        unit = Unit.random(KINDS[seed % len(KINDS)], seed)
        signals = {"inputs": unit.inputs, "outputs": unit.outputs}
        model = sp.fit(
            pl.DataFrame(unit.test()), **signals, architecture={"family": "process"}, progress=False
        )
        watch = Watch(model)
        for case, (factor, *sizes) in CASES.items():
            found = change(model, [record := later_log(unit, factor, *sizes)])
            of_fit[case, found.verdict == "changed"] += model.fitness.verdict == "fit"
            intervals = [path.interval for row in found.gain_ratios.values() for path in row.values() if path]
            held = sum(low <= factor <= high for low, high in intervals)
            counts[case].update(
                {found.verdict: 1, "held": held, "intervals": len(intervals), "watch": alarmed(watch, record)}
            )
    print("| Later log | `changed` | `unchanged` | `cannot_tell` | Ratios in their intervals | Watch |")
    print("|---|--:|--:|--:|--:|--:|")
    for case, count in counts.items():
        verdicts = " | ".join(str(count[verdict]) for verdict in ("changed", "unchanged", "cannot_tell"))
        print(f"| {case} | {verdicts} | {count['held']} of {count['intervals']} | {int(count['watch'])} |")
    for case in list(CASES)[:3]:
        hits, others = of_fit[case, True], of_fit[case, False]
        print(f"{case}, of the models judged fit: {hits} of {hits + others} changed")


if __name__ == "__main__":
    main()
