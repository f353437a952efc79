"""How tight certificates are, and a search that tries to break them.

    python -m benchmarks.certificates tightness [--families auto gru lstm] [--data DIR] [--compare]
    python -m benchmarks.certificates breaking [--rounds 25]

`tightness` trains with default settings, and sets each certified figure against the most that a long search
reaches. `breaking` climbs that ratio the other way, over the weights of small models as well, and shows that
it passes 1 once a fault is planted in the checker.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl

import steadyplant as sp
from benchmarks.units import Unit
from steadyplant import pid
from steadyplant.base.arrays import Array, Weights
from steadyplant.errors import InputError
from steadyplant.families.process import paths
from steadyplant.families.tightness import GainPenalty
from steadyplant.models import checker, loop_checker, probing
from steadyplant.models.certificate import SETTLED, Certificate
from steadyplant.models.certify import certify
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.importing import UNJUDGED
from steadyplant.models.initial_state import StatePrior
from steadyplant.models.report import Report
from steadyplant.pid.design import is_stable
from steadyplant.pid.local import Local
from steadyplant.plants import PH, QUADRUPLE_TANK, make_log
from steadyplant.stability import envelope, steady
from steadyplant.stability.search import bisect
from steadyplant.stability.sector import SectorSystem

FRESH_SEED = 900
ROUNDING = 1.002
"""The search runs in float32 and for a finite time, so only a share above this is a false claim."""
SECTIONS = [{"output": 0, "input": 0, "lag": 1, "curved": True}, {"output": 0, "input": 0, "lag": 3}]
SMALL = {
    "process": {"sections": SECTIONS, "curved_outputs": [0]},
    "ssm": {"layers": 2, "modes": 1, "hidden": 2, "width": 1},
    "ren": {"order": 2, "neurons": 2},
    "nnarx": {"lags": 1, "units": [2], "activation": "relu"},
    "esn": {"units": 2, "leak": 0.5},
    "gru": {"units": [1]},
    "lstm": {"units": [1]},
}


def logs(data: Path | None) -> Iterator[tuple[str, Any, list[str], list[str]]]:
    for plant, noise in ((QUADRUPLE_TANK, 0.005), (PH, 0.03)):
        log = make_log(plant, steps=3000, noise=noise, seed=FRESH_SEED)
        yield plant.name, log, list(plant.inputs), list(plant.outputs)
    for kind in ("drifting", "high_order", "mild", "strong", "level"):
        unit = Unit.random(kind, FRESH_SEED)
        yield kind, unit.test(), unit.inputs, unit.outputs
    for name in ("daisy_cstr/data", "silverbox/train") if data else ():
        log = pl.read_csv(Path(data or "", name).with_suffix(".csv"), infer_schema_length=None)
        first, *rest = (column for column in log.columns if column != "time_s")
        yield name.partition("/")[0], log, [first], rest


def shares(
    definition: Definition, weights: Weights, certificate: Certificate, seconds: float
) -> dict[str, Array]:
    """What a fresh search reaches, over what is certified. Above 1 is a false claim."""
    claim = certificate.claim
    gain, l2_gain, ends = (
        np.array([list(row.values()) for row in (table or {}).values()])
        for table in (claim.gain, claim.l2_gain, claim.steady_gain)
    )
    bands = SETTLED * np.array(list((claim.output_span or {}).values()))
    with np.errstate(all="ignore"):
        found = probing.Probe(definition.of_rates(), weights, seconds, seed=1).reached(bands, enough=gain)
    live = gain > 1e-30
    beyond = np.maximum(found.steady_gain.high - ends[..., 1], ends[..., 0] - found.steady_gain.low)
    return {
        "gain": found.gain[live] / gain[live],
        "l2": found.l2_gain[live] / l2_gain[live],
        "steady": 1 + beyond[live] / gain[live],
        "settling": np.array([(found.settling_samples + 1) / ((claim.settling_samples or 0) + 1)]),
    }


def raised(loops: list[pid.Loop], log_factor: float) -> list[pid.Loop]:
    return [loop.model_copy(update={"gain": loop.gain * np.exp(log_factor)}) for loop in loops]


@np.errstate(all="ignore")
def locally_stable(model: ModelCore, loops: list[pid.Loop]) -> float:
    """The log of the factor on the gains at which the first of some linearised loops turns unstable."""
    places = np.random.default_rng(0).uniform(-0.3, 1.3, (12, len(model.definition.inputs))).clip(0.01, 0.99)
    points = [Local.at(model, share) for share in places]
    return bisect(lambda k: all(is_stable(point.closed(raised(loops, k))) for point in points), -3, 5, 9)


def pi_share(model: ModelCore) -> float:
    """The largest gain that is certified, over the largest that is locally stable."""
    with suppress(InputError):
        if (proposed := pid.tune(model)).certified:

            def certified(log_factor: float) -> bool:
                loops = [dict(loop) for loop in raised(proposed.loops, log_factor)]
                return pid.tune(model, pid.PidSpec.model_validate({"loops": loops})).certified

            limit = locally_stable(model, proposed.loops)
            return float(np.exp(bisect(certified, 0.0, limit, 5) - limit))
    return np.nan


def tightness(families: list[str], data: Path | None, only: list[str] | None, compare: bool) -> None:
    print("| Plant | Asked | Family | Gain | l2 gain | Settling | Signs | Certifying, of the job | PI gain |")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|")
    for family in families:
        worst = []
        for name, log, inputs, outputs in logs(data):
            if only and name not in only:
                continue
            spec: dict[str, Any] = {"architecture": {"family": family}, "progress": False}
            spec |= {"split": {"test": 0.2}} if compare else {}
            started = time.process_time()
            with patch("steadyplant.models.certify.Probe", wraps=probing.Probe) as made:
                model = sp.fit(log, inputs, outputs, **spec)
            job, started = time.process_time() - started, time.process_time()
            certify(model.definition, model.weights, model.report.data_range, 8 * made.call_args.args[2])
            witness = time.process_time() - started
            found = shares(model.definition, model.weights, model.certificate, seconds=5)
            gain, l2_gain, settling = (1 / found[figure].min() for figure in ("gain", "l2", "settling"))
            ends = [
                pair for row in (model.certificate.claim.steady_gain or {}).values() for pair in row.values()
            ]
            signs = f"{sum(low >= 0 or high <= 0 for low, high in ends)} of {len(ends)}"
            false = " FALSE CLAIM" * any(share.max() > ROUNDING for share in found.values())
            print(
                f"| {name} | {family} | {model.family} | {gain:.2f} | {l2_gain:.2f} | {settling:.2f} "
                f"| {signs} | {witness / job:.0%} | {pi_share(model):.2f} |{false}",
                flush=True,
            )
            if compare:
                with patch.object(GainPenalty, "applies", return_value=False):
                    plain = sp.fit(log, inputs, outputs, **spec)
                errors = [100 - each.report.scores.model_dump()["test"]["fit"] for each in (model, plain)]
                print(f"| | Test error, per cent | {errors[0]:.3f} | With no penalty | {errors[1]:.3f} |")
            worst.append((gain, settling))
        for label, summary in (("Median", median), ("Worst", max)):
            gain, settling = map(summary, zip(*worst, strict=True))
            print(f"| {label} | {family} | | {gain:.2f} | | {settling:.2f} | | | |")


def climb(family: str, figure: str, rounds: int) -> float:
    """The largest share that random steps in the weights reach, each judged by a gradient search."""
    definition = Definition.model_validate(
        {"architecture": {"family": family, **SMALL[family]}, "inputs": ["u"], "outputs": ["y"]}
        | {"sample_time": 1, "feedthrough": False, "input_range": {"u": (-1, 1)}}
    )
    rng, best = np.random.default_rng(0), -np.inf
    weights = {name: rng.normal(0, 0.3, slots.shape) for name, slots in definition.graph().weights.items()}
    if family == "process":
        weights |= {"damping": np.array([0.5, 1.0]), "stiffness": np.array([0.2, 0.3])}
        weights |= {
            f"{part}.{end}": np.array([x])
            for part in ("input", "output")
            for end, x in (("low", -1.0), ("high", 1.0))
        }
        weights["input.curve"][1] = weights["output.curve"][1] = 1.0
    for size in np.geomspace(0.3, 0.03, rounds):
        moved = {name: w + size * rng.normal(size=w.shape) for name, w in weights.items()}
        certificate = certify(definition, moved, seconds=0.2)
        if certificate.claim.certified and (share := _share(definition, moved, certificate, figure)) > best:
            weights, best = moved, share
    return best


def _share(definition: Definition, weights: Weights, certificate: Certificate, figure: str) -> float:
    if figure != "pid":
        found = shares(definition, weights, certificate, seconds=0.04)
        return float(max(found[name].max() for name in (found if figure == "all" else [figure])))
    prior = StatePrior.vague(len(certificate.state_set.low), np.ones(1))
    model = ModelCore(definition, weights, certificate, prior, Report(version="", fitness=UNJUDGED))
    with suppress(InputError):
        if margin := (found := pid.tune(model)).gain_margin:
            return margin / np.exp(locally_stable(model, found.loops) + 8 / 2**9)
    return 0.0


def planted(owner: object, name: str, fault: Callable[[Any], Any]) -> Any:
    """While it lasts, the result of that function passes through the fault."""
    honest = getattr(owner, name)
    return patch.object(owner, name, lambda *arguments: fault(honest(*arguments)))


def breaking(rounds: int) -> None:
    def deaf(response: Any) -> Any:
        response.steps[:, :, :-1] = 0
        return response

    def hasty(figures: dict[str, Any]) -> dict[str, Any]:
        return figures | {"settling_samples": figures["settling_samples"] * 2 // 3}

    def flatter(slopes: Any) -> Any:
        return slopes.clipped(-1.0, 1.0)

    trials = [(family, "all", "", nullcontext()) for family in SMALL]
    trials += [(family, "pid", "", nullcontext()) for family in ("process", "ssm", "ren")]
    trials += [
        ("ssm", "gain", "Neurons add a third", planted(envelope, "through_neurons", lambda added: added / 3)),
        (
            "ren",
            "l2",
            "l2 witness read a third low",
            planted(SectorSystem, "l2_gain", lambda gain: gain / 1.5),
        ),
        ("ssm", "settling", "Settling a third short", planted(checker, "_about_outputs", hasty)),
        ("ren", "steady", "Neurons add a third", planted(steady, "through_neurons", lambda added: added / 3)),
        ("process", "gain", "Curves no steeper than 1", planted(paths, "curve_slopes", flatter)),
        ("process", "pid", "Curves left out of the loop", planted(loop_checker, "later", deaf)),
    ]
    print("| Family | Claims | Planted fault | Largest share reached | Broken |\n|---|---|---|--:|---|")
    for family, figure, fault, context in trials:
        with context:
            share = climb(family, figure, rounds)
        print(
            f"| {family} | {figure} | {fault} | {share:.3f} | {'Yes' if share > ROUNDING else 'No'} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["tightness", "breaking"])
    parser.add_argument("--families", nargs="+", default=["auto"])
    parser.add_argument("--plants", nargs="+", help="only those of these names")
    parser.add_argument("--data", type=Path, help="the folder of public logs; see docs/benchmarks.md")
    parser.add_argument("--compare", action="store_true", help="test errors with and without the penalty")
    parser.add_argument("--rounds", type=int, default=25, help="of steps in the weights")
    asked = parser.parse_args()
    if asked.part == "tightness":
        tightness(asked.families, asked.data, asked.plants, asked.compare)
    else:
        breaking(asked.rounds)


if __name__ == "__main__":
    main()
