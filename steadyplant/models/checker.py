"""The checker, which alone issues a certificate: from stored weights and a witness."""

import math
from typing import Any

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.names import listing
from steadyplant.errors import InputError
from steadyplant.models.certificate import (
    AGREEMENT,
    SETTLED,
    SLOWEST_RATE,
    Certificate,
    DeltaIss,
    Found,
    Integrating,
    Iss,
    StateSet,
    bounds,
    by_path,
    input_box,
    prove,
    settling_samples,
)
from steadyplant.models.definition import Definition
from steadyplant.models.influence import influence
from steadyplant.models.loop_checker import issue_loops
from steadyplant.stability.intervals import Box, following
from steadyplant.stability.proof import Proof, witnessed
from steadyplant.stability.rounding import LARGEST, SMALLEST, Unproved

_NOT_A_VERDICT = (
    "The conditions are only sufficient, so this does not show that the model is unstable. But no model of "
    "a plant that oscillates by itself, integrates, or has two states of rest for one input can meet them."
)


@np.errstate(all="ignore")
def issue(definition: Definition, weights: Weights, witness: Weights) -> Certificate:
    """Everything that the witness proves about these weights, which may be nothing.

    For a model with integrating outputs, the witness is that of its rates.
    """
    check_domain(definition, weights)
    witness = {name: np.asarray(entry, float) for name, entry in witness.items() if np.isfinite(entry).all()}
    if definition.integrating:
        return _with_sums(definition, weights, issue(definition.of_rates(), weights, witness))
    proof = prove(definition, weights, witness)
    delta_iss = _delta_iss(definition, weights, proof, witness)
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


def reissue(definition: Definition, weights: Weights, stated: Certificate) -> Certificate:
    """What the witness of a stated certificate proves. Nothing else of it is believed."""
    fresh = issue(definition, weights, stated.witness_arrays())
    pid = [
        issue_loops(
            definition, weights, x.loops, x.gain_margin or 0.0, np.array(x.witness.get("scaling", []))
        )
        for x in stated.pid
    ]
    fresh, found = fresh.model_copy(update={"pid": pid}), stated.of_rates.found
    return fresh.with_found(found) if found and _within(found, fresh.claim) else fresh


def _within(found: Found, claim: DeltaIss) -> bool:
    """Whether a search can have reached these figures. That it did is the file's own word."""
    if claim.gain is None or claim.l2_gain is None or claim.steady_gain is None:
        return False
    paths = {(output, name) for output, row in claim.gain.items() for name in row}
    tables = found.gain, found.l2_gain, found.steady_gain
    if any(paths != {(output, name) for output, row in table.items() for name in row} for table in tables):
        return False
    return found.settling_samples <= (claim.settling_samples or 0) and all(
        found.gain[y][u] <= claim.gain[y][u]
        and found.l2_gain[y][u] <= claim.l2_gain[y][u]
        and claim.steady_gain[y][u][0] <= found.steady_gain[y][u][0]
        and found.steady_gain[y][u][1] <= claim.steady_gain[y][u][1]
        for y, u in paths
    )


def check_domain(definition: Definition, weights: Weights) -> None:
    """Raises InputError for numbers that the checker's allowances for rounding were not made for."""
    if other := [name for name, array in weights.items() if array.dtype != np.float64]:
        raise InputError(f"The weights {listing(other)} are not float64. Convert them.")
    definition.check_weights(weights)
    scalers = [*definition.scalers.items(), *(definition.rate_scalers or {}).items()]
    for name, scale in [*((n, s.scale) for n, s in scalers), ("sample_time", definition.sample_time)]:
        if not SMALLEST <= scale <= LARGEST:
            raise InputError(
                f"The scale of {name!r} is {scale:g}, and the checker takes {SMALLEST:g} to {LARGEST:g}. "
                "Use another unit."
            )
    for name, ends in [*((n, [s.offset]) for n, s in scalers), *definition.input_range.items()]:
        if max(map(abs, ends)) > LARGEST:
            raise InputError(f"The offset or range of {name!r} is beyond {LARGEST:g}. Use another unit.")


