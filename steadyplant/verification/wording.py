"""The sentences that say what a verification guarantees."""

from decimal import ROUND_CEILING, Context
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from steadyplant.base.names import listing
from steadyplant.models.mismatch import MismatchBound
from steadyplant.verification.counts import scenarios_needed
from steadyplant.verification.spec import (
    SCREENED,
    Multisine,
    NearState,
    Ramps,
    RestUnder,
    ScenarioSpec,
    Steps,
)

if TYPE_CHECKING:
    from steadyplant.verification.results import Case, Mismatch, ReachableSet, Robustness

_WEAK = 0.2
_NOT_THE_PLANT = "It says nothing of the plant, or of inputs that a controller chooses."
_FITNESS = {
    "unfit": "The model is UNFIT: it does not follow its plant, so none of this need hold of the plant.",
    "doubtful": "The model's fitness is doubtful: it is not shown to follow its plant.",
}
_VERDICTS = {
    "proved": "Safe: the certificate keeps the model in the safe set for all time, for any input in range.",
    "probable": "Safe in that sense: the bounds lie in the safe set, and the search found no input that "
    "leaves it.",
    "undecided": "Not shown to be safe: no input was found that takes the model out of the safe set, but {}.",
}


def chance(probability: float) -> str:
    """To three figures, rounded up so that the sentence stays true."""
    return f"{float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(f'{probability:.12g}')):g}"


def of_fitness(verdict: str | None) -> list[str]:
    return [_FITNESS[verdict]] if verdict in _FITNESS else []


def of_reachable_set(result: "ReachableSet", bounds_are_safe: bool) -> list[str]:
    spec, mismatch = result.spec, result.mismatch
    region = "the ellipsoid scaled_set" if spec.template == "ellipsoid" else "bounds"
    sentences = [_guarantee(spec, result.epsilon, f"the outputs leave {region}")]
    if spec.initial:
        starts = ", ".join(f"{name!r} from {value:.6g}" for name, value in spec.initial.items())
        sentences.append(f"A level may go further after the horizon. Here they start: {starts}.")
    sentences.append(_of_the_plant(spec, result.epsilon, mismatch) if mismatch else _NOT_THE_PLANT)
    if result.verdict == "unsafe":
        sentences.append(_counterexample(result.worst_found))
    elif result.verdict:
        cause = "the model is unfit" if result.fitness == "unfit" else "the mismatch could take the plant out"
        sentences.append(
            _VERDICTS[result.verdict].format(cause if bounds_are_safe else "the bounds do not lie in it")
        )
    return sentences


def of_robustness(result: "Robustness") -> list[str]:
    shortest, longest = result.spec.perturbation_hold
    event = f"a perturbation of steps held for {shortest} to {longest} samples moves an output beyond bounds"
    sentences = [_guarantee(result.spec, result.epsilon, event), _NOT_THE_PLANT]
    if result.clipped:
        sentences.append("Perturbed inputs are clipped to the certified input_range.")
    sentences.append("A perturbation that is chosen to do harm reaches found_bounds.")
    if result.certified_bounds:
        sentences.append("None of this size ever goes beyond certified_bounds.")
    return sentences


def of_mismatch(result: "Mismatch") -> list[str]:
    spec = result.spec
    assumed = "the runs" if result.independence == "runs" else f"windows {spec.gap} samples apart"
    sentences = [
        f"With confidence 1 - {chance(result.beta)}, the probability is at most {chance(result.epsilon)} "
        f"that a measured output of the plant minus the model's leaves bounds within {result.horizon} "
        f"samples of free running, from the state fitted to the {spec.lead} samples before. This assumes "
        f"that {assumed} are independent, and that the plant and its inputs stay as they were in this "
        "dataset. A new controller changes the inputs."
    ]
    kinds = [kind for field, kind in SCREENED.items() if getattr(spec.selection, field) != "keep"]
    if kinds:
        sentences.append(
            f"Rows that look like {' or '.join(kinds)} were left out. The bound does not cover such rows, "
            "even where they are real errors of the model."
        )
    if spec.selection.use or spec.selection.leave_out:
        sentences.append("It covers only rows like those that spec.selection keeps.")
    return sentences


def doubts(result: "Mismatch") -> list[str]:
    """What weakens a mismatch bound."""
    notes, count = [], len(result.windows)
    if result.epsilon > _WEAK:
        needed = scenarios_needed(0.05, result.beta, result.free_parameters)
        notes.append(f"So few windows support only a weak claim. An epsilon of 0.05 needs {needed}.")
    low, high = np.array([w.low for w in result.windows]), np.array([w.high for w in result.windows])
    sizes = np.maximum(-low, high)
    if (wild := sizes.max(axis=0) > 10 * np.median(sizes, axis=0)).any():
        names = [name for name, is_wild in zip(result.bounds, wild, strict=True) if is_wild]
        notes.append(
            f"The largest error of {listing(names)} is over ten times the usual window's. If the plant was "
            "off there, or a sensor failed, leave those rows out with `selection`."
        )
    # The correlation of neighbours among n independent ranks has a deviation of about 1 / sqrt(n).
    ranks = pl.DataFrame(np.hstack([low + high, high - low]), orient="row").select(pl.all().rank()).to_numpy()
    ranks = ranks - (count + 1) / 2
    correlation = (ranks[1:] * ranks[:-1]).sum(axis=0) / np.maximum((ranks**2).sum(axis=0), 1)
    if correlation.max() > 3.5 / np.sqrt(count):
        notes.append(
            f"The errors of neighbouring windows are alike (rank correlation {correlation.max():.2f}), so "
            "they are not independent and epsilon is too hopeful. Widen the gap; the plant may drift."
        )
    return notes


def _guarantee(spec: ScenarioSpec, epsilon: float, event: str) -> str:
    return (
        f"With confidence 1 - {chance(spec.beta)}, the probability is at most {chance(epsilon)} that "
        f"{event} within {spec.horizon} samples. This is of the model, in open loop, {_start(spec)}, under "
        f"{_signal(spec)} drawn as spec.signal says."
    )


def _of_the_plant(spec: ScenarioSpec, epsilon: float, mismatch: MismatchBound) -> str:
    """Either bound may fail, so their chances add."""
    return (
        "If the runs behind the mismatch bound had such inputs and starts too, then with confidence "
        f"1 - {chance(min(spec.beta + mismatch.beta, 1))} the plant's measured outputs leave plant_bounds "
        f"with a probability of at most {chance(min(epsilon + mismatch.epsilon, 1))}. "
        "It says nothing of inputs that a controller chooses."
    )


def _counterexample(case: "Case") -> str:
    return (
        f"Not safe: an admissible input takes {case.output!r} to {case.value:.6g} at sample {case.step}, "
        "outside the safe set (worst_found)."
    )


def _start(spec: ScenarioSpec) -> str:
    match spec.initial_state:
        case "rest":
            return "from rest under each scenario's first input"
        case RestUnder():
            return "from rest under an input uniform in rest_under"
        case NearState(radius=radius):
            return (
                f"from a state uniform within {radius:g} of the given one"
                if radius
                else "from the given state"
            )
    return "from a state uniform in the certificate's state_set"


def _signal(spec: ScenarioSpec) -> str:
    match spec.signal:
        case Steps(hold=(shortest, longest)):
            return f"random steps held for {shortest} to {longest} samples,"
        case Ramps(hold=(shortest, longest)):
            return f"rate-limited ramps towards random levels held for {shortest} to {longest} samples,"
        case Multisine(period=(shortest, longest)):
            return f"random multisines with periods of {shortest:g} to {longest:g} samples,"
    return "uniform white noise,"
