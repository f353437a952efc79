"""The likelihood ratio between a changed plant and an unchanged one.

Unchanged is what training left open, and a few per cent more. Changed is that, and one fault of many: the
gain of a path, of an input, of an output or of everything is another, or a path is slower or later. If the
plant is unchanged, the mean likelihood ratio over these passes R with a probability of at most 1 / R, however
often it is looked at (Ville's inequality).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.monitoring.paths import DELAY, GAIN, LAG, Paths
from steadyplant.monitoring.regression import Likelihood

DECISIVE = 20.0
"""A likelihood ratio."""
FALL = 0.3
"""The least change that counts as a fault."""
_FAULTS = np.array([-0.8, -0.5, -FALL, FALL / (1 - FALL), 1.0])
_TOLERATED = np.array([0.05, 0.1, 0.1])
"""Deviations of the gains, lags and dead times of a plant that is as good as unchanged."""


def tolerated(paths: Paths) -> Array:
    """(ny, 3 nu, 3 nu) the covariance of the relative changes of an unchanged plant."""
    ny, nu = paths.lags.shape
    # Sampling blurs any time by half a sample.
    blur = 0.5 / np.stack([np.full((ny, nu), np.inf), paths.lags, paths.spans], axis=2)
    own = np.eye(3 * nu) * (_TOLERATED**2 + blur**2).reshape(ny, 1, -1)
    return own if paths.covariance is None else own + paths.covariance


def beyond(likelihood: Likelihood, covariance: Array) -> Likelihood:
    """Of a change that comes on top of a random one with this covariance."""
    J, b = likelihood
    shrink = np.linalg.inv(np.eye(b.shape[1]) + J @ covariance)
    return Likelihood(shrink @ J, (shrink @ b[..., None])[..., 0])


@dataclass(frozen=True)
class Faults:
    """Of one kind. Each is one number f, with log p = score f - information f^2 / 2."""

    information: Array
    score: Array

    def log_ratios(self, sizes: Array = _FAULTS) -> Array:
        return self.score[..., None] * sizes - self.information[..., None] * sizes**2 / 2


@dataclass(frozen=True)
class Evidence:
    paths: Paths
    likelihood: Likelihood
    """Beyond what is tolerated."""

    @cached_property
    def faults(self) -> dict[str, Faults]:
        """By kind. Each is (ny, nu), with length 1 along an axis of which it takes all."""
        present = self.paths.present
        (ny, nu), (J, b) = present.shape, self.likelihood
        J, b = J.reshape(ny, nu, 3, nu, 3), b.reshape(ny, nu, 3)
        single = np.einsum("ijpjp->ijp", J)
        own, score = single[..., GAIN] * present, b[..., GAIN] * present
        together = np.einsum("ij,ijk,ik->i", present, J[:, :, GAIN, :, GAIN], present)[:, None]
        return {
            "all": Faults(together.sum(keepdims=True), score.sum(keepdims=True)),
            "input": Faults(own.sum(axis=0, keepdims=True), score.sum(axis=0, keepdims=True)),
            "output": Faults(together, score.sum(axis=1, keepdims=True)),
            "gain": Faults(single[..., GAIN], b[..., GAIN]),
            "lag": Faults(single[..., LAG] * present, b[..., LAG] * present),
            "delay": Faults(single[..., DELAY] * present, b[..., DELAY] * present),
        }

    @cached_property
    def log_ratio(self) -> float:
        return _log_mean(np.array([_log_mean(faults.log_ratios()) for faults in self.faults.values()]))

    @property
    def changed(self) -> bool:
        return self.log_ratio > np.log(DECISIVE)

    @property
    def unsettled(self) -> list[str]:
        """The outputs whose gains may, for all that the rows show, have changed together."""
        refuted = self.faults["output"].log_ratios().max(axis=(1, 2)) < -np.log(DECISIVE)
        return [name for name, ok in zip(self.paths.model.definition.outputs, refuted, strict=True) if not ok]

    def likeliest(self) -> str:
        """The one fault that best explains the rows, as a clause."""
        kind = max(self.faults, key=lambda kind: _log_mean(self.faults[kind].log_ratios()))
        faults, definition = self.faults[kind], self.paths.model.definition
        i, j, _ = np.unravel_index(faults.log_ratios().argmax(), (*faults.score.shape, len(_FAULTS)))
        size, input, output = (
            faults.score[i, j] / faults.information[i, j],
            definition.inputs[j],
            definition.outputs[i],
        )
        path = f"from {input!r} to {output!r}"
        if kind in ("lag", "delay"):
            quicker, slower = ("quicker", "slower") if kind == "lag" else ("sooner", "later")
            return f"the response {path} comes {slower if size > 0 else quicker} than the model's"
        if kind == "gain" and not self.paths.present[i, j]:
            return f"there is now an effect {path}, which the model lacks"
        which = {"all": "all gains are", "input": f"the gains from {input!r} are"}
        which |= {"output": f"the gains to {output!r} are", "gain": f"the gain {path} is"}
        return f"{which[kind]} about {1 + size:.2f} times the model's"


def _log_mean(logs: Array) -> float:
    return float(np.logaddexp.reduce(logs, axis=None) - np.log(logs.size))
