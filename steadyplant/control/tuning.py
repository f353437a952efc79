"""The default tuning: the fastest that keeps a margin over the model's error, and passes on little noise.

Each input's moves and each output's filter get a bandwidth in inverse proportion to their apparent dead
time. One factor, the pace, scales them all, and is found by bisection on the margin.
"""

from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.control.behaviour import Behaviour
from steadyplant.control.margin import LinearLoop, Regulator
from steadyplant.control.settings import Settings
from steadyplant.control.spec import ControllerSpec

MARGIN = 0.3
"""About what a PI loop by the SIMC rules keeps, on a plant with the errors that are allowed for."""
NOISE = 0.1
"""The largest deviation of the moves that sensor noise may cause, in spans."""
MOST_GAIN = 0.999
_PACES = 0.02, 2.0
_BISECTIONS = 7
_USUAL_PACE = 0.2
"""Moves hardly bear on the margin, so they are slowed only with a pace below this."""
_PER_DELAY, _PER_LAG = 2.5, 3.0
"""The bandwidth of the moves is the larger of these, over the dead time and over the time constant."""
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
    """A figure of the manipulated paths, for each output and for each input: its mean, by their effects."""
    weights = (behaviour.effect**2 * settings.output_weights[:, None] + 1e-30) * (settings.moved + 1e-30)
    return np.average(of_paths, axis=1, weights=weights), np.average(of_paths, axis=0, weights=weights)


def load_poles(behaviour: Behaviour, settings: Settings, spec: ControllerSpec) -> Array:
    """A load is expected to go on growing for the output's time constant.

    On a plant with a long lag and little dead time, so distant a forecast would be mostly noise.
    """
    lag, delay = (typical(behaviour, settings, part)[0] for part in (behaviour.lag, behaviour.delay))
    lag = np.minimum(lag, _FARTHEST * (delay + 2)) * (spec.observer == "auto")
    return np.where(behaviour.level, 1.0, lag / (lag + 1))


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
    behaviour, moved = loop.blocking.behaviour, loop.blocking.manipulated
    output_delay, input_delay = typical(behaviour, settings, behaviour.delay)
    pulls = pull(behaviour, settings)[moved] * settings.optimises
    lag = typical(behaviour, settings, np.where(behaviour.level[:, None], 1e3, behaviour.lag))[1][moved]
    bandwidth = np.maximum(
        _PER_DELAY / (input_delay[moved] + 1), _PER_LAG / (lag + 1 + input_delay[moved] / 4)
    )
    given = settings.move_weights[moved]

    def chosen(weights: Array, gains: Array) -> tuple[Regulator, Array, Array]:
        weights = np.where(np.isnan(given), weights, given)
        gains = np.full(len(gains), min(spec.bias_gain, MOST_GAIN)) if spec.bias_gain else gains
        return loop.regulator(weights, pulls * weights), weights, gains

    def at(pace: float) -> tuple[Array, Array, bool]:
        # A move at the bandwidth costs as much as the error that it removes.
        omega = np.minimum(min(pace / _USUAL_PACE, 1.0) ** 0.5 * bandwidth, 2.0)
        response = np.abs(np.einsum("jij->ij", loop.model_at(omega))) ** 2
        weights = np.maximum(settings.output_weights @ response, 1e-8 * settings.output_weights.max())
        regulator, weights, gains = chosen(weights / omega**2, 1 - np.exp(-pace * 2 / output_delay))
        for _ in range(0 if spec.bias_gain else 4):
            shares = loop.noise_gains(loop.controller(regulator, gains))[1] * noise / NOISE
            # Each output answers for the inputs that its own noise moves.
            excess = np.sqrt(shares * np.linalg.norm(shares, axis=1, keepdims=True)).max(axis=0)
            gains = gains / np.maximum(excess, 1.0) ** 0.7
        return weights, gains, loop.margin(loop.controller(regulator, gains), MARGIN) >= MARGIN

    slow, fast = _PACES
    weights, gains, safe = at(fast)
    if not safe:
        for _ in range(_BISECTIONS):
            middle = (slow * fast) ** 0.5
            slow, fast = (middle, fast) if at(middle)[2] else (slow, middle)
        weights, gains, _ = at(slow)

    regulator, weights, gains = chosen(
        _rounded(lighter(weights, spec.speed)), _rounded(faster(gains, spec.speed))
    )
    Q, move_weights = loop.controller(regulator, gains), np.ones(len(settings.moved))
    move_weights[moved] = weights
    return Tuning(move_weights, loop.pole, gains, output_delay, loop.margin(Q), loop.noise_gains(Q)[0])


def _rounded(numbers: Array) -> Array:
    return np.array([float(f"{number:.3g}") for number in numbers])
