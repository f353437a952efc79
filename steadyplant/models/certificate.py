"""What a certificate states, and the proof of a whole model that its figures are read from."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.schema import Range, Schema
from steadyplant.errors import InputError
from steadyplant.families.registry import family_of
from steadyplant.models.constraints import in_plant_units
from steadyplant.models.definition import Definition
from steadyplant.models.loops import MOST_STORED, PidCertificate
from steadyplant.stability import composition
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Condition, Proof, Response
from steadyplant.stability.rounding import Unproved

SETTLED = 0.02
"""The share of an initial difference that is left at the settling time."""
AGREEMENT = 1e-6
"""Figures are stated this much too high, so that they stay true where another machine rounds otherwise."""
SLOWEST_RATE = 1 - 1e-9
"""A model that is slower than this is an integrator to any user."""

ByPair = dict[str, dict[str, float]]
"""[output][input]."""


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
    """Seconds from when their inputs became equal until two runs agree to 2 % of each `output_span`."""
    output_span: dict[str, float] | None = None
    """Null in files of release 0.1, whose settling time is until states differ by 2 % of what they did."""
    gain: ByPair | None = None
    """gain[output][input]: an unsigned peak-to-peak bound, in the signals' units. Not a steady-state gain."""
    l2_gain: ByPair | None = None
    """The same for the root of the sum of squares over time."""
    steady_gain: dict[str, dict[str, Range]] | None = None
    """An interval that holds the steady-state gain everywhere in `input_range`."""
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


class Found(Schema):
    """The most that a search reached. The truth lies between each figure here and the certified one."""

    gain: ByPair
    l2_gain: ByPair
    steady_gain: dict[str, dict[str, Range]]
    settling_samples: int
    settling_time: float


class Integrating(Schema):
    """The claim of a model with integrating outputs: their changes per sample are incrementally ISS."""

    certified: bool
    outputs: list[str]
    statement: str | None = None
    reason: str | None = None
    rates: "Certificate"
    """Of the model in which each integrating output stands for its change per sample."""


class Certificate(Schema):
    iss: Iss
    delta_iss: DeltaIss
    integrating: Integrating | None = None
    found: Found | None = None
    pid: list[PidCertificate] = Field([], max_length=MOST_STORED)
    """Of PID loops around the model, the newest first."""
    conditions: list[Condition]
    input_range: dict[str, Range]
    any_input: bool
    """Whether the claims hold outside `input_range` as well."""
    state_set: StateSet
    output_range: dict[str, Range | None]
    """Where each output stays for all time, from any state in the set and with inputs in range."""
    witness: dict[str, Any]
    model_sha256: str

    @property
    def of_rates(self) -> "Certificate":
        """The certificate that has the figures and the witness: that of the rates, or else this one."""
        return self.integrating.rates if self.integrating else self

    @property
    def claim(self) -> DeltaIss:
        return self.of_rates.delta_iss

    def with_found(self, found: Found) -> "Certificate":
        if self.integrating is None:
            return self.model_copy(update={"found": found})
        rates = self.integrating.rates.with_found(found)
        return self.model_copy(update={"integrating": self.integrating.model_copy(update={"rates": rates})})

    def witness_arrays(self) -> Weights:
        try:
            return {name: np.array(entry, dtype=float) for name, entry in self.of_rates.witness.items()}
        except (TypeError, ValueError, OverflowError):
            raise InputError("The certificate's witness must hold arrays of numbers.") from None


def by_path(definition: Definition, table: Array) -> dict[str, dict[str, Any]]:
    """From (ny, nu, ...) to [output][input]."""
    rows = (dict(zip(definition.inputs, row, strict=True)) for row in table.tolist())
    return dict(zip(definition.outputs, rows, strict=True))


def input_box(definition: Definition) -> Box:
    """The certified input range, normalised."""
    low, high = np.array([definition.input_range[name] for name in definition.inputs]).T
    offset, scale = definition.scaling(definition.inputs)
    return Box.outward((low - offset) / scale, (high - offset) / scale)


def prove(definition: Definition, weights: Weights, witness: Weights) -> Proof:
    """From normalised inputs, through dead times and the family's equations, to outputs in plant units.

    Integrating outputs stand for their changes per sample.
    """
    definition = definition.of_rates()
    inputs, taps = input_box(definition), definition.taps
    architecture = definition.architecture
    core = family_of(architecture).check(
        architecture, definition.ports, weights, witness, inputs[taps.sources]
    )
    stored = Box.around_zero(len(inputs)) if core.any_input else inputs
    delayed = composition.cascade(composition.delays(taps.sources, taps.lags, stored), core)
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
