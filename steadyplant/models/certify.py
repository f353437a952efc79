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
    SLOWEST_RATE,
    Certificate,
    bounds,
    input_box,
    prove,
    settling_samples,
)
from steadyplant.models.checker import check_domain, issue
from steadyplant.models.definition import Definition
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
def certify(definition: Definition, weights: Weights) -> Certificate:
    check_domain(definition, weights)
    witness = _search(definition, weights)
    if (rate := quickest_rate(prove(definition, weights, witness))) is not None:
        witness["rate"] = np.array(rate)
    return issue(definition, weights, witness)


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


def recertify(model: "ModelCore", input_range: Mapping[str, Range]) -> "ModelCore":
    """The same weights as a new model, certified, if they can be, for other ranges of some inputs."""
    old = model.definition
    definition = old.model_copy(
        update={"input_range": old.input_range | by_name(input_range, old.inputs, "input")}
    )
    return replace(model, definition=definition, certificate=certify(definition, model.weights))
