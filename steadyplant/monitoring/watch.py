"""The test for a change, run on live rows with a memory of fixed size."""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.models.core import ModelCore
from steadyplant.monitoring.evidence import FALL, Evidence, beyond, tolerated
from steadyplant.monitoring.paths import Paths
from steadyplant.monitoring.regression import Filters, Regression

_PERIOD = 10
"""Rows between two judgements."""
_MEMORY = 10
"""In settling times: the age at which a row counts for 1 / e."""
_SHORTEST_MEMORY = 500
_EARLY = 300


class Watch:
    """It holds no running state: each step takes a memory of `size` numbers, and returns the next."""

    def __init__(self, model: ModelCore) -> None:
        self._paths = paths = Paths.of(model)
        self._regression, self._tolerated = Regression(paths), tolerated(paths)
        self._keep = np.exp(-1 / max(_MEMORY * len(paths.responses), _SHORTEST_MEMORY))
        estimate, gram = self._regression.blank()
        self._triangle = np.triu_indices(gram.shape[1])
        filters = self._regression.start(np.zeros(paths.simulator.nx))
        parts = [np.zeros(1), estimate, gram[:, *self._triangle], *filters]
        self._shapes, self._ends = [part.shape for part in parts], np.cumsum([part.size for part in parts])
        self.size = int(self._ends[-1])

    def _parts(self, memory: Array) -> tuple[Array, Array, Array, Filters]:
        """Views of whether a change is found, the estimate, half of the Gram matrices, and the filters."""
        pieces = zip([0, *self._ends], self._ends, self._shapes, strict=False)
        found, estimate, gram, *filters = (memory[start:end].reshape(shape) for start, end, shape in pieces)
        return found, estimate, gram, Filters(*filters)

    def start(self, u: Array) -> Array:
        """The memory of a plant at rest under the input u (nu,)."""
        memory = np.zeros(self.size)
        self._parts(memory)[3].model[:] = self._paths.rest(u)
        return memory

    @np.errstate(all="ignore")
    def step(self, memory: Array, u: Array, y: Array) -> Array:
        """After one more row of a log: inputs (nu,), and outputs (ny,) with NaN where not measured."""
        memory = memory.copy()
        found, estimate, gram, filters = self._parts(memory)
        row = self._regression.gram(u[None], y[None], estimate, filters)[:, *self._triangle]
        # The first rows were linearised at a poor estimate, so they are forgotten sooner.
        gram[:] = min(self._keep, np.exp(-_EARLY / filters.age[0] ** 2)) * gram + row
        if not (np.abs(memory) < 1e100).all():
            return self.start(u)
        if filters.age[0] % _PERIOD == 0:
            estimate[:], evidence = self._judge(gram)
            # Once found, a change stands until the rows speak against it.
            found[0] = evidence.changed or (found[0] and evidence.log_ratio > 0)
        return memory

    def note(self, memory: Array) -> str | None:
        """A sentence, while the plant is seen to have changed."""
        found, _, gram, _ = self._parts(memory)
        if not found[0]:
            return None
        return f"The plant has changed: most likely, {self._judge(gram)[1].likeliest()}. Update the model."

    def _judge(self, half: Array) -> tuple[Array, Evidence]:
        gram, (rows, columns) = self._regression.blank()[1], self._triangle
        gram[:, rows, columns] = gram[:, columns, rows] = half
        estimate, likelihood = self._regression.solve(gram, FALL)
        return estimate, Evidence(self._paths, beyond(likelihood, self._tolerated))
