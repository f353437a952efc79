"""Section 6 of Bonassi et al., "On Recurrent Neural Networks for learning-based control".

A black-box LSTM of three layers is compared with three LSTMs that are wired like the plant: two reactors
and a separator with a recycle. This prints the paper's Table 2, draws its Figures 6 and 7, and verifies
the safety of a certified network.

    python examples/reactors.py                          # 11 models of a minute each
    python examples/reactors.py --seconds 10 --runs 10 --validation-runs 3    # a brief look

It needs matplotlib.
"""

import argparse
import textwrap
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.figure import Figure

import steadyplant as sp
from steadyplant.identification import Progress
from steadyplant.plants import REACTORS, make_log

WASHOUT = 100
VESSELS = [[f"H{i}", f"xA{i}", f"xB{i}", f"T{i}"] for i in (1, 2, 3)]
LSTM = {"family": "lstm", "units": [10]}
BLACK_BOX = {"family": "lstm", "units": [10, 10, 10]}


def network(own_inputs: list[list[str]], delayed: bool = False, **each: Any) -> dict[str, Any]:
    """Each vessel reads its own inputs and the vessel upstream, which for the first is the separator."""
    subsystems = [
        {
            "name": name,
            "inputs": own_inputs[i] + VESSELS[i - 1],
            "outputs": VESSELS[i],
            "delayed": VESSELS[i - 1] if delayed else [],
            **each,
        }
        for i, name in enumerate(["reactor 1", "reactor 2", "separator"])
    ]
    return {"family": "network", "subsystems": subsystems}


# The paper gives the recycle flow Fr to the separator alone (eq. 21b), though it also fills reactor 1.
PAPER_INPUTS = [["Q1", "Ff1"], ["Q2", "Ff2"], ["Q3", "Fr"]]
OUR_INPUTS = [["Q1", "Ff1", "Fr"], ["Q2", "Ff2"], ["Q3", "Fr"]]

# Mass fractions lie between 0 and 1 (eq. 22), and leave room for the side product (eq. 23 and 24).
PHYSICS = {
    "constraints": [
        {"kind": "bounded", "outputs": [x for vessel in VESSELS for x in vessel[1:3]], "low": 0, "high": 1}
    ],
    "inequalities": [
        {"coefficients": {xA: 1, xB: 1}, "at_most": 1, "weight": 0.05} for _, xA, xB, _ in VESSELS
    ],
}
PAPER_RECIPE = {
    "optimiser": "rmsprop",
    "initial_state": "random",
    "window": 1000,
    "washout": WASHOUT,
    "batch": 16,
}

FREE = {"stability": "none"}
COMPARED = {
    "paper's recipe, black box": FREE | {"architecture": BLACK_BOX, "training": PAPER_RECIPE},
    "paper's recipe, physics": FREE
    | PHYSICS
    | {"architecture": network(PAPER_INPUTS, delayed=True, architecture=LSTM), "training": PAPER_RECIPE},
    "defaults, black box": FREE | {"architecture": BLACK_BOX},
    "defaults, physics": FREE | PHYSICS | {"architecture": network(OUR_INPUTS, architecture=LSTM)},
    "linear": {"architecture": {"family": "linear"}},
}
CERTIFIED = PHYSICS | {"architecture": network(OUR_INPUTS)}
RECIPES = ["paper's recipe", "defaults"]
STYLES = {"physics": {"color": "tab:red"}, "black box": {"color": "goldenrod", "linestyle": "--"}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60, help="to train each model (60)")
    parser.add_argument("--runs", type=int, default=100, help="of 1000 steps, to train on (100)")
    parser.add_argument("--validation-runs", type=int, default=36, help="(36)")
    parser.add_argument("--test-runs", type=int, default=10, help="(10)")
    parser.add_argument("--figures", type=Path, default=Path(), help="the folder to draw in (.)")
    options = parser.parse_args()
    options.figures.mkdir(parents=True, exist_ok=True)

    training, validation, test = (
        make_log(REACTORS, runs=runs, seed=seed)
        for seed, runs in enumerate([options.runs, options.validation_runs, options.test_runs])
    )

    def train(log: pl.DataFrame, spec: dict[str, Any], progress: Any = True) -> sp.Model:
        # With no refit, the validation runs only ever choose between models, as in the paper.
        settings = spec.get("training", {}) | {"max_seconds": options.seconds, "refit": False}
        fields = spec | {"validation": validation, "test": test, "training": settings}
        return sp.fit(log, REACTORS.inputs, REACTORS.outputs, progress=progress, **fields)

    courses: dict[str, list[Progress]] = {name: [] for name in COMPARED}
    models = {}
    for name, spec in COMPARED.items():
        print(f"Training: {name}")
        models[name] = train(training, spec, courses[name].append)
    models["certified, physics"] = certified = train(training, CERTIFIED)
    print_table(f"Table 2: test FIT in %, from {options.runs} training runs", models)
    draw_predictions(models, test.filter(run=1)).savefig(options.figures / "figure-6.png")
    draw_losses(courses).savefig(options.figures / "figure-7.png")

    scarce = training.filter(pl.col("run") <= 2)
    models = {name: train(scarce, spec) for name, spec in COMPARED.items()}
    print_table("The same from 2 training runs", models)
    say(
        "The paper reports 62.5 for the black box and 82.7 with physics. Those figures are not "
        "comparable with these: its excitation is not published, and its FIT (eq. 25) averages ratios "
        "sample by sample, where ours is 100 (1 - ||y - model|| / ||y - mean(y)||)."
    )
    verify_safety(certified)
    say(f"Figures 6 and 7 are in {options.figures.resolve()}.")


