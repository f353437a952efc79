"""The certificate, and the checker that alone issues one: from stored weights and a witness."""

import math
from typing import Any

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.schema import Range, Schema
from steadyplant.engine import reference
from steadyplant.errors import InputError
from steadyplant.families.registry import family_of
from steadyplant.models.constraints import in_plant_units
from steadyplant.models.definition import Definition
from steadyplant.stability import composition
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Condition, Proof, Response, witnessed
from steadyplant.stability.rounding import Unproved

SETTLED = 0.02
"""The share of an initial difference that is left at the settling time."""
AGREEMENT = 1e-6
"""Figures are stated this much too high, so that they stay true where another machine rounds otherwise."""
_NOT_A_VERDICT = (
    "The conditions are only sufficient, so this does not show that the model is unstable. But no model of "
    "a plant that oscillates by itself, integrates, or has two states of rest for one input can meet them."
)


class Iss(Schema):
    """Input-to-state stability."""

    certified: bool
    condition: str | None = None
    offset: float | None = None
    statement: str | None = None
    reason: str | None = None


class DeltaIss(Schema):
    """Incremental input-to-state stability."""

    certified: bool
    condition: str | None = None
    rate: float | None = None
    """Per sample."""
    overshoot: float | None = None
    settling_samples: int | None = None
    settling_time: float | None = None
    """Seconds until any difference in the initial state has fallen to 2 %."""
    gain: dict[str, dict[str, float]] | None = None
    """gain[output][input]: an unsigned peak-to-peak bound, in the signals' units. Not a steady-state gain."""
    state_gain: dict[str, float] | None = None
    statement: str | None = None
    reason: str | None = None


class StateSet(Schema):
    """The box of states that the claims are for. Null is no limit."""

    low: list[float | None]
    high: list[float | None]

    def box(self) -> Box:
        low, high = np.array(self.low, dtype=float), np.array(self.high, dtype=float)
        return Box(np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf))


class Certificate(Schema):
    iss: Iss
    delta_iss: DeltaIss
    conditions: list[Condition]
    input_range: dict[str, Range]
    any_input: bool
    """Whether the claims hold outside `input_range` as well."""
    state_set: StateSet
    output_range: dict[str, Range | None]
    """Where each output stays for all time, from any state in the set and with inputs in range."""
    witness: dict[str, Any]
    model_sha256: str

    def witness_arrays(self) -> Weights:
        try:
            return {name: np.array(entry, dtype=float) for name, entry in self.witness.items()}
        except (TypeError, ValueError):
            raise InputError("The certificate's witness must hold arrays of numbers.") from None


def input_box(definition: Definition) -> Box:
    """The certified input range, normalised."""
    low, high = np.array([definition.input_range[name] for name in definition.inputs]).T
    offset, scale = definition.scaling(definition.inputs)
    return Box.outward((low - offset) / scale, (high - offset) / scale)


def prove(definition: Definition, weights: Weights, witness: Weights) -> Proof:
    """From normalised inputs, through dead times and the family's equations, to outputs in plant units."""
    inputs = input_box(definition)
    architecture = definition.architecture
    core = family_of(architecture).check(architecture, definition.ports, weights, witness, inputs)
    stored = Box.around_zero(len(inputs)) if core.any_input else inputs
    delayed = composition.cascade(composition.delays(np.arange(len(inputs)), definition.delays, stored), core)
    return in_plant_units(
        delayed, definition.constraints, definition.outputs, *definition.scaling(definition.outputs)
    )


def settling_samples(rate: float, overshoot: float) -> float:
    return math.log(SETTLED / max(overshoot, 1.0)) / math.log(rate)


def bounds(proof: Proof, rate: float) -> Response:
    """The proof's response at this rate, if there is one and it is finite."""
    if proof.response is None or not 0 < rate <= 1:
        raise Unproved
    response = proof.response(rate)
    if not all(np.all(part < 1e200) for part in vars(response).values()):
        raise Unproved
    return response


@np.errstate(all="ignore")
def issue(definition: Definition, weights: Weights, witness: Weights) -> Certificate:
    """Everything that the witness proves about these weights, which may be nothing."""
    definition.check_weights(weights)
    proof = prove(definition, weights, witness)
    delta_iss = _delta_iss(definition, proof, witness)
    return Certificate(
        iss=_iss(definition, weights, proof, delta_iss),
        delta_iss=delta_iss,
        conditions=list(proof.conditions),
        input_range=definition.input_range,
        any_input=proof.any_input and delta_iss.certified,
        state_set=StateSet(low=_finite(proof.states.low), high=_finite(proof.states.high)),
        output_range={
            name: (low, high) if np.isfinite([low, high]).all() else None
            for name, low, high in zip(definition.outputs, proof.outputs.low, proof.outputs.high, strict=True)
        },
        witness={name: entry.tolist() for name, entry in witness.items()},
        model_sha256=definition.sha256(weights),
    )


