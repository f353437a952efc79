"""What the search for spikes removes from clean step tests, and what it leaves in spiky ones.

    python -m benchmarks.spikes [--first 200] [--units 20]

Each random unit is moved to an operating point away from zero. Then each of its signals gets three spikes of
1 to 8 rows: drop-outs to zero, or leaps of 2 to 10,000 times its range.
"""

import argparse
from collections import Counter

import numpy as np

from benchmarks.units import KINDS, Unit
from steadyplant.logs import Selection, as_log, prepare


def spiked(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    values, span = values.copy(), np.nanmax(values) - np.nanmin(values)
    for row in rng.choice(np.flatnonzero(np.isfinite(values)), 3):
        burst = values[row : row + rng.choice([1, 1, 3, 8])]
        leap = rng.choice([-1, 1]) * span * 10 ** rng.uniform(0.3, 4)
        burst[np.isfinite(burst)] = rng.choice([0, values[row] + leap])
    return values


def trial(unit: Unit, rng: np.random.Generator) -> Counter[str]:
    test = unit.test()
    clean = {name: test[name] + 15 * np.nanstd(test[name]) for name in unit.inputs + unit.outputs}
    dirty = {name: spiked(values, rng) for name, values in clean.items()}
    untouched, mended = (
        prepare(as_log(log), unit.inputs, unit.outputs, Selection()) for log in (clean, dirty)
    )
    used = np.concatenate([np.hstack([record.inputs, record.outputs]) for record in mended.records])
    true = np.column_stack(list(clean.values()))
    low, high = np.nanmin(true, axis=0), np.nanmax(true, axis=0)
    widened = (np.nanmin(used, axis=0) < low - 1e-9) | (np.nanmax(used, axis=0) > high + 1e-9)
    return Counter(
        {
            "clean logs": 1,
            "clean logs that lost a value": int(bool(untouched.usage.spikes)),
            "spiky signals": len(clean),
            "spiky signals whose range stays too wide": int(widened.sum()),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--first", type=int, default=200, help="the first seed")
    parser.add_argument("--units", type=int, default=20, help="of each kind")
    arguments = parser.parse_args()
    counts = Counter[str]()
    for seed in range(arguments.first, arguments.first + arguments.units):
        for number, kind in enumerate(KINDS):
            if kind != "spiky":
                counts.update(trial(Unit.random(kind, seed), np.random.default_rng([number, seed])))
    for what, count in counts.items():
        print(f"{count:5} {what}")


if __name__ == "__main__":
    main()
