"""What the certificate proves of a plan beyond its tail, and the two tests of a plan that rest on that.

Under a constant input, a run and the same run one sample later are two runs of the model. So if the state
changes by at most m in the sample after the tail, then k samples later each output changes by at most
start rate^k m, and is within start rate^k m / (1 - rate) of its rest. A loose certificate costs only its
logarithm, in samples that are simulated until m is small enough.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.control.plan import Plan
from steadyplant.control.qp import Band
from steadyplant.models.certificate import AGREEMENT, bounds, input_box, prove
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box
from steadyplant.stability.rounding import TINY, Unproved

_CHUNKS = [100, 200, 200, *[500] * 3, *[2000] * 10]
"""Samples that are simulated beyond the tail, between one look at the bound and the next."""


class Terminal:
    """Of a model's rates."""

    @np.errstate(all="ignore")
    def __init__(self, model: ModelCore) -> None:
        self._model, best, inputs = model, model.certificate.delta_iss.rate, input_box(model.definition)
        assert best is not None
        proof = prove(model.definition, model.weights, model.certificate.witness_arrays())
        rates, starts, sizes = [], [], []
        # A slower rate has smaller figures.
        for rate in 1 - (1 - best) * np.array([1.0, 0.97, 0.9, 0.8, 0.6, 0.3]):
            with suppress(Unproved):
                response = bounds(proof, rate)
                rates.append([rate])
                starts.append(response.start)
                sizes.append(response.gain @ (inputs.high - inputs.low))
        self._rates = np.array(rates)
        self._starts, self._sizes = (np.array(part) * (1 + 2 * AGREEMENT) + TINY for part in (starts, sizes))
        self._distance = (self._starts / (1 - self._rates)).min(axis=0)
        self._squares = (self._starts**2 / (1 - self._rates) ** 2 / (1 - self._rates**2)).min(axis=0)

    def residual(self, samples: int) -> Array:
        """(ny,) the most that inputs in range still do to the outputs, this long after they were held."""
        return (self._rates**samples * self._sizes).min(axis=0)

    def samples_until(self, tolerance: Array) -> int:
        return max(math.ceil((np.log(tolerance / self._sizes) / np.log(self._rates)).min(axis=0).max()), 1)

    def improves(self, new: Plan, old: Plan, saving: float, bands: Sequence[Band], deadline: float) -> bool:
        """Whether the new plan is proved the cheaper with an endless tail. `saving` is without one.

        The bands are those beyond the tail, (ny,), and hold the outputs' rest.
        """
        price = sum(band.weight for band in bands) @ self._squares
        olds, refund = self._beyond(old), math.inf

        def cost(outputs: Array) -> float:
            return sum(float((band.excess(outputs) ** 2 @ band.weight).sum()) for band in bands)

        for outputs, change in self._beyond(new):
            saving -= cost(outputs)
            # To leave out the rest of the old plan's cost errs on the safe side.
            if refund > 0.01 * saving:
                saving += (refund := cost(next(olds)[0]))
            if price * change**2 <= saving:
                return True
            if saving <= 0 or time.perf_counter() >= deadline:
                break
        return False

    def keeps(self, plan: Plan, limits: Box) -> bool:
        """Whether the model's outputs are proved to stay within the limits for ever."""
        latest = plan.outputs
        for outputs, change in self._beyond(plan):
            if latest not in limits or outputs not in limits:
                break
            latest, spread = outputs[-1:], self._distance * change
            if np.array([latest[0] - spread, latest[0] + spread]) in limits:
                return True
        return False

    def _beyond(self, plan: Plan) -> Iterator[tuple[Array, float]]:
        """The outputs of further stretches, and the largest change of the state over each one's last row."""
        x, u = plan.end, plan.inputs[-1:]
        for rows in _CHUNKS:
            outputs, before = self._model.run(u.repeat(rows, axis=0), x)
            last, x = self._model.run(u, before)
            yield np.concatenate([outputs, last]), float(np.abs(x - before).max(initial=0.0))
