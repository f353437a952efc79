"""Step responses, intervals and verdicts of `auto` on random process units, beside three linear rivals.

    python -m benchmarks.identification [--plants 20] [--first 3000] [--kinds drifting mild] [--rivals script]

Seeds below 3000 served for development. The error of an output is the RMS error of its step responses until
they settle, over their RMS size; that of a plant is the mean over its outputs, and for a nonlinear plant over
three operating points too.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np

import steadyplant as sp
from benchmarks import rivals
from benchmarks.units import KINDS, Unit

STEP = 0.5


@dataclass
class Outcome:
    error: float
    rivals: dict[str, float]
    verdict: str
    family: str
    wrong_sign: bool
    misses: np.ndarray
    """For each path that the plant has, the error of its gain over the half-width of its interval."""
    ramp_error: float
    right_levels: bool
    seconds: float


def relative_error(estimate: np.ndarray, truth: np.ndarray) -> float:
    squares = np.nan_to_num(estimate - truth, nan=1e9).clip(-1e9, 1e9) ** 2
    return float(np.mean(np.sqrt(squares.sum(axis=(0, 2)) / (truth**2).sum(axis=(0, 2)))))


def table(gains, unit: Unit, field: str) -> list[list]:
    return [[getattr(gains.gains[output][name], field) for name in unit.inputs] for output in unit.outputs]


def run(unit: Unit, against: list[str], **spec) -> Outcome:
    log, started = unit.test(), time.perf_counter()
    model = sp.fit(log, inputs=unit.inputs, outputs=unit.outputs, progress=False, **spec)
    seconds, rows, nu = time.perf_counter() - started, unit.settling, len(unit.inputs)
    nonlinear = unit.kind in ("mild", "strong")
    points = np.random.default_rng(unit.seed).uniform(-0.8, 0.3, (3, nu)) if nonlinear else np.zeros((1, nu))
    errors, truths = [], [unit.step_responses(rows, at, STEP) for at in points]
    for at, truth in zip(points, truths, strict=True):
        point = dict(zip(unit.inputs, at, strict=True))
        gains = model.gains(operating_point=point, step=dict.fromkeys(unit.inputs, STEP), horizon=rows)
        responses = np.array(table(gains, unit, "response")).transpose(2, 0, 1) / STEP
        errors.append(relative_error(responses, truth[np.array(gains.time, int)]))
    # The gains of the last point. A level's is its ramp rate.
    slopes = unit.step_responses(4 * rows, points[-1], 1e-4)
    true = np.where(unit.integrating[:, None], slopes[-1] - slopes[-2], slopes[-1])
    levels = np.isin(unit.outputs, gains.integrating)
    found = np.array(
        [table(gains, unit, "ramp_rate" if up else "gain")[i] for i, up in enumerate(levels)], float
    )
    spreads = [
        table(gains, unit, "ramp_rate_spread" if up else "gain_spread")[i] for i, up in enumerate(levels)
    ]
    low, high = np.array([[spread or (np.nan, np.nan) for spread in row] for row in spreads]).transpose(
        2, 0, 1
    )
    misses = np.abs(true - found) / (np.where(true > found, high - found, found - low) + 1e-12)
    main = np.abs(true) >= 0.5 * np.abs(true).max(axis=1, keepdims=True)
    u, y = (np.column_stack([log[name] for name in names]) for names in (unit.inputs, unit.outputs))
    theirs = {name: getattr(rivals, name)(u, y, rows, unit.integrating) for name in against}
    return Outcome(
        error=float(np.mean(errors)),
        rivals={name: np.mean([relative_error(own, t) for t in truths]) for name, own in theirs.items()},
        verdict=model.fitness.verdict,
        family=model.definition.architecture.family,
        wrong_sign=bool((main & (found * true < 0)).any()),
        misses=np.nan_to_num(misses[np.abs(true) > 1e-9], nan=np.inf),
        ramp_error=abs(found[0, 0] / true[0, 0] - 1) if unit.integrating[0] else np.nan,
        right_levels=bool((levels == unit.integrating).all()),
        seconds=seconds,
    )


def summary(name: str, outcomes: list[Outcome]) -> str:
    errors, misses = np.array([o.error for o in outcomes]), np.concatenate([o.misses for o in outcomes])
    fit, wrong = np.array([o.verdict == "fit" for o in outcomes]), np.array([o.wrong_sign for o in outcomes])
    theirs = ", ".join(f"{r} {np.median([o.rivals[r] for o in outcomes]):.3f}" for r in outcomes[0].rivals)
    ramps = [o.ramp_error for o in outcomes if np.isfinite(o.ramp_error)]
    return (
        f"{name}: error {np.median(errors):.3f}, worst {errors.max():.2f} ({theirs}); "
        f"covered {np.mean(misses <= 1):.0%}, {1 / np.quantile(misses, 0.95):.2f} times as wide as needed; "
        f"fit {fit.sum()} of {len(fit)}, bad among them {(fit & ((errors > 0.3) | wrong)).sum()}; "
        f"good {(errors < 0.1).sum()}, not fit among them {((errors < 0.1) & ~fit).sum()}; "
        f"levels mistaken {sum(not o.right_levels for o in outcomes)}; "
        + (f"ramp rate off by {np.median(ramps):.1%}, worst {max(ramps):.0%}; " if ramps else "")
        + f"networks {sum(o.family != 'process' for o in outcomes)}; "
        f"{np.median([o.seconds for o in outcomes]):.1f} s, worst {max(o.seconds for o in outcomes):.0f} s"
    )


def speed() -> None:
    for shape, rows, plants in (((3, 3), 1500, 5), ((30, 20), 5000, 1)):
        units = [Unit.random("drifting", 4000 + seed, shape, rows) for seed in range(plants)]
        print(
            summary(f"{shape[1]} inputs, {shape[0]} outputs, {rows} rows", [run(unit, []) for unit in units])
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--plants", type=int, default=20, help="of each kind")
    parser.add_argument("--first", type=int, default=3000, help="seed")
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--rivals", nargs="*", default=["script", "arx", "sippy"])
    parser.add_argument("--family", default="auto")
    parser.add_argument("--speed", action="store_true", help="only time two sizes of plant")
    asked, everything = parser.parse_args(), []
    if asked.speed:
        return speed()
    for kind in asked.kinds:
        units = (Unit.random(kind, seed) for seed in range(asked.first, asked.first + asked.plants))
        outcomes = [run(unit, asked.rivals, architecture={"family": asked.family}) for unit in units]
        print(summary(kind, outcomes), flush=True)
        everything += outcomes
    return print(summary("all", everything))


if __name__ == "__main__":
    main()