def _finite(numbers: Array) -> list[float | None]:
    return [number if math.isfinite(number) else None for number in numbers.tolist()]


def _raised(figure: Any) -> Any:
    return figure * (1 + 2 * AGREEMENT)


def _scope(proof: Proof) -> str:
    if proof.any_input:
        return "from any states and under any inputs"
    return "from states in state_set and under inputs in input_range"


def _delta_iss(definition: Definition, proof: Proof, witness: Weights) -> DeltaIss:
    try:
        rate = float(witnessed(witness, "rate"))
        if not rate < 1:
            raise Unproved
        overshoot, steady = max(_raised(bounds(proof, rate).state_start), 1.0), bounds(proof, 1.0)
    except Unproved:
        return DeltaIss(certified=False, reason=_why_not(proof, "delta_iss"))
    input_scale = definition.scaling(definition.inputs)[1]
    gain = _raised(steady.gain / input_scale)
    samples = math.ceil(settling_samples(rate, overshoot))
    return DeltaIss(
        certified=True,
        condition=", ".join(proof.basis),
        rate=rate,
        overshoot=overshoot,
        settling_samples=samples,
        settling_time=samples * definition.sample_time,
        gain={
            output: dict(zip(definition.inputs, row, strict=True))
            for output, row in zip(definition.outputs, gain.tolist(), strict=True)
        },
        state_gain=dict(
            zip(definition.inputs, _raised(steady.state_gain / input_scale).tolist(), strict=True)
        ),
        statement=(
            f"For any two runs of the model {_scope(proof)}, the largest difference between their states "
            "after k samples is at most overshoot * rate^k times the largest at the start, plus the sum of "
            "state_gain times each input's largest difference. Once the start is forgotten, each output "
            "differs by at most the sum of its gain times each input's largest difference. This is a "
            "statement about the model, not the plant."
        ),
    )


def _iss(definition: Definition, weights: Weights, proof: Proof, delta_iss: DeltaIss) -> Iss:
    extent = float(proof.states.magnitude.max(initial=0.0))
    if (delta_iss.certified or proof.iss) and math.isfinite(extent):
        held = dict.fromkeys(c.name for c in proof.conditions if c.holds and c.claim == "iss")
        return Iss(
            certified=True,
            condition=delta_iss.condition or ", ".join(held),
            offset=_raised(extent),
            statement=(
                f"For a run {_scope(proof)}, no entry of the state ever exceeds offset. For a gated network "
                "this says little more than that it is bounded: two runs need not converge."
            ),
        )
    if delta_iss.rate is None or delta_iss.overshoot is None:
        return Iss(certified=False, reason=_why_not(proof, "iss"))
    # Under a constant input, x[k+1] - x[k] is the difference of two runs, so its sum is geometric.
    inputs = input_box(definition)
    origin = np.clip(0.0, proof.states.low, proof.states.high)
    middle = (inputs.low + inputs.high)[None] / 2
    moved = reference.simulate(definition.normalised_graph(), weights, middle, origin)[1] - origin
    drift = np.abs(moved).max(initial=0.0) / (1 - delta_iss.rate) + 2 * np.abs(origin).max(initial=0.0)
    return Iss(
        certified=True,
        condition=delta_iss.condition,
        offset=_raised(delta_iss.overshoot * drift),
        statement=(
            f"For a run {_scope(proof)}, the largest entry of the state after k samples is at most "
            "overshoot * rate^k times the largest at the start, plus the sum of state_gain times each "
            "input's largest distance from the middle of its range, plus offset. The figures are delta_iss's."
        ),
    )


def _why_not(proof: Proof, claim: str) -> str:
    if proof.response is not None:
        return f"The conditions hold too narrowly to verify a rate below 1. {_NOT_A_VERDICT}"
    failed = [c for c in proof.conditions if not c.holds and claim in (c.claim, "iss")]
    parts = [
        c.name
        + (f" on {c.part}" if c.part else "")
        + ("" if c.margin is None else f" (margin {c.margin:.3g})")
        for c in failed
    ]
    return f"These conditions do not hold: {'; '.join(parts)}. {_NOT_A_VERDICT}"
