"""The likelihood ratio between a changed plant and an unchanged one.

Unchanged is what training left open, and a few per cent more. Changed is that, and one fault of many: the
gain of a path, of an input, of an output or of everything is another, or a path is slower or later. If the
plant is unchanged, the mean likelihood ratio over these passes R with a probability of at most 1 / R, and
in practice about a tenth of that.

The likelihood is linearised at the likeliest unchanged plant, as in a score test. In closed loop, a fit that
is free to go anywhere finds changes in what is only the controller's answer to a disturbance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.monitoring.paths import DELAY, GAIN, LAG, Paths
from steadyplant.monitoring.regression import Likelihood, Regression

MAX_PATHS = 600
"""Inputs times outputs."""
PROBABLE, DECISIVE = 2.0, 20.0
"""Likelihood ratios. The log of a healthy plant passes the first a few times in 100."""
FALL = 0.3
"""The least change that counts as a fault."""
_FAULTS = np.array([-0.8, -0.5, -FALL, FALL / (1 - FALL), 1.0])
_SIZE_ODDS = np.array([0.05, 0.2, 0.45, 0.2, 0.1])
_TOLERATED = np.array([0.05, 0.1, 0.1])
"""Deviations of the gains, lags and dead times of a plant that is as good as unchanged."""
_ALL, _INPUT, _OUTPUT, _GAIN, _LAG, _DELAY = range(6)
_KIND_ODDS = np.array([0.35, 0.2, 0.15, 0.2, 0.05, 0.05])
"""Before any log. Fouling and wear mostly lower several gains at once."""


def trained(paths: Paths) -> Array:
    """The covariance of theta that training left open."""
    ny, nu = paths.lags.shape
    blocks = np.zeros((ny, 3 * nu, 3 * nu)) if paths.covariance is None else paths.covariance
    return np.einsum("ipq,ik->ipkq", blocks, np.eye(ny)).reshape(3 * nu * ny, -1)


def beyond(likelihood: Likelihood, covariance: Array) -> Likelihood:
    """Of a change that comes on top of a random one with this covariance."""
    J, b = likelihood
    both = np.linalg.solve(np.eye(len(b)) + J @ covariance, np.c_[J, b])
    return Likelihood(both[:, :-1], both[:, -1])


class Fault(NamedTuple):
    kind: int
    output: int
    input: int
    size: float

    def sentence(self, paths: Paths, sure: bool = True) -> str:
        input, output = paths.model.definition.inputs[self.input], paths.model.definition.outputs[self.output]
        path, times = f"from {input!r} to {output!r}", f"about {1 + self.size:.2f} times the model's"
        clauses = {
            _ALL: f"all gains are {times}",
            _INPUT: f"the gains from {input!r} are {times}",
            _OUTPUT: f"the gains to {output!r} are {times}",
            _GAIN: f"the gain {path} is {times}",
            _LAG: f"the response {path} is {'slower' if self.size > 0 else 'quicker'} than the model's",
            _DELAY: f"the response {path} begins {'later' if self.size > 0 else 'sooner'} than the model's",
        }
        new = self.kind == _GAIN and not paths.present[self.output, self.input]
        clause = f"there is now an effect {path}, which the model lacks" if new else clauses[self.kind]
        return f"The plant has {'' if sure else 'probably '}changed: most likely, {clause}. Update the model."


@dataclass(frozen=True)
class Evidence:
    paths: Paths
    likelihood: Likelihood
    """Beyond an unchanged plant."""

    @classmethod
    def of(cls, paths: Paths, regression: Regression) -> "Evidence":
        # Sampling blurs any time by half a sample.
        blur = 0.5 / np.stack([np.full(paths.lags.shape, np.inf), paths.lags, paths.spans], axis=2)
        unchanged = trained(paths) + np.diag((_TOLERATED**2 + blur**2).ravel())
        return cls(paths, beyond(regression.fit(unchanged), unchanged))

    @cached_property
    def _faults(self) -> list[tuple[Array, Array]]:
        """The score and the information (ny or 1, nu or 1) of the size of each fault, kind by kind."""
        present, (J, b) = self.paths.present, self.likelihood
        ny, nu = present.shape
        b, single = b.reshape(ny, nu, 3), np.diag(J).reshape(ny, nu, 3)
        gains = J[GAIN::3, GAIN::3].reshape(ny, nu, ny, nu) * np.multiply.outer(present, present)
        scores = b[..., GAIN] * present
        return [
            (scores.sum(keepdims=True), gains.sum().reshape(1, 1)),
            (scores.sum(axis=0, keepdims=True), np.einsum("ijkj->j", gains)[None]),
            (scores.sum(axis=1, keepdims=True), np.einsum("ijik->i", gains)[:, None]),
            (b[..., GAIN], single[..., GAIN]),
            *((b[..., part] * present, single[..., part] * present) for part in (LAG, DELAY)),
        ]

    @cached_property
    def _log_ratios(self) -> list[Array]:
        """Kind by kind, with the fault's size along the last axis."""
        return [b[..., None] * _FAULTS - J[..., None] * _FAULTS**2 / 2 for b, J in self._faults]

    @cached_property
    def _by_kind(self) -> Array:
        """The log of each kind's mean likelihood ratio, times its odds."""
        terms = [logs + np.log(_SIZE_ODDS / logs[..., 0].size) for logs in self._log_ratios]
        return np.log(_KIND_ODDS) + [np.logaddexp.reduce(logs, axis=None) for logs in terms]

    @property
    def log_ratio(self) -> float:
        return float(np.logaddexp.reduce(self._by_kind))

    @property
    def changed(self) -> bool:
        return self.log_ratio > np.log(PROBABLE)

    @property
    def unsettled(self) -> list[str]:
        """The outputs whose gains may, for all that the rows show, have changed together."""
        refuted = self._log_ratios[_OUTPUT].max(axis=(1, 2)) < -np.log(DECISIVE)
        return [name for name, ok in zip(self.paths.model.definition.outputs, refuted, strict=True) if not ok]

    @property
    def unchanged(self) -> bool:
        """No output is unsettled, and the rows favour neither a change nor a fault of several gains."""
        likeliest = max(self._log_ratios[kind].max() for kind in (_ALL, _INPUT, _OUTPUT))
        return not self.unsettled and self.log_ratio < 0 and likeliest < np.log(PROBABLE)

    @property
    def likeliest(self) -> Fault:
        kind = int(self._by_kind.argmax())
        i, j, _ = map(int, np.unravel_index(self._log_ratios[kind].argmax(), self._log_ratios[kind].shape))
        score, information = self._faults[kind]
        return Fault(kind, i, j, float(score[i, j] / information[i, j]))
