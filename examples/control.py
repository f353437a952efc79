"""From a noisy log to closed-loop control of the true pH plant and quadruple tank.

Each plant gets set-point changes and then an unmeasured disturbance, under three controllers: MPC on the
model that `auto` picks, MPC on the `linear` model, and a PI controller. The MPCs keep their default
settings. The PI is favoured: it is tuned on the true plant, for the least error in this very scenario.

    python examples/control.py [--seconds 20] [--plot control.png]

It needs matplotlib.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import minimize

import steadyplant as sp
from steadyplant.plants import PH, QUADRUPLE_TANK, make_log
from steadyplant.plants.plant import Plant

Law = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From the measurement, the applied input and the set point to the next input."""

STAGES, DISTURBED_FROM = 5, 3
AT_REST = 0.2
"""The last share of each stage, over which the offset is taken."""
ALLOWED_OFFSET = 0.005
"""Of the output's span in the log."""


@dataclass(frozen=True)
class Case:
    plant: Plant
    noise: float
    set_points: list[list[float]]
    """One for each stage."""
    hold: int
    disturbed_step: Callable[[np.ndarray, np.ndarray], np.ndarray]
    pairing: list[int]
    """The output that the PI controls with each input."""
    first_gains: tuple[float, float]
    """Proportional, and integral per sample: where the PI's tuning starts."""

    @property
    def reference(self) -> np.ndarray:
        return np.repeat(self.set_points, self.hold, axis=0)

    @property
    def limits(self) -> np.ndarray:
        return np.array(list(self.plant.input_range.values())).T


CASES = [
    Case(
        PH,
        noise=0.03,
        set_points=[[7.0], [8.2], [6.3], [6.3], [7.6]],
        hold=100,
        disturbed_step=lambda x, u: PH.step(x, u, disturbance=[0.4]),  # A quarter less buffer.
        pairing=[0],
        first_gains=(2.0, 0.3),
    ),
    Case(
        QUADRUPLE_TANK,
        noise=0.005,
        set_points=[[0.65, 0.66], [0.8, 0.78], [0.55, 0.62], [0.55, 0.62], [0.7, 0.68]],
        hold=200,
        disturbed_step=lambda x, u: QUADRUPLE_TANK.step(x, u - [0.15, 0.0]),  # Pump a leaks.
        pairing=[1, 0],  # Crosswise, since most of each pump's flow takes the long way.
        first_gains=(2.0, 0.05),
    ),
]


def run(case: Case, law: Law) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the true outputs."""
    plant, rng = case.plant, np.random.default_rng(1)
    x, inputs, outputs = plant.rest(), [np.array(plant.nominal_input)], []
    for k, set_point in enumerate(case.reference):
        outputs.append(plant.output(x))
        inputs.append(law(rng.normal(outputs[-1], case.noise), inputs[-1], set_point))
        x = (case.disturbed_step if k >= DISTURBED_FROM * case.hold else plant.step)(x, inputs[-1])
    return np.array(inputs[1:]), np.array(outputs)


def mpc(case: Case, model: sp.Model) -> Law:
    inputs, outputs = case.plant.inputs, case.plant.outputs
    controller = model.controller(input_limits=case.plant.input_range)

    def law(y: np.ndarray, u: np.ndarray, r: np.ndarray) -> np.ndarray:
        step = controller.step(
            measurement=dict(zip(outputs, y, strict=True)),
            applied=dict(zip(inputs, u, strict=True)),
            reference=dict(zip(outputs, r, strict=True)),
        )
        return np.array([step.input[name] for name in inputs])

    return law


def pi(case: Case, proportional: np.ndarray, integral: np.ndarray) -> Law:
    """In velocity form, which cannot wind up."""
    before = 0.0

    def law(y: np.ndarray, u: np.ndarray, r: np.ndarray) -> np.ndarray:
        nonlocal before
        error = (r - y)[case.pairing]
        change, before = proportional * (error - before) + integral * error, error
        return np.clip(u + change, *case.limits)

    return law


def tuned_pi(case: Case) -> Law:
    def law(log_gains: np.ndarray) -> Law:
        return pi(case, *np.exp(log_gains).reshape(2, -1))

    def error(log_gains: np.ndarray) -> float:
        return np.abs(run(case, law(log_gains))[1] - case.reference).mean()

    start = np.log(np.repeat(case.first_gains, len(case.pairing)))
    options = {"initial_simplex": start + 0.7 * np.eye(len(start) + 1, len(start)), "maxfev": 20 * len(start)}
    return law(minimize(error, start, method="Nelder-Mead", options=options).x)


def compare(case: Case, seconds: float) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    plant, log = case.plant, make_log(case.plant, runs=3, noise=case.noise)
    laws = {}
    for family in ("auto", "linear"):
        spec = {"architecture": {"family": family}, "training": {"max_seconds": seconds}}
        model = sp.fit(log, inputs=plant.inputs, outputs=plant.outputs, **spec)
        laws[f"MPC on {family} (FIT {model.scores.test.fit:.0f})"] = mpc(case, model)
    runs = {name: run(case, law) for name, law in (laws | {"tuned PI": tuned_pi(case)}).items()}

    span = np.ptp(log.select(plant.outputs).to_numpy(), axis=0)
    print(f"\n{plant.name:24}{'mean error':>12}{'worst offset':>14}{'mean move':>11}{'limits kept':>13}")
    for name, (u, y) in runs.items():
        errors = ((y - case.reference) / span).reshape(STAGES, case.hold, -1)
        offset = np.abs(errors[:, -round(AT_REST * case.hold) :].mean(axis=1)).max()
        move = np.abs(np.diff(u, axis=0) / np.ptp(case.limits, axis=0)).mean()
        kept = bool((u == np.clip(u, *case.limits)).all())
        print(f"{name:24}{np.abs(errors).mean():12.2%}{offset:14.2%}{move:11.2%}{kept!s:>13}")
        if name.startswith("MPC on auto") and not (kept and offset < ALLOWED_OFFSET):
            raise SystemExit("The MPC left an offset or broke a limit.")
    return runs


def draw(figure: Figure, case: Case, runs: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
    plant = case.plant
    names, minutes = plant.outputs + plant.inputs, np.arange(len(case.reference)) * plant.sample_time / 60
    panels = figure.subplots(len(names), sharex=True)
    for panel, set_point in zip(panels, case.reference.T, strict=False):
        panel.plot(minutes, set_point, "k--", linewidth=1)
    for order, (label, (u, y)) in enumerate(runs.items()):
        for panel, signal in zip(panels, np.hstack([y, u]).T, strict=True):
            panel.plot(minutes, signal, label=label, linewidth=1, zorder=10 - order)
    for panel, name in zip(panels, names, strict=True):
        panel.axvline(minutes[DISTURBED_FROM * case.hold], color="grey", linestyle=":")
        panel.set_ylabel(f"{name} [{plant.units[name]}]" if name in plant.units else name)
    panels[0].set_title(plant.name)
    panels[0].legend().set_zorder(20)
    panels[-1].set_xlabel("minutes; the disturbance starts at the dotted line")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20, help="of training for each model")
    parser.add_argument("--plot", default="control.png")
    arguments = parser.parse_args()
    figure = Figure(figsize=(14, 8), layout="constrained")
    for case, part in zip(CASES, figure.subfigures(1, len(CASES)), strict=True):
        draw(part, case, compare(case, arguments.seconds))
    figure.savefig(arguments.plot)
    print(
        f"\nErrors are shares of each output's span, and moves of each input's range. See {arguments.plot}."
    )


if __name__ == "__main__":
    main()
