"""The search for the parts of a witness that only make a certified model's figures tighter."""

from contextlib import suppress

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.families.family import as_part
from steadyplant.models.definition import Definition
from steadyplant.models.influence import sector_system
from steadyplant.stability.gain_search import gain_witness, seconds_per_solve
from steadyplant.stability.rounding import Unproved
from steadyplant.stability.search import spectral_radius
from steadyplant.stability.sector import SectorSystem
from steadyplant.stability.steady import MOST_WORK

TIGHT = 1.25
"""A figure within this factor of what a search reached is left as it is."""
_RATES_TRIED = 14


def divisions(definition: Definition, weights: Weights, seconds: float) -> Weights:
    """Into how many parts to cut each input's range, for the steady-state gains."""
    try:
        q = sector_system(definition, weights).neurons
    except Unproved:
        return {}
    cells = min(seconds / (1e-4 + 4e-7 * q**2), MOST_WORK / max(q, 16) ** 3)
    count = min(int(cells ** (1 / len(definition.inputs))), 256)
    return {"divisions": np.array(float(count))} if q and count > 1 else {}


def inequalities(
    definition: Definition, weights: Weights, peak_slack: Array, l2_slack: Array, seconds: float
) -> Weights:
    """Witnesses for the loosest paths first, peak gains before l2 gains, as far as the work allows.

    A slack (ny, nu) is the certified figure so far over what a search reached.
    """
    try:
        system = sector_system(definition, weights)
    except Unproved:
        return {}
    search = _Search(system, int(seconds / seconds_per_solve(system)) if system.neurons else 0)
    found: Weights = {}
    for kind, slack, solve in (("peak", peak_slack, search.peak), ("l2", l2_slack, search.l2)):
        for i, j in sorted(np.argwhere(slack > TIGHT).tolist(), key=lambda path: -slack[*path]):
            found |= as_part(solve(i, j), f"{kind}.{i}.{j}")
    return found


class _Search:
    def __init__(self, system: SectorSystem, solves: int) -> None:
        self.system, self.solves, n = system, solves, system.states
        self.gap = (1 - spectral_radius(system.M.value[:n, :n])) / 2
        """Between the rate and 1. This is the best for a single pole."""
        self.tuned = False

    def _solve(self, output: int, input: int, rate: float | None) -> Weights:
        """A witness that checks, or none."""
        if self.solves > 0 and self.gap > 0:
            self.solves -= 1
            witness = gain_witness(self.system, output, input, rate)
            with suppress(Unproved):
                (self.system.l2_gain if rate is None else self.system.peak_gain)(output, input, witness)
                return witness
        return {}

    def l2(self, output: int, input: int) -> Weights:
        return self._solve(output, input, None)

    def peak(self, output: int, input: int) -> Weights:
        """The first path tries ever slower rates while its gain falls. The others start from its best."""
        best: Weights = {}
        for gap in self.gap / 2.0 ** np.arange(_RATES_TRIED):
            witness = self._solve(output, input, 1 - gap)
            if best and not (witness and witness["mu"].sum() < 0.9 * best["mu"].sum()):
                break
            best = witness
            if best and self.tuned:
                break
        if best and not self.tuned:
            self.gap, self.tuned = 1 - float(best["rate"]), True
        return best
