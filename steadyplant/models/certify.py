"""Finds the best witness that it can for a model, and has the checker issue the certificate."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.base.schema import Range
from steadyplant.base.signals import by_name
from steadyplant.families.recipe import Stability
from steadyplant.families.registry import family_of
from steadyplant.models.certificate import (
    AGREEMENT,
    SETTLED,
    SLOWEST_RATE,
    Certificate,
    DeltaIss,
    Found,
    bounds,
    by_path,
    input_box,
    prove,
    settling_samples,
)
from steadyplant.models.checker import check_domain, issue
from steadyplant.models.definition import Definition
from steadyplant.models.influence import influence
from steadyplant.models.probing import Probe, Reached
from steadyplant.models.tightening import TIGHT, divisions, inequalities
from steadyplant.stability.proof import Proof
from steadyplant.stability.rounding import Unproved
from steadyplant.stability.search import bisect

if TYPE_CHECKING:
    from steadyplant.models.core import ModelCore

_SMALLEST_GAP = 1 - SLOWEST_RATE


def _search(definition: Definition, weights: Weights) -> Weights:
    architecture = definition.architecture
    inputs = input_box(definition)[definition.taps.sources]
    return family_of(architecture).witness(architecture, definition.ports, weights, inputs)


@np.errstate(all="ignore")
def holds(definition: Definition, weights: Weights, stability: Stability) -> bool:
    """Whether `certify` would certify this much. It is quicker, as it looks for no good rate."""
    if stability == "none":
        return True
    proof = prove(definition, weights, _search(definition, weights))
    return (stability == "iss" and proof.iss) or _settling(proof, _SMALLEST_GAP) < np.inf


@np.errstate(all="ignore")
def certify(
    definition: Definition,
    weights: Weights,
    data_range: Mapping[str, Range] | None = None,
    seconds: float = 0.5,
) -> Certificate:
    """`data_range` gives the outputs' spans. Without it, a span is what the input range does to the output.

    `seconds` is about the most work to spend on tighter figures. It is counted, not timed, so results repeat.
    """
    check_domain(definition, weights)
    rates, witness = definition.of_rates(), _search(definition, weights)
    proof = prove(definition, weights, witness)
    if (rate := quickest_rate(proof)) is None:
        return issue(definition, weights, witness)
    probe = Probe(rates, weights, seconds / 8) if Probe.affordable(rates) else None
    spans = probe.spans.copy() if probe else rates.scaling(rates.outputs)[1]
    for place, name in enumerate(rates.outputs):
        low, high = (data_range or {}).get(name, (0.0, 0.0))
        if high > low and place not in definition.levels:
            spans[place] = high - low
    witness |= {"rate": np.array(rate), "span": spans}
    if probe is None:
        return issue(definition, weights, witness)
    so_far = influence(rates, weights, witness, proof)
    reached = probe.reached(SETTLED * spans, enough=so_far.gain / TIGHT)
    if proof.any_input:
        slacks = so_far.gain / reached.gain, so_far.l2_gain / reached.l2_gain
        witness |= inequalities(rates, weights, *slacks, 0.7 * seconds)
        witness |= divisions(rates, weights, seconds / 8)
    certificate = issue(definition, weights, witness)
    claim = certificate.claim
    return certificate.with_found(_found(rates, reached, claim)) if claim.output_span else certificate


def _found(definition: Definition, reached: Reached, claim: DeltaIss) -> Found:
    """The search runs in float32 and for a finite time, so it can pass a tight figure by a little."""
    gain, l2_gain, ends = (
        np.array([list(row.values()) for row in (table or {}).values()])
        for table in (claim.gain, claim.l2_gain, claim.steady_gain)
    )
    room = 2 * AGREEMENT * np.abs(ends).max(axis=-1, keepdims=True)
    steady = np.nan_to_num(np.stack([reached.steady_gain.low, reached.steady_gain.high], axis=-1))
    middle = ends.mean(axis=-1, keepdims=True)
    samples = min(reached.settling_samples, claim.settling_samples or 0)
    return Found(
        gain=by_path(definition, np.fmin(reached.gain, gain * (1 - 2 * AGREEMENT))),
        l2_gain=by_path(definition, np.fmin(reached.l2_gain, l2_gain * (1 - 2 * AGREEMENT))),
        steady_gain=by_path(
            definition,
            steady.clip(np.minimum(ends[..., :1] + room, middle), np.maximum(ends[..., 1:] - room, middle)),
        ),
        settling_samples=samples,
        settling_time=samples * definition.sample_time,
    )


@np.errstate(all="ignore")
def looseness(definition: Definition, weights: Weights) -> float:
    """The geometric mean of the peak gains that can be certified at once, with no solver.

    Models that the data cannot tell apart have much the same true gains, so the least is the tightest.
    """
    witness = _search(definition, weights)
    proof = prove(definition, weights, witness)
    if (rate := quickest_rate(proof)) is None:
        return np.inf
    gain = influence(definition, weights, witness | {"rate": np.array(rate)}, proof).gain
    return float(np.exp(np.log((gain * definition.scaling(definition.inputs)[1]).sum(axis=1)).mean()))


def _settling(proof: Proof, gap: float) -> float:
    try:
        return settling_samples(1 - gap, bounds(proof, 1 - gap).state_start)
    except Unproved:
        return np.inf


def quickest_rate(proof: Proof) -> float | None:
    """The rate with the shortest settling time. The very best rate comes with a large overshoot."""
    settling = partial(_settling, proof)
    if settling(_SMALLEST_GAP) == np.inf:
        return None
    widest = np.exp(bisect(lambda log: settling(np.exp(log)) < np.inf, np.log(_SMALLEST_GAP), 0.0, steps=16))
    gaps = np.maximum(widest * np.array([0.999, 0.99, 0.95, 0.9, 0.8, 0.6, 0.4, 0.2]), _SMALLEST_GAP)
    return 1 - min(gaps, key=settling)


def recertify(model: "ModelCore", input_range: Mapping[str, Range] | None = None) -> "ModelCore":
    """The same weights and report as a new model, certified afresh, perhaps for other ranges of inputs."""
    old = model.definition
    ranges = old.input_range | by_name(input_range or {}, old.inputs, "input")
    definition = old.model_copy(update={"input_range": ranges})
    certificate = certify(definition, model.weights, model.report.data_range, seconds=3.0)
    return replace(model, definition=definition, certificate=certificate)