def say(text: str) -> None:
    print("\n" + textwrap.fill(text, 110))


def print_table(title: str, models: dict[str, sp.Model]) -> None:
    def row(label: str, cells: list[str]) -> None:
        print(f"{label:8}" + "".join(f"{cell:>16}" for cell in cells))

    def percent(fit: float | None) -> str:
        return "diverged" if fit is None else f"{fit:.2f}"

    scores = [model.scores.test for model in models.values()]
    print(f"\n{title}")
    row("", [name.partition(", ")[0] for name in models])
    row("Output", [name.partition(", ")[2] for name in models])
    for output in REACTORS.outputs:
        row(output, [percent(score.outputs[output].fit) for score in scores])
    row("Overall", [percent(score.fit) for score in scores])


def draw_predictions(models: dict[str, sp.Model], run: pl.DataFrame) -> Figure:
    figure = Figure(figsize=(13, 9), layout="constrained")
    figure.suptitle("Figure 6: reactor 1 in open loop, on a test run")
    scored = run[WASHOUT:]
    for recipe, column in zip(RECIPES, figure.subplots(4, 2, sharex=True, sharey="row").T, strict=True):
        simulated = {
            kind: models[f"{recipe}, {kind}"].simulate(scored, history=run[:WASHOUT]).outputs
            for kind in STYLES
        }
        for axes, name in zip(column, ["xA1", "xB1", "H1", "T1"], strict=True):
            for kind, outputs in simulated.items():
                axes.plot(scored["time"], outputs[name], label=kind, **STYLES[kind])
            axes.plot(scored["time"], scored[name], ":", color="tab:blue", label="plant")
            axes.set_ylabel(f"{name} [{REACTORS.units.get(name, '-')}]")
        column[0].set_title(recipe)
        column[-1].set_xlabel("time [s]")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


def draw_losses(courses: dict[str, list[Progress]]) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    figure.suptitle("Figure 7: the error during training")
    for recipe, axes in zip(RECIPES, figure.subplots(1, 2, sharey=True), strict=True):
        for kind, style in STYLES.items():
            course = [(now.fraction, now.training_loss) for now in courses[f"{recipe}, {kind}"]]
            axes.semilogy(*zip(*course, strict=True), label=kind, **style)
        axes.set(title=recipe, xlabel="share of the training", ylabel="RMS error [standard deviations]")
        axes.legend()
    return figure


def verify_safety(model: sp.Model) -> None:
    claim = model.certificate.delta_iss
    say(f"The certified network is incrementally stable by: {claim.condition}. Its rate is {claim.rate:.4f}.")
    safe_set = {"H1": [20, 42], "H2": [20, 45], "T1": [310, 320], "T2": [310, 320], "T3": [310, 320]}
    # As in the experiment, the recycle flow moves slowly: a jump in it would empty the separator.
    signal = {"kind": "ramps", "hold": [10, 100], "range": REACTORS.input_range, "rate": {"Fr": 0.1}}
    result = model.verify(epsilon=0.01, beta=1e-6, horizon=500, signal=signal, safe_set=safe_set)
    print(f"\n{'Output':8}{f'reached in {result.scenarios} scenarios':>28}{'safe set':>16}")
    for name, (low, high) in result.bounds.items():
        allowed = "{} to {}".format(*safe_set[name]) if name in safe_set else ""
        print(f"{name:8}{f'{low:.3f} to {high:.3f}':>28}{allowed:>16}")
    say(f"Safe: {result.safe}. {result.statement}")


if __name__ == "__main__":
    main()
