"""Test FIT on two reactors and a separator: a black box against a network that is wired like the plant.

100 training, 36 validation and 10 test runs of 1000 steps, without noise. FIT is the mean over 12 outputs.
With --scarce: 2, 2 and 4 runs, on three logs, with 2000 steps of training each and no limit on time.
"""

import argparse
import time

import polars as pl

import steadyplant as sp
from steadyplant.identification import warm_up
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
SCARCE_ROWS = {
    "3 x 10 LSTM, no certificate": LSTM_ROWS["3 x 10 LSTM, no certificate"],
    "LSTM network, no certificate": LSTM_ROWS["LSTM network, no certificate"],
    "increment, certified": ({"family": "increment"}, "delta_iss"),
    "network, certified": ROWS["network, certified"],
}


def experiments(counts: list[int], seed: int = 0) -> list[pl.DataFrame]:
    """To train, validate and test on."""
    return [make_log(REACTORS, runs=runs, seed=3 * seed + part) for part, runs in enumerate(counts)]


def fit(logs: list[pl.DataFrame], row: tuple[dict, str], **training: object) -> sp.Model:
    spec = {"architecture": row[0], "stability": row[1], "training": training}
    signals = REACTORS.inputs, REACTORS.outputs
    return sp.fit(logs[0], *signals, validation=logs[1], test=logs[2], progress=False, **spec)


def scarce() -> None:
    logs = [experiments([2, 2, 4], seed) for seed in (1, 2, 3)]
    print("| Model | Training FIT | Test FIT |\n|---|---|---|")
    for name, row in SCARCE_ROWS.items():
        scores = [fit(log, row, steps=2000, refit=False).scores for log in logs]
        cells = (", ".join(f"{getattr(s, part).fit:.1f}" for s in scores) for part in ("training", "test"))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="to train each model (120)")
    parser.add_argument("--lstm", action="store_true", help="the paper's LSTMs instead of the defaults")
    parser.add_argument("--scarce", action="store_true", help="train on two runs")
    options = parser.parse_args()
    if options.scarce:
        scarce()
        return
    logs = experiments([100, 36, 10])
    warm_up()
    print("| Model | Test FIT | Certified by | Seconds |\n|---|---|---|---|")
    for name, row in (LSTM_ROWS if options.lstm else ROWS).items():
        started = time.monotonic()
        model = fit(logs, row, max_seconds=options.seconds)
        score, condition = model.scores.test.fit, model.certificate.delta_iss.condition
        print(f"| {name} | {score:.2f} | {condition or '-'} | {time.monotonic() - started:.0f} |", flush=True)


if __name__ == "__main__":
    main()
