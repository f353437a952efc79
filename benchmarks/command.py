"""What `steadyplant fit` adds to the library's call.

    python -m benchmarks.command

A linear model of 2,000 rows of the quadruple tank is fitted, five times each way. Training is short, so that
its own spread does not hide the difference. The command also starts Python, and writes both files.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial

import steadyplant as sp
from steadyplant.plants import QUADRUPLE_TANK, make_log

SPEC = {"inputs": ["qa", "qb"], "outputs": ["h1", "h2"], "architecture": {"family": "linear", "order": 2}}
SCRIPT = f"import steadyplant as sp; sp.fit('tank.csv', **{SPEC})"
COMMAND = 'fit tank.csv --inputs qa,qb --outputs h1,h2 --family linear --spec {"architecture":{"order":2}}'


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    ways = {
        "`sp.fit`, called again": lambda: sp.fit("tank.csv", progress=False, **SPEC),
        "A script that calls it once": partial(python, "-c", SCRIPT),
        "`steadyplant fit`": partial(python, "-m", "steadyplant_cli", *COMMAND.split()),
    }
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_log(QUADRUPLE_TANK, steps=2000, noise=0.003).write_csv("tank.csv")
        sp.fit("tank.csv", progress=False, **SPEC)
        print("| | Median, s | Worst, s |\n|---|--:|--:|")
        for name, work in ways.items():
            times = [seconds(work) for _ in range(5)]
            print(f"| {name} | {statistics.median(times):.2f} | {max(times):.2f} |")


if __name__ == "__main__":
    main()
