"""The experiments of Aguiar, Das and Johansson, "Learning flow functions from data".

Van der Pol: prediction, inputs of a new kind, and a long horizon. FitzHugh-Nagumo: excitability.

    python examples/flows.py [--seconds 60] [--out flows.png]

It needs matplotlib.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import steadyplant as sp
from steadyplant.plants import FITZHUGH_NAGUMO, VAN_DER_POL, Plant, fitzhugh_nagumo, make_log, van_der_pol


class Learned:
    """A plant, and the flow function that is learned from a log of it."""

    def __init__(self, plant: Plant, runs: int, seconds: float) -> None:
        self.plant = plant
        self.model = sp.fit(
            make_log(plant, runs=runs),
            plant.inputs,
            plant.outputs,
            architecture={"family": "flow", "control_period": plant.sample_time},
            training={"max_seconds": seconds},
        )

    def compare(self, x0: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Times, and the plant's and the model's states at them."""
        plant = self.plant
        times = np.linspace(0, len(u) * plant.sample_time, 5 * len(u), endpoint=False)
        predicted = self.model.flow(dict(zip(plant.outputs, x0, strict=True)), {"u": u[:, 0]}, times)
        return times, plant.states_at(times, u, x0), predicted.to_frame().drop("time").to_numpy()

    def errors(self, excitation: Callable, periods: int, runs: int = 40) -> list[float]:
        """The mean squared state distance of each of some unseen runs."""
        rng = np.random.default_rng(1)
        compared = (self.compare(rng.standard_normal(2), excitation(rng, periods)) for _ in range(runs))
        return [((true - predicted) ** 2).sum(axis=1).mean() for _, true, predicted in compared]


def draw(axes: Axes, title: str, times: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> None:
    axes.plot(times, true[:, 0], color="0.7", linewidth=3, label="plant")
    axes.plot(times, predicted[:, 0], color="C0", linewidth=1, label="model")
    axes.set(title=title, xlabel="time, s")
    axes.legend(loc="lower left")


def spikes(times: np.ndarray, states: np.ndarray) -> np.ndarray:
    """When the voltage rises through 0."""
    return times[1:][(states[:-1, 0] < 0) & (states[1:, 0] >= 0)].round(2)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60, help="of training, for each of the two models")
    parser.add_argument("--out", type=Path, default=Path("flows.png"))
    asked = parser.parse_args()
    figure, rng = Figure(figsize=(11, 7), layout="constrained"), np.random.default_rng(2)
    (prediction, inputs), (horizon, excitability) = figure.subplots(2, 2)
    oscillator, steps = Learned(VAN_DER_POL, 200, asked.seconds), VAN_DER_POL.excitation
    draw(
        prediction,
        "Van der Pol, an unseen run",
        *oscillator.compare(rng.standard_normal(2), steps(rng, 75)),
    )

    kinds = {"steps, as in training": steps, "sinusoids, mostly larger": van_der_pol.sinusoid}
    errors = {kind: oscillator.errors(excitation, 75) for kind, excitation in kinds.items()}
    inputs.boxplot(list(errors.values()), tick_labels=list(errors))
    inputs.set(title="Inputs of a new kind", yscale="log", ylabel="mean squared distance")

    horizons = [15, 30, 60, 100]
    by_horizon = [oscillator.errors(steps, round(end / VAN_DER_POL.sample_time), 20) for end in horizons]
    horizon.boxplot(by_horizon, tick_labels=list(map(str, horizons)))
    horizon.set(title="Trained on 15 s", yscale="log", xlabel="horizon, s", ylabel="mean squared distance")
    for name, found in (errors | {"horizon 100": by_horizon[-1]}).items():
        print(f"{name}: median {np.median(found):.2g}, mean {np.mean(found):.2g}, worst {max(found):.2g}")

    neuron = Learned(FITZHUGH_NAGUMO, 300, asked.seconds)
    times, true, predicted = neuron.compare(
        FITZHUGH_NAGUMO.rest(np.zeros(1)), fitzhugh_nagumo.excitability_inputs()
    )
    draw(
        excitability,
        "FitzHugh-Nagumo, excited in 4-12 s and 16-20 s",
        times,
        true,
        predicted,
    )
    print(f"spikes of the plant: {spikes(times, true)}\nspikes of the model: {spikes(times, predicted)}")
    figure.savefig(asked.out, dpi=110)
    print(f"Drew {asked.out}")


if __name__ == "__main__":
    main()
