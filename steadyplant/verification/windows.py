"""Cuts a log into windows whose errors may be taken as independent: one a run, or far enough apart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.base.record import Record
from steadyplant.models.certificate import SETTLED
from steadyplant.models.core import LEAD_ROWS, ModelCore
from steadyplant.models.definition import Definition
from steadyplant.verification.setting import as_box
from steadyplant.verification.spec import MAX_HORIZON, MAX_WINDOWS, MismatchSpec

_MANY_RUNS = 10
_HORIZON = 100
_LONGEST_RESPONSE = 20_000


@dataclass(frozen=True)
class Cut:
    lead: int
    horizon: int
    gap: int
    one_per_run: bool

    @classmethod
    def chosen(cls, model: ModelCore, spec: MismatchSpec, records: list[Record]) -> "Cut":
        """With the spec's defaults filled in. They depend on the lengths of runs, never on their values."""
        longest: dict[str, int] = {}
        for record in records:
            longest[record.run] = max(longest.get(record.run, 0), len(record))
        whole_runs = spec.horizon is None and len(longest) >= _MANY_RUNS
        # A few runs that were cut short should not shorten all the others.
        rows = int(np.quantile(list(longest.values()), 0.1 if whole_runs else 1.0, method="lower"))
        lead = spec.lead or min(LEAD_ROWS, max(rows // 4, 1)) + model.taps.longest
        horizon = spec.horizon or max(min(rows - lead, MAX_HORIZON if whole_runs else _HORIZON), 1)
        gap = settling(model) if spec.gap is None else spec.gap
        crowded = sum(map(len, records)) // MAX_WINDOWS - lead - horizon
        return cls(lead, horizon, max(gap, crowded), spec.one_per_run or whole_runs)

    def windows(self, records: list[Record], definition: Definition) -> Iterator[Record]:
        """Each with its lead, and with a measurement of every output after that, and of every level in it."""
        length = self.lead + self.horizon
        free_from: dict[str, float] = {}
        for record in records:
            first = int(np.searchsorted(record.time, free_from.get(record.run, -np.inf)))
            for start in range(first, len(record) - length + 1, length + self.gap):
                window = record[start : start + length]
                lead, scored = np.split(np.isfinite(window.outputs), [self.lead])
                if scored.any(axis=0).all() and lead[:, definition.levels].any(axis=0).all():
                    yield window
                    pause = np.inf if self.one_per_run else (self.gap + 0.5) * definition.sample_time
                    free_from[record.run] = window.time[-1] + pause
                    if self.one_per_run:
                        break


@np.errstate(all="ignore")
def settling(model: ModelCore) -> int:
    """Samples until the model has forgotten a step of any input, at the slowest of three operating points."""
    inputs = as_box(model.definition.input_range, model.definition.inputs)
    middle, quarter = (inputs.low + inputs.high) / 2, (inputs.high - inputs.low) / 4
    points = map(Undelayed(model).at, (middle - quarter, middle, middle + quarter))
    return min(max(point.settling_samples(SETTLED, quarter) for point in points), _LONGEST_RESPONSE)
