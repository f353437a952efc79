"""How training keeps `gain_signs`: copies of the model run beside it, each with one input changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.engine import Tensor, relu
from steadyplant.models.report import Sign

DIRECTIONS: dict[Sign, float] = {"positive": 1.0, "negative": -1.0, "none": 0.0}

_RAISE = 0.3
"""Of an input, in its standard deviations."""
_WEIGHT = 20.0
_MARGIN = 0.01
"""The least gain that is asked for, normalised. The penalty gives way a little, by about 1 / _WEIGHT^2."""


@dataclass(frozen=True)
class SignPenalty:
    """For signs, its input is raised by a constant. For no effect, that input is played backwards."""

    input: int
    outputs: list[int]
    directions: Array
    """For each of those outputs 1 or -1, or else all 0."""

    def inputs(self, u: Array) -> Array:
        changed, own = u.copy(), u[:, self.input]
        changed[:, self.input] = own + _RAISE if self.directions.any() else own[::-1] + _RAISE
        return changed

    def violation(self, difference: Tensor) -> Tensor:
        """From the copy's outputs less the model's."""
        if not self.directions.any():
            return difference * _WEIGHT
        return relu(_MARGIN - difference * (self.directions / _RAISE)) * _WEIGHT


def sign_penalties(
    gain_signs: Mapping[str, Mapping[str, Sign]], inputs: Sequence[str], outputs: Sequence[str]
) -> list[SignPenalty]:
    groups: dict[tuple[int, bool], dict[int, float]] = {}
    for output, signs in gain_signs.items():
        for name, sign in signs.items():
            groups.setdefault((inputs.index(name), sign == "none"), {})[outputs.index(output)] = DIRECTIONS[
                sign
            ]
    return [SignPenalty(j, list(group), np.array(list(group.values()))) for (j, _), group in groups.items()]
