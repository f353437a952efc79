"""Test FIT on two reactors and a separator: a black box against a network that is wired like the plant.

100 training, 36 validation and 10 test runs of 1000 steps, without noise. FIT is the mean over 12 outputs.
"""

import argparse
import time

from steadyplant.identification import ModelSpec, pose, train, warm_up
from steadyplant.logs import Log, ReadOptions, read_log
from steadyplant.plants import REACTORS, make_log

VESSELS = [[f"H{i}", f"xA{i}", f"xB{i}", f"T{i}"] for i in (1, 2, 3)]
OWN_INPUTS = [["Q1", "Ff1", "Fr"], ["Q2", "Ff2"], ["Q3", "Fr"]]


def network(**each: object) -> dict[str, object]:
    subsystems = [{"inputs": OWN_INPUTS[i] + VESSELS[i - 1], "outputs": VESSELS[i], **each} for i in range(3)]
    return {"family": "network", "subsystems": subsystems}


ROWS = {
    "auto, certified": ({"family": "auto"}, "delta_iss"),
    "network, no certificate": (network(), "none"),
    "network, certified": (network(), "delta_iss"),
}
LSTM = {"family": "lstm", "units": [10]}
LSTM_ROWS = {
    "3 x 10 LSTM, no certificate": (LSTM | {"units": [10] * 3}, "none"),
    "LSTM network, no certificate": (network(architecture=LSTM), "none"),
    "LSTM network, certified": (network(architecture=LSTM), "delta_iss"),
}


def experiment(runs: int, seed: int) -> Log:
    return read_log(
        [("log.csv", make_log(REACTORS, runs=runs, seed=seed).write_csv().encode())], ReadOptions()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="to train each model (120)")
    parser.add_argument("--lstm", action="store_true", help="the paper's LSTMs instead of the defaults")
    options = parser.parse_args()
    logs = [experiment(runs, seed) for seed, runs in enumerate([100, 36, 10])]
    warm_up()
    print("| Model | Test FIT | Certified by | Seconds |\n|---|---|---|---|")
    for name, (architecture, stability) in (LSTM_ROWS if options.lstm else ROWS).items():
        spec = ModelSpec(
            inputs=REACTORS.inputs,
            outputs=REACTORS.outputs,
            architecture=architecture,
            stability=stability,
            training={"max_seconds": options.seconds},
        )
        started = time.monotonic()
        model = train(pose(spec, *logs))
        fit, condition = model.report.scores.test.fit, model.certificate.delta_iss.condition
        print(f"| {name} | {fit:.2f} | {condition or '-'} | {time.monotonic() - started:.0f} |", flush=True)


if __name__ == "__main__":
    main()