def _with_sums(definition: Definition, weights: Weights, rates: Certificate) -> Certificate:
    """The certificate of y[k] = y[k-1] + rate[k], from that of the rates."""
    levels = [definition.outputs[place] for place in definition.levels]
    reason = f"The model integrates in {listing(levels)}, so it never forgets its start. See `integrating`."
    statement = (
        f"Each of {listing(levels)} is the exact sum of its change per sample. Those changes and the other "
        "outputs come from a model that does not read the sums and is incrementally ISS, with the figures in "
        "`rates`. So two runs with equal inputs drift apart by a bounded amount and then move in parallel, "
        "and with other inputs they part no faster than the gains allow. A sum itself is not bounded. This "
        "is a statement about the model, not the plant."
    )
    unbounded = [None] * len(levels)
    return Certificate(
        iss=Iss(certified=False, reason=reason),
        delta_iss=DeltaIss(certified=False, reason=reason),
        integrating=Integrating(
            certified=rates.delta_iss.certified,
            outputs=levels,
            statement=statement if rates.delta_iss.certified else None,
            reason=rates.delta_iss.reason,
            rates=rates,
        ),
        conditions=rates.conditions,
        input_range=definition.input_range,
        any_input=rates.any_input,
        state_set=StateSet(low=[*rates.state_set.low, *unbounded], high=[*rates.state_set.high, *unbounded]),
        output_range=rates.output_range | dict.fromkeys(levels),
        witness={},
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


def _delta_iss(definition: Definition, weights: Weights, proof: Proof, witness: Weights) -> DeltaIss:
    try:
        rate = float(witnessed(witness, "rate"))
        if not rate <= SLOWEST_RATE:
            raise Unproved
        overshoot, steady = max(_raised(bounds(proof, rate).state_start), 1.0), bounds(proof, 1.0)
    except Unproved:
        return DeltaIss(certified=False, reason=_why_not(proof, "delta_iss"))
    input_scale = definition.scaling(definition.inputs)[1]
    try:
        figures = _about_outputs(definition, weights, proof, witness)
        settling = (
            f"If both start at rest with inputs in input_range, each output agrees to {SETTLED:.0%} of its "
            "output_span from settling_time after their inputs became equal. Every steady-state gain in "
            "input_range lies in steady_gain, and l2_gain is the gain for root sums of squares."
        )
    except Unproved:
        figures = {
            "gain": by_path(definition, _raised(steady.gain / input_scale)),
            "settling_samples": math.ceil(settling_samples(rate, overshoot)),
        }
        settling = f"With equal inputs, {SETTLED:.0%} of a difference of states is left after settling_time."
    return DeltaIss(
        certified=True,
        condition=", ".join(proof.basis),
        rate=rate,
        overshoot=overshoot,
        settling_time=figures["settling_samples"] * definition.sample_time,
        state_gain=dict(
            zip(definition.inputs, _raised(steady.state_gain / input_scale).tolist(), strict=True)
        ),
        statement=(
            f"For any two runs of the model {_scope(proof)}, the largest difference between their states "
            "after k samples is at most overshoot * rate^k times the largest at the start, plus the sum of "
            "state_gain times each input's largest difference. Once the start is forgotten, each output "
            f"differs by at most the sum of its gain times each input's largest difference. {settling} This "
            "is a statement about the model, not the plant."
        ),
        **figures,
    )


def _about_outputs(
    definition: Definition, weights: Weights, proof: Proof, witness: Weights
) -> dict[str, Any]:
    """The figures that need the outputs' spans, which the witnesses of release 0.1 do not have."""
    spans = witnessed(witness, "span", len(definition.outputs))
    best = influence(definition, weights, witness, proof)
    widths = np.array([np.ptp(definition.input_range[name]) for name in definition.inputs])
    if not (best.l2_gain < 1e300).all():
        raise Unproved
    # A path that cancels is all rounding, which differs between machines. So no figure is stated below a
    # small share of its output's largest, unless the path is absent.
    scale = definition.scaling(definition.inputs)[1]
    largest = (best.gain * scale).max(axis=1, keepdims=True) / scale
    least = np.where(best.gain > 1e-40 * largest, 1e-7 * largest, 0.0)
    signed = best.steady_gain
    room = 2 * AGREEMENT * signed.magnitude
    # An end at exactly zero comes of a constraint, not of rounding.
    ends = np.stack([signed.low - room * (signed.low != 0), signed.high + room * (signed.high != 0)], axis=-1)
    ends = np.where((signed.magnitude < least)[..., None], least[..., None] * [-1, 1], ends)
    return {
        "gain": by_path(definition, _raised(np.maximum(best.gain, least))),
        "l2_gain": by_path(definition, _raised(np.maximum(best.l2_gain, least))),
        "steady_gain": by_path(definition, ends),
        "output_span": dict(zip(definition.outputs, spans.tolist(), strict=True)),
        "settling_samples": best.settling(_raised(widths), SETTLED * spans),
    }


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
    middle = (inputs.low + inputs.high) / 2
    moved = (
        following(definition.normalised_graph(), weights, Box(middle, middle), Box(origin, origin)) + -origin
    )
    drift = moved.magnitude.max(initial=0.0) / (1 - delta_iss.rate) + 2 * np.abs(origin).max(initial=0.0)
    if not drift < 1e100:
        return Iss(certified=False, reason="The state of rest is too far from zero for the checker to bound.")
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
