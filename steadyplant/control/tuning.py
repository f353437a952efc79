"""The default tuning: the fastest that keeps a margin over the model's error, and passes on little noise.

Each input's moves and each output's filter get a bandwidth in inverse proportion to their apparent dead
time. One factor, the pace, scales them all, and is found by bisection on the margin.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.control.behaviour import Behaviour
from steadyplant.control.margin import LinearLoop, Regulator
from steadyplant.control.settings import Settings
from steadyplant.control.spec import MAX_TAIL, ControllerSpec

MARGIN = 0.3
"""On the worst plant that is allowed for. On the model itself the margin is then near 0.5."""
NOISE = 0.05
"""The largest deviation of the moves that sensor noise may cause, in spans."""
MOST_GAIN = 0.999
_PACES = 0.02, 2.0
_BISECTIONS = 7
_USUAL_PACE = 0.2
"""Moves hardly bear on the margin, so they are slowed only with a pace below this."""
_PER_DELAY, _PER_LAG = 3.2, 3.0
"""The bandwidth of the moves is the larger of these, over the dead time and over the time constant."""
_SAMPLING = 2.5
"""Samples that are added to the dead time there, since dead-beat moves mostly pass on noise."""
_MOST_REFINED = 12
"""Outputs up to which each one's filter is then sped up on its own."""
_FARTHEST = 20
"""Dead times for which a load is expected to go on growing, at most."""


@dataclass(frozen=True)
class Tuning:
    move_weights: Array
    """(nu,)."""
    pole: Array
    gains: Array
    """Both are (ny,), of the load filter."""
    delay: Array
    """(ny,) each output's apparent dead time."""
    margin: float
    reach: Array
    """(manipulated, ny): the most that one sample of a span in an output can move each input, in spans."""


def typical(behaviour: Behaviour, settings: Settings, of_paths: Array) -> tuple[Array, Array]:
    """A figure of the paths, for each output and each input: its mean over those that feedback works through.

    Those are the paths with large relative gains. A strong path does not count if its input is needed
    for another output.
    """
    gain = behaviour.gain * np.sqrt(settings.output_weights)[:, None] * settings.moved
    weights = (
        (gain * np.linalg.pinv(gain, rcond=1e-3).T) ** 2 + 1e-6 * behaviour.effect**2 * settings.moved + 1e-30
    )
    return np.average(of_paths, axis=1, weights=weights), np.average(of_paths, axis=0, weights=weights)


def pull(behaviour: Behaviour, settings: Settings) -> Array:
    """(nu,) times the move weights, on the distance from the target: it is reached in a response time."""
    return 1 / typical(behaviour, settings, behaviour.lag + 2 * behaviour.delay)[1] ** 2


def faster(gains: Array, speed: Array | float) -> Array:
    """The gains of filters whose bandwidths are multiplied by this much."""
    return np.minimum(1 - (1 - gains) ** speed, MOST_GAIN)


def lighter(move_weights: Array, speed: float) -> Array:
    """The same for moves. The power would be 2 for a pure dead time, and 4 for a long lag."""
    return move_weights / speed**3


def tune(loop: LinearLoop, settings: Settings, spec: ControllerSpec, noise: Array) -> Tuning:
    """`noise` is (ny,), in spans. Move weights and a `bias_gain` that the spec gives are kept."""
    behaviour = loop.blocking.behaviour
    lag, delay = (typical(behaviour, settings, part)[0] for part in (behaviour.lag, behaviour.delay))
    search = _Search(loop, settings, spec, noise, lag, delay)
    found = search.fastest()
    if found.pace < _USUAL_PACE and len(delay) > 1:
        # An ill-conditioned plant magnifies the differences between its loops, so they are made alike.
        alike = replace(search, lag=np.full(len(lag), lag.mean()), delay=np.full(len(lag), delay.mean()))
        found = max(found, alike.fastest(), key=lambda own: (min(own.margin, MARGIN), -own.load_error))

    if 1 < len(delay) <= _MOST_REFINED and not spec.bias_gain:
        found = search.refined(found)

    weights, gains = _rounded(lighter(found.weights, spec.speed)), _rounded(faster(found.gains, spec.speed))
    regulator, weights, gains = search.with_given(weights, gains, found.regulator.pole)
    Q, move_weights = loop.controller(regulator, gains), np.ones(len(settings.moved))
    move_weights[loop.blocking.manipulated] = weights
    return Tuning(move_weights, regulator.pole, gains, delay, loop.margin(Q), loop.noise_gains(Q)[0])


