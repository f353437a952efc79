"""The default controller against PI loops, on true plants, with models that were fitted to a plant test.

    python -m benchmarks.loops [--set development|fresh] [--models DIR] [--mismatch]

Each plant is a unit of `benchmarks.units` whose last input is a measured disturbance. Its model is `auto`,
on one test with drift and noise, which go on during control. The three scenarios are a step in each set
point in turn, two steps of the measured disturbance, and unmeasured steps: through that disturbance's paths,
and then at the first valve. The error is the integral of the true outputs' absolute errors, each over its
deviation in the test. Travel is the sum of the inputs' moves. Both are given over the PI's.

The PI loops know the true plant. They follow the SIMC rules, and are detuned together as far as the biggest
log modulus (BLT) asks. With `--mismatch` the plant changes after both are tuned.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path as File

import numpy as np
from threadpoolctl import threadpool_limits

import steadyplant as sp
from benchmarks.units import Path, Unit
from steadyplant.control.controller import Controller
from steadyplant.control.spec import ControllerSpec, StepRequest

LIMIT = 4.0
"""Of every valve. A test moves it within about 1."""
SCENARIOS = "set points", "measured", "unmeasured"
MISMATCHES = {
    "gains +30 %": (1.3, 1.0),
    "gains -30 %": (0.7, 1.0),
    "dead times +30 %": (1.0, 1.3),
    "both +30 %": (1.3, 1.3),
}

Law = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]
"""From the measurement, the set points, the applied inputs and the disturbance to the next inputs."""


def published(
    gains: list, lags: list, dead_times: list, period: float, steps: list, **fields: object
) -> Unit:
    """Lags with dead times. `steps` are the inputs' sizes in a test, and the outputs are scaled to 1."""
    scaled = np.array(gains) * steps
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
    paths = [
        [
            Path(gain, tuple(np.atleast_1d(lag) / period), 0.0, dead / period)
            for gain, lag, dead in zip(*row, strict=True)
        ]
        for row in zip(scaled, lags, dead_times, strict=True)
    ]
    return replace(Unit("drifting", 0, paths, np.zeros(len(paths), bool), 1500, 0.12, 0.04), **fields)


def drum() -> Unit:
    """A level and a temperature, tested with the level loop closed."""
    level = [Path(-0.02, (1.0,), 0.0, 1.0), Path(0.0), Path(0.02, (0.3,))]
    temperature = [Path(0.0), Path(0.9, (16.0, 3.0), 0.0, 3.0), Path(-0.6, (16.0,))]
    return Unit("level", 0, [level, temperature], np.array([True, False]), 2000, 0.12, 0.04)


def drawn(kind: str, loops: int, first_seed: int) -> Unit:
    """The first random unit that PI loops on the diagonal can control, and that its disturbance upsets."""
    for seed in range(first_seed, first_seed + 100):
        unit = Unit.random(kind, seed, (loops, loops + 1), rows=2000)
        gains = np.array([[path.gain for path in row] for row in unit.paths])
        relative = np.diag(gains[:, :-1]) * np.diag(np.linalg.inv(gains[:, :-1]))
        if (relative > 0.6).all() and (relative < 3).all() and gains[:, -1].any():
            return replace(unit, drift=min(unit.drift, 0.15), noise=min(unit.noise, 0.08))
    raise LookupError(kind)


def development() -> dict[str, Unit]:
    return {
        "Wood-Berry column": published(
            [[12.8, -18.9, 3.8], [6.6, -19.4, 4.9]], [[16.7, 21, 14.9], [10.9, 14.4, 13.2]],
            [[1, 3, 8.1], [7, 3, 3.4]], 1, [0.07, 0.05, 0.15],
        ),
        "Shell fractionator": published(
            [[4.05, 1.77, 1.2], [5.39, 5.72, 1.52]], [[50, 60, 45], [50, 60, 25]],
            [[27, 28, 27], [18, 14, 15]], 2, [1, 1, 2],
        ),
        "Heated drum": drum(),
        "Steam heater": published(
            [[1, 0.5]], [[(80, 20), (80,)]], [[30, 10]], 10, [1, 1],
            input_curves=np.array([[0.9, 1e-6], [1e-6] * 2])
        ),
        "Long lag": published([[1, 0.7]], [[60, 50]], [[2, 4]], 1, [1, 1]),
        "Conveyor": published([[1, 0.7]], [[4, 8]], [[20, 15]], 1, [1, 1]),
        "High order, 2 loops": drawn("high_order", 2, 0),
        "Curved, 2 loops": drawn("mild", 2, 0),
        "Level, 2 loops": drawn("level", 2, 100),
    }  # fmt: skip


