"""Process models drawn from what a log leaves possible, as they are stored with every trained model."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.errors import InputError
from steadyplant.families.process.response import BENDS, DELAY, GAIN, PARAMETERS, bend_basis
from steadyplant.models.definition import MAX_DELAY


@dataclass(frozen=True)
class Posterior:
    """On normalised signals, after the model's `delay`. Draw 0 is the estimate itself."""

    places: Array
    """(places, 2) the output and the input of each section."""
    sections: Array
    """(1 + draws, places, parameters)."""
    bends: Array
    """(1 + draws, outputs, bends) of the outputs' curves."""
    ranges: Array
    """(2, inputs) over which the inputs' curves bend."""
    spans: Array
    """(2, outputs) over which the outputs' curves bend."""
    scales: Array
    """(outputs, inputs) a factor on each path: for a level, that which makes its gain a change per sample."""

    @classmethod
    def read(cls, arrays: Weights, ny: int, nu: int) -> Self:
        """From a model file, which may hold anything."""
        own = cls(*(np.asarray(arrays.get(field.name, np.empty((0, 0, 0))), float) for field in fields(cls)))
        draws, count = len(own.sections), len(own.places)
        bends = BENDS.stop - BENDS.start
        shapes = (count, 2), (draws, count, PARAMETERS), (draws, ny, bends), (2, nu), (2, ny), (ny, nu)
        if not (
            all(
                a.shape == shape and (np.abs(a) < 1e9).all()
                for a, shape in zip(vars(own).values(), shapes, strict=True)
            )
            and draws > 2
            and ((own.places >= 0) & (own.places < (ny, nu))).all()
            and ((own.sections[..., DELAY] >= 0) & (own.sections[..., DELAY] <= 64 * MAX_DELAY)).all()
        ):
            raise InputError("The model file's intervals do not fit its model. Download it again.")
        return own

    @property
    def pairs(self) -> tuple[Indices, Indices]:
        outputs, inputs = self.places.T.astype(int)
        return outputs, inputs

    def linearised(self, u: Array) -> Array:
        """The sections, with gains that include `scales` and the curves' slopes at rest under u (inputs,)."""
        (outputs, inputs), gains = self.pairs, self.sections[..., GAIN]
        values, slopes = (part[inputs] for part in bend_basis(u, *self.ranges))
        bends = self.sections[..., BENDS]
        sums = (gains * (u[inputs] + (bends * values).sum(axis=2))) @ np.eye(len(self.scales))[outputs]
        outer = 1 + (bend_basis(sums, *self.spans)[1] * self.bends).sum(axis=2)
        sections = self.sections.copy()
        sections[..., GAIN] *= (
            (1 + (bends * slopes).sum(axis=2)) * outer[:, outputs] * self.scales[outputs, inputs]
        )
        return sections
