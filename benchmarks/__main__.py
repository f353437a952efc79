"""Every benchmark in turn, each with its time and the peak memory of its largest process.

    python -m benchmarks [--data DIR] [--only WORD ...]

Those that need the public logs run only if DIR is given. Keep the machine idle meanwhile.
"""

import argparse
import os
import sys
import time

SELF_CONTAINED = [
    "identification",
    "identification --speed",
    "spikes",
    "certificates tightness",
    "certificates breaking --rounds 15",
    "loops",
    "loops --mismatch",
    "monitoring",
    "planning --plants 16",
    "command",
    "engine",
    "service",
    "interfaces",
    "ingest",
    "scenarios",
    "scenarios --million --horizon 100",
    "mpc",
    "flow",
    "reactors",
    "fitness --parts loops coverage speed",
]
ON_PUBLIC_LOGS = [
    "training accuracy",
    "training esn",
    "training cores",
    "accuracy gru",
    "accuracy auto",
    "accuracy auto --stability none",
    "accuracy industrial",
    "fitness --parts alarms debutanizer",
]


def run(name: str, *arguments: str) -> bool:
    print(f"\n## {name}", flush=True)
    command, started = [sys.executable, "-m", *f"benchmarks.{name}".split(), *arguments], time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    seconds, mib = time.perf_counter() - started, usage.ru_maxrss / 1024
    print(f"{'FAILED' if status else 'Done'} in {seconds:.0f} s, with at most {mib:.0f} MiB", flush=True)
    return not status


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", help="the folder of public logs; see docs/benchmarks.md")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="those that have this word")
    asked = parser.parse_args()
    plan = [(name,) for name in SELF_CONTAINED]
    plan += [(name, "--data", asked.data) for name in ON_PUBLIC_LOGS if asked.data]
    passed = [run(*entry) for entry in plan if any(word in entry[0] for word in asked.only)]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