def fresh() -> dict[str, Unit]:
    return {
        "Vinante-Luyben column": published(
            [[-2.2, 1.3, 0.9], [-2.8, 4.3, 1.5]], [[7, 7, 8], [9.5, 9.2, 10]],
            [[1, 0.3, 2], [1.8, 0.35, 1.5]], 0.25, [1, 1, 1],
        ),
        "Wardle-Wood column": published(
            [[0.126, -0.101, 0.05], [0.094, -0.12, 0.06]], [[(60,), (48, 45), (50,)], [38, 35, 40]],
            [[6, 12, 10], [8, 8, 6]], 2, [1, 1, 1],
        ),
        "Ogunnaike-Ray column": published(
            [[0.66, -0.61, -0.0049, 0.14], [1.11, -2.36, -0.012, 0.53], [-34.68, 46.2, 0.87, -11.54]],
            [[6.7, 8.64, 9.06, 6.2], [3.25, 5, 7.09, 6.9], [8.15, 10.9, 7, 7.01]],
            [[2.6, 3.5, 1, 12], [6.5, 3, 1.2, 10.5], [9.2, 9.4, 1, 0.6]], 0.5, [1, 0.7, 70, 2],
        ),
        "Another level, 2 loops": drawn("level", 2, 300),
        "No drift, 2 loops": drawn("white", 2, 100),
        "Drifting, 1 loop": drawn("drifting", 1, 100),
        "Drifting, 3 loops": drawn("drifting", 3, 200),
        "High order, 1 loop": drawn("high_order", 1, 100),
        "Curved, 1 loop": drawn("mild", 1, 100),
    }  # fmt: skip


def simc(path: Path, integrating: bool) -> tuple[float, float]:
    """The gain and the integral time, by the half rule and with the closed loop as slow as the dead time."""
    lags = [np.inf] * int(integrating) + sorted(np.abs(path.lags), reverse=True) + [0.0]
    delay = path.dead_time + 0.5 + lags[1] / 2 + sum(lags[2:]) + max(-path.lead, 0)
    if integrating:
        return 1 / (2 * path.gain * delay), 8 * delay
    lag = max(lags[0] + lags[1] / 2 - max(path.lead, 0), lags[0] / 3)
    return lag / (2 * path.gain * delay), min(lag, 8 * delay)


def pi_settings(unit: Unit) -> tuple[np.ndarray, np.ndarray]:
    loops, s = len(unit.outputs), 1j * np.geomspace(1e-4, np.pi, 400)
    gain, time = np.array([simc(unit.paths[i][i], unit.integrating[i]) for i in range(loops)]).T
    plant = np.array(
        [
            [
                p.gain * (1 + p.lead * s) * np.exp(-(p.dead_time + 0.5) * s) / s**level
                / np.prod(1 + np.outer(p.lags, s), axis=0)
                for p in row[:loops]
            ]
            for row, level in zip(unit.paths, unit.integrating.astype(int), strict=True)
        ]
    ).transpose(2, 0, 1)  # fmt: skip

    def allowed(factor: float) -> bool:
        loop = plant * (gain / factor * (1 + 1 / np.outer(s, time * factor)))[:, None]
        return 20 * np.log10(np.abs(1 - 1 / np.linalg.det(np.eye(loops) + loop)).max()) <= 2 * loops

    factors = np.geomspace(6, 1, 40)
    passed = [loops == 1 or allowed(factor) for factor in factors]
    last = first = passed.index(True) if any(passed) else len(factors) - 1
    while last + 1 < len(factors) and passed[last + 1]:
        last += 1
    return gain / factors[max(first, last)], time * factors[max(first, last)]


def pi_law(unit: Unit) -> Law:
    gain, time = pi_settings(unit)
    before = np.zeros(len(gain))

    def law(y: np.ndarray, reference: np.ndarray, u: np.ndarray, disturbance: float) -> np.ndarray:
        error = reference - y
        move, before[:] = gain * (error - before + error / time), error
        return np.clip(u + move, -LIMIT, LIMIT)

    return law


def predictive_law(controller: Controller) -> Law:
    design, state = controller.design, None

    def law(y: np.ndarray, reference: np.ndarray, u: np.ndarray, disturbance: float) -> np.ndarray:
        nonlocal state
        request = StepRequest(
            measurement=dict(zip(design.outputs, y.tolist(), strict=True)),
            reference=dict(zip(design.outputs, reference.tolist(), strict=True)),
            applied=dict(zip(design.inputs, u.tolist(), strict=True)),
            disturbances={design.disturbances[0]: disturbance},
            state=state,
            time_limit=60,
        )
        step = controller.step(request)
        state = step.state
        return np.array(list(step.input.values()))

    return law


