"""What a model's uncertainty settles: the size of each response, the signs, and the rank of the gains."""

from functools import cached_property

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium
from steadyplant.analysis.responses import interval, settling_rows, unit_steps
from steadyplant.analysis.steady import normalised
from steadyplant.analysis.uncertainty import Uncertainty
from steadyplant.base.arrays import Array, Mask

MAIN = 0.5
"""A path is a main one if its gain is at least this share of its output's largest."""
_SMALL = 0.25
"""A path is graded as if its response were at least this share of its output's largest."""
_LONGEST, _TIMES = 20_000, 60


class Assurance:
    """On normalised signals, so for steps of the size that the log had."""

    def __init__(self, uncertainty: Uncertainty) -> None:
        self.uncertainty, self.point = uncertainty, uncertainty.point
        self.definition = uncertainty.model.definition
        self.gain = normalised(self.definition, self.point.settled_gain)
        self.gains = self.gain + normalised(self.definition, uncertainty.gain_errors())
        """(draws, ny, nu)."""

    @cached_property
    def _squares(self) -> tuple[Array, Array]:
        """Mean squares over time, of the step responses (ny, nu) and of their errors (draws, ny, nu)."""
        # A slow path that the model lacks may be in the draws.
        rows = max(settling_rows(self.point, _LONGEST), min(self.uncertainty.settling, _LONGEST))
        times = np.arange(0, rows, -(-rows // _TIMES))
        steps, errors = unit_steps(self.point, rows)[times], self.uncertainty.step_errors(rows, times)
        return tuple((normalised(self.definition, x) ** 2).mean(axis=-3) for x in (steps, errors))

    def output_errors(self, level: float) -> Array:
        """(ny,) the RMS error of an output's step responses over their size, exceeded with 1 - `level`."""
        sizes, errors = self._squares
        return np.sqrt(np.quantile(errors.sum(axis=2), level, axis=0) / (sizes.sum(axis=1) + 1e-300))

    @cached_property
    def path_errors(self) -> Array:
        """(ny, nu) the same for each path, at 95 %."""
        sizes, errors = self._squares
        sizes = np.maximum(sizes, _SMALL**2 * sizes.max(axis=1, keepdims=True))
        return np.sqrt(np.quantile(errors, 0.95, axis=0) / (sizes + 1e-300))

    def least_known(self, output: int) -> int:
        """The input whose path brings this output most of its error."""
        return int(self._squares[1][:, output].mean(axis=0).argmax())

    @cached_property
    def unsettled_signs(self) -> Mask:
        """(ny, nu) the main paths whose interval holds both signs."""
        low, high = interval(self.gain, self.gains - self.gain)
        sizes = np.abs(self.gain)
        return (low < 0) & (high > 0) & (sizes >= MAIN * sizes.max(axis=1, keepdims=True)) & (sizes > 0)

    @cached_property
    def weakest(self) -> tuple[float, Array, Array]:
        """The smallest singular value; the gain of each draw in its direction; and that direction (nu,).

        Unlike a draw's own singular value, the gain in a fixed direction can be negative, and so shows
        whether the log tells the matrix from a singular one. A level's row is scaled to length 1.
        """
        rows = np.ones((len(self.gain), 1))
        levels = self.definition.levels
        rows[levels] = 1 / (np.linalg.norm(self.gain[levels], axis=1, keepdims=True) + 1e-300)
        U, s, Vh = np.linalg.svd(self.gain * rows, full_matrices=False)
        return float(s[-1]), U[:, -1] @ (self.gains * rows) @ Vh[-1], Vh[-1]


def relative_gains(gain: Array) -> Array:
    """G times the transpose of its pseudo-inverse, entry by entry, for matrices (..., ny, nu)."""
    return gain * np.linalg.pinv(gain).mT


def has_full_rank(point: Equilibrium) -> bool:
    G = normalised(point.system.definition, point.settled_gain)
    return bool(np.isfinite(G).all() and np.linalg.matrix_rank(G, rtol=1e-10) == min(G.shape))
