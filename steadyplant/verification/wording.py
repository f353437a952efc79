"""The sentences that say what a verification guarantees."""

from decimal import ROUND_CEILING, Context

from steadyplant.verification.results import Case, MismatchBound
from steadyplant.verification.spec import Multisine, NearState, Ramps, RestUnder, ScenarioSpec, Steps

NOT_THE_PLANT = "It says nothing of the plant, or of inputs that a controller chooses."


def chance(probability: float) -> str:
    """To three figures, rounded up so that the sentence stays true."""
    return f"{float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(f'{probability:.12g}')):g}"


def guarantee(spec: ScenarioSpec, epsilon: float, event: str) -> str:
    return (
        f"With confidence 1 - {chance(spec.beta)}, the probability is at most {chance(epsilon)} that "
        f"{event} within {spec.horizon} samples. This is of the model, in open loop, {_start(spec)}, under "
        f"{_signal(spec)} drawn as spec.signal says."
    )


def of_the_plant(spec: ScenarioSpec, epsilon: float, mismatch: MismatchBound) -> str:
    """Either bound may fail, so their chances add."""
    return (
        "If the runs behind the mismatch bound had such inputs and starts too, then with confidence "
        f"1 - {chance(min(spec.beta + mismatch.beta, 1))} the plant's measured outputs leave plant_bounds "
        f"with a probability of at most {chance(min(epsilon + mismatch.epsilon, 1))}. "
        "It says nothing of inputs that a controller chooses."
    )


def counterexample(case: Case) -> str:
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