def run(unit: Unit, law: Law, scenario: str, hold: int, quiet: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The true errors and the inputs. The two events of a load each last for `hold` samples."""
    loops, lead = len(unit.outputs), 10
    rows = lead + hold * (max(loops, 2) if scenario == "set points" else 2)
    reference, seen, unseen = np.zeros((rows, loops)), np.zeros(rows), np.zeros((rows, loops + 1))
    if scenario == "set points":
        for event in range(max(loops, 2)):
            reference[lead + event * hold :, event % loops] += 0.4 if event < loops else -0.8
    elif scenario == "measured":
        seen[lead:], seen[lead + hold :] = 0.8, 0.0
    else:
        unseen[lead:, -1], unseen[lead + hold :, 0] = 0.8, -0.5
    plant = unit.start(SCENARIOS.index(scenario) + 1, max(rows + 1, unit.rows), 0.0 if quiet else 0.6)
    plant.loads -= plant.loads[0]
    u, errors, inputs = np.zeros(loops), np.empty((rows, loops)), np.empty((rows, loops))
    for k in range(rows):
        errors[k] = plant.true() - reference[k]
        inputs[k] = u = law(plant.measure(), reference[k], u, seen[k])
        plant.step(np.append(u, seen[k]) + unseen[k])
    return errors, inputs


def hold_of(unit: Unit) -> int:
    return int(np.clip(1.5 * unit.settling, 100, 250))


def ratios(unit: Unit, plant: Unit, controller: Controller) -> np.ndarray:
    """(scenarios, 2): the error and the travel over the PI's."""
    found = np.empty((2, len(SCENARIOS), 2))
    for s, scenario in enumerate(SCENARIOS):
        for who, law in enumerate([predictive_law(controller), pi_law(unit)]):
            errors, inputs = run(plant, law, scenario, hold_of(unit))
            found[who, s] = np.abs(errors).sum(), np.abs(np.diff(inputs, axis=0)).sum()
    return found[0] / found[1]


def changed(unit: Unit, gain: float, dead_time: float) -> Unit:
    paths = [
        [replace(p, gain=gain * p.gain, dead_time=dead_time * p.dead_time) for p in row] for row in unit.paths
    ]
    return replace(unit, paths=paths)


def controllers(units: dict[str, Unit], folder: File | None) -> Iterator[tuple[str, Unit, Controller]]:
    for name, unit in units.items():
        file = folder and folder / f"{name}.safetensors"
        if file and file.exists():
            model = sp.load(file)
        else:
            model = sp.fit(unit.test(), inputs=unit.inputs, outputs=unit.outputs, progress=False)
            if file:
                model.save(file)
        limits = dict.fromkeys(unit.inputs[:-1], (-LIMIT, LIMIT)) if model.input_set.high[0] > LIMIT else {}
        yield (
            name,
            unit,
            Controller(model, ControllerSpec(disturbances=unit.inputs[-1:], input_limits=limits)),
        )


def _mean(figures: np.ndarray) -> float:
    return float(np.exp(np.log(figures).mean()))


def nominal(designed: list[tuple[str, Unit, Controller]]) -> None:
    print(f"| Plant | Model | Margin | {' | '.join(SCENARIOS)} | Travel |\n|---|---|{'--:|' * 5}")
    table = []
    for name, unit, controller in designed:
        table.append(found := ratios(unit, unit, controller))
        figures = " | ".join(f"{x:.2f}" for x in (controller.design.margin, *found[:, 0], _mean(found[:, 1])))
        print(f"| {name} | {controller.model.definition.architecture.family} | {figures} |", flush=True)
    errors, travels = np.array(table).T
    print(f"error {_mean(errors):.3f}, at worst {errors.max():.2f}; travel {_mean(travels):.2f}")


def mismatched(designed: list[tuple[str, Unit, Controller]]) -> None:
    """What is left is the largest error in the last tenth of a long run with no noise, over the peak."""
    for label, factors in MISMATCHES.items():
        errors, left = [], []
        for _, unit, controller in designed:
            plant = changed(unit, *factors)
            errors.append(ratios(unit, plant, controller)[:, 0])
            quiet = np.abs(run(plant, predictive_law(controller), "unmeasured", 2 * hold_of(unit), True)[0])
            left.append(quiet[-len(quiet) // 10 :].max() / quiet.max())
        print(f"{label}: error {_mean(errors):.2f}, at worst {np.max(errors):.2f}; left {max(left):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=["development", "fresh"], default="fresh")
    parser.add_argument("--models", type=File, help="A folder in which fitted models are kept and reused.")
    parser.add_argument("--mismatch", action="store_true")
    asked = parser.parse_args()
    with threadpool_limits(1):
        designed = list(controllers(fresh() if asked.set == "fresh" else development(), asked.models))
        (mismatched if asked.mismatch else nominal)(designed)


if __name__ == "__main__":
    main()
