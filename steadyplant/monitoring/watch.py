"""The test for a change, run now and then on the latest live rows."""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.models.core import ModelCore
from steadyplant.monitoring.evidence import Evidence, Fault
from steadyplant.monitoring.paths import Paths
from steadyplant.monitoring.regression import Regression

_SETTLING_TIMES = 10
_FEWEST_ROWS, _MOST_ROWS = 500, 1500
_LOOKS = 8
"""In the time that the rows take to be replaced."""
_ALARM = 100.0
"""A likelihood ratio. It is above a log's, because a watch looks again and again."""
_MAX_WORK = 3e7
"""Rows times the registers of a step, which is about a tenth of a second."""
_MAX_PATHS = 40
_HEAD = 6
"""A memory is the rows seen, whether a change is found, its `Fault`, and a ring of the latest rows."""


class Watch:
    """It holds no running state: each step takes a memory of `size` numbers, and returns the next.

    A model that is too large to judge within a step is not watched, and its memory is empty.
    """

    def __init__(self, model: ModelCore) -> None:
        self._paths = paths = Paths.of(model)
        ny, self._nu = paths.lags.shape
        self._rows = int(np.clip(_SETTLING_TIMES * paths.settling, _FEWEST_ROWS, _MOST_ROWS))
        small = paths.lags.size <= _MAX_PATHS and self._rows * paths.simulator.program.graph.size < _MAX_WORK
        self.size = _HEAD + self._rows * (self._nu + ny) if small else 0
        if small:
            _ = paths.covariance  # Found now, and not within a step.

    def start(self, u: Array) -> Array:
        """The memory before any row. The first row's inputs take the place of u."""
        return np.zeros(self.size)

    @np.errstate(all="ignore")
    def step(self, memory: Array, u: Array, y: Array) -> Array:
        """After one more row of a log: inputs (nu,), and outputs (ny,) with NaN where not measured."""
        if not self.size:
            return memory
        memory, seen = memory.copy(), int(memory[0]) + 1
        ring = memory[_HEAD:].reshape(self._rows, -1)
        memory[0], ring[(seen - 1) % self._rows] = seen, np.concatenate([u, y])
        if seen % (self._rows // _LOOKS) == 0:
            rows = np.roll(ring, -seen, axis=0)[-seen:]
            record = Record(np.arange(len(rows), dtype=float), rows[:, : self._nu], rows[:, self._nu :])
            evidence = Evidence.of(self._paths, Regression(self._paths, [record]))
            if evidence.log_ratio > np.log(_ALARM):
                memory[1:_HEAD] = 1, *evidence.likeliest
            elif evidence.unchanged:
                # Quiet rows cannot tell, and so leave a finding as it is.
                memory[1] = 0
        return memory

    def note(self, memory: Array) -> str | None:
        """A sentence, from when the plant is seen to have changed until it is seen to match again."""
        if not (self.size and memory[1]):
            return None
        kind, output, input, size = memory[2:_HEAD]
        return Fault(int(kind), int(output), int(input), size).sentence(self._paths)