class _Candidate(NamedTuple):
    pace: float
    weights: Array
    regulator: Regulator
    gains: Array
    margin: float
    load_error: float


@dataclass(frozen=True)
class _Search:
    loop: LinearLoop
    settings: Settings
    spec: ControllerSpec
    noise: Array
    lag: Array
    delay: Array
    """Both are (ny,)."""

    def fastest(self) -> _Candidate:
        """That has the margin. Where the model's own error rules that out, most of what can be had."""
        slow, fast = _PACES
        best = self._at(slow, enough=0.0)
        wanted = min(MARGIN, 0.8 * best.margin)
        for _ in range(_BISECTIONS if wanted else 0):
            if (tried := self._at((slow * fast) ** 0.5, wanted)).margin >= wanted:
                slow, best = tried.pace, tried
            else:
                fast = tried.pace
        return best

    def refined(self, best: _Candidate) -> _Candidate:
        """One loop has set the pace for all. The others go faster as far as that costs no margin."""
        wanted = min(MARGIN, best.margin)
        for speed, output in product((1.6, 1.25, 1.1), np.eye(len(best.gains)) if wanted else ()):
            gains = faster(best.gains, speed**output)
            tried = self._judged(best.pace, best.weights, best.regulator, gains, wanted)
            if tried.margin >= wanted and tried.load_error < best.load_error:
                best = tried
        return best

    def with_given(self, weights: Array, gains: Array, pole: Array) -> tuple[Regulator, Array, Array]:
        settings, blocking = self.settings, self.loop.blocking
        given = settings.move_weights[blocking.manipulated]
        weights = np.where(np.isnan(given), weights, given)
        if self.spec.bias_gain:
            gains = np.full(len(gains), min(self.spec.bias_gain, MOST_GAIN))
        pulls = pull(blocking.behaviour, settings)[blocking.manipulated] * settings.optimises
        return self.loop.regulator(weights, pulls * weights, pole), weights, gains

    @cached_property
    def _pole(self) -> Array:
        """A load is expected to go on growing for the output's time constant."""
        lag = np.minimum(self.lag, _FARTHEST * (self.delay + 2)) * (self.spec.observer == "auto")
        return np.where(self.loop.blocking.behaviour.level, 1.0, lag / (lag + 1))

    @cached_property
    def _bandwidth(self) -> Array:
        """Of each manipulated input's moves, in radians per sample."""
        behaviour, moved = self.loop.blocking.behaviour, self.loop.blocking.manipulated
        lags = np.where(behaviour.level[:, None], MAX_TAIL, behaviour.lag)
        lag, delay = (typical(behaviour, self.settings, part)[1][moved] for part in (lags, behaviour.delay))
        return np.maximum(_PER_DELAY / (delay + _SAMPLING), _PER_LAG / (lag + 1 + delay / 4))

    def _at(self, pace: float, enough: float) -> _Candidate:
        loop, output_weights = self.loop, self.settings.output_weights
        omega = np.minimum(min(pace / _USUAL_PACE, 1.0) ** 0.5 * self._bandwidth, 2.0)
        # A move at the bandwidth costs as much as the error that it removes.
        effect = output_weights @ np.abs(np.einsum("jij->ij", loop.model_at(omega))) ** 2
        weights = np.maximum(effect, 1e-8 * output_weights.max()) / omega**2
        regulator, weights, gains = self.with_given(weights, 1 - np.exp(-2 * pace / self.delay), self._pole)
        return self._judged(pace, weights, regulator, gains, enough)

    def _judged(
        self, pace: float, weights: Array, regulator: Regulator, gains: Array, enough: float
    ) -> _Candidate:
        """With the gains lowered as far as the noise asks."""
        loop = self.loop
        for _ in range(0 if self.spec.bias_gain else 4):
            shares = loop.noise_gains(loop.controller(regulator, gains))[1] * self.noise / NOISE
            # Each output answers for the inputs that its own noise moves.
            excess = np.sqrt(shares * np.linalg.norm(shares, axis=1, keepdims=True)).max(axis=0)
            gains = gains / np.maximum(excess, 1.0) ** 0.7
        Q = loop.controller(regulator, gains)
        return _Candidate(pace, weights, regulator, gains, loop.margin(Q, enough), loop.load_error(Q))


def _rounded(numbers: Array) -> Array:
    return np.array([float(f"{number:.3g}") for number in numbers])
