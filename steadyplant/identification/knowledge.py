"""What the user knows of the plant, which shapes the loss."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field

from steadyplant.base.arrays import Array
from steadyplant.base.schema import Schema
from steadyplant.base.signals import by_name
from steadyplant.models.report import Sign


class Inequality(Schema):
    """sum of coefficient * output <= at_most, in the plant's units."""

    coefficients: dict[str, float] = Field(min_length=1)
    at_most: float
    weight: float = Field(
        1.0, gt=0, le=1e6, description="Of a squared violation, against a squared error of 1."
    )

    def row(self, outputs: Sequence[str]) -> Array:
        return np.array([self.coefficients.get(name, 0.0) for name in outputs])


class Knowledge(Schema):
    inequalities: list[Inequality] = Field([], max_length=64, description="Between outputs, as a loss term.")
    gain_signs: dict[str, dict[str, Sign]] = Field(
        {}, description="{OUTPUT: {INPUT: sign}} of steady-state gains. With none, it has no effect at all."
    )
    horizon: int | None = Field(
        None, ge=1, le=1000, description="Choose the model that predicts best this many samples ahead."
    )
    feedback: bool | None = Field(
        None, description="Whether the inputs react to the outputs. By default the data decide."
    )

    def matched(self, inputs: Sequence[str], outputs: Sequence[str]) -> Self:
        """With the names of signals as the log spells them."""
        inequalities = [
            i.model_copy(update={"coefficients": by_name(i.coefficients, outputs, "output")})
            for i in self.inequalities
        ]
        gain_signs = {
            output: by_name(signs, inputs, "input")
            for output, signs in by_name(self.gain_signs, outputs, "output").items()
            if signs
        }
        return self.model_copy(update={"inequalities": inequalities, "gain_signs": gain_signs})
