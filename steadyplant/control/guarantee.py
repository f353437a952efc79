"""What the certificate proves of the closed loop, and what it does not.

A terminal weight made of the certified rate and overshoot would be sound, and often a million times
too large. So the terminal cost is a simulated tail of M samples at the target input, and the certificate
only bounds what is left after it. For any certified rate r, with that rate's gains,

    |y - y_target| <= r^M gain(r) @ (width of the input range) = residual       at the tail's end.

The next step starts from this plan, shifted, which drops the first stage cost and adds one at the end
of the tail, and the solver never raises the cost. So the mean stage cost is at most that of `residual`.
"""

import math
from contextlib import suppress

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.schema import Schema
from steadyplant.models.certificate import AGREEMENT, bounds, input_box, prove
from steadyplant.models.core import ModelCore
from steadyplant.stability.rounding import TINY, Unproved

TOLERANCE = 1e-3
"""The share of each output's span within which it counts as being at its target or reference."""


class Claim(Schema):
    holds: bool
    statement: str


class Guarantees(Schema):
    input_limits: Claim
    bounded: Claim
    nominal_convergence: Claim
    offset_free: Claim
    output_limits: Claim
    robust_convergence: Claim
    certified_tail: int
    """The shortest tail with which `nominal_convergence` holds."""
    residual: dict[str, float]
    """The certified bound on each output's distance from the target at the end of the tail."""


class Fading:
    """Certified bounds on what earlier inputs still do to the outputs, some samples after they were held."""

    @np.errstate(all="ignore")
    def __init__(self, model: ModelCore) -> None:
        best, inputs = model.certificate.delta_iss.rate, input_box(model.definition)
        assert best is not None
        proof = prove(model.definition, model.weights, model.certificate.witness_arrays())
        self._sizes: dict[float, Array] = {}
        # A slower rate has smaller gains.
        for rate in 1 - (1 - best) * np.array([1.0, 0.97, 0.9, 0.8, 0.6, 0.3]):
            with suppress(Unproved):
                gain = bounds(proof, rate).gain * (1 + 2 * AGREEMENT)
                self._sizes[float(rate)] = gain @ (inputs.high - inputs.low) + TINY

    def after(self, samples: int) -> Array:
        return np.min([rate**samples * size for rate, size in self._sizes.items()], axis=0)

    def samples_until(self, tolerance: Array) -> int:
        needed = [np.log(tolerance / size) / np.log(rate) for rate, size in self._sizes.items()]
        return max(math.ceil(np.min(needed, axis=0).max()), 1)


def guarantees(outputs: list[str], residual: Array, tail: int, certified_tail: int) -> Guarantees:
    convergence = (
        "Assume that the plant equals the model and starts at rest, that nothing is noisy, that the "
        "reference, the limits and the disturbances stay constant, that the rate limits let the inputs "
        "reach the target within the horizon, and that the target is clear of the output limits. Then the "
        "long-run mean of the weighted squared distance from the target is at most that of `residual`"
    )
    if tail >= certified_tail:
        convergence += f", which is below {TOLERANCE:.1%} of each output's span."
    else:
        convergence += (
            f". That is too large to count as convergence: the certificate needs a tail of "
            f"{certified_tail:,} samples, and this one has {tail:,}. Give that `tail` for the proof, at "
            "the price of slower steps. The certified rate is often far slower than the model is."
        )
    return Guarantees(
        input_limits=Claim(
            holds=True,
            statement="Every input returned is inside its limits, on any plant and with any status. It also "
            "keeps its rate limit, unless it is in manual or the applied input was outside the limits.",
        ),
        bounded=Claim(
            holds=True,
            statement="The controller's inputs stay in the certified range. If any disturbances and manual "
            "inputs do too, the model's state stays bounded, as does that of a plant that is stable there.",
        ),
        nominal_convergence=Claim(holds=tail >= certified_tail, statement=convergence),
        offset_free=Claim(
            holds=True,
            statement="On any plant: if the loop comes to rest at its target, and reports that target "
            f"reachable, then the measured outputs are within {TOLERANCE:.1%} of a span of the reference.",
        ),
        output_limits=Claim(
            holds=False,
            statement="Output limits are soft: an excess is costly, but it is not ruled out. "
            "Tightening them leaves room for model error, and does not make them certain.",
        ),
        robust_convergence=Claim(
            holds=False,
            statement="Nothing proves that the loop settles on a plant that differs from the model. "
            "Try it against another model of the plant first.",
        ),
        certified_tail=certified_tail,
        residual=dict(zip(outputs, residual.tolist(), strict=True)),
    )
