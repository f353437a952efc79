"""A process model's sections as the transfer functions that an engineer would write down."""

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium
from steadyplant.base.arrays import Array
from steadyplant.base.schema import Schema
from steadyplant.families.family import part_of
from steadyplant.families.process.equations import Process, curve
from steadyplant.families.process.response import DELAY, LOG_TIME, SHAPE, coefficients


class TransferFunction(Schema):
    """gain (1 + lead s) exp(-dead_time s) / ((1 + T1 s) (1 + T2 s)) in seconds, over s for a level."""

    gain: float
    time_constants: list[float]
    """T1, and T2 unless it is of first order. With `damping`, the T of 1 + 2 damping T s + (T s)^2."""
    damping: float | None = None
    """Null unless it oscillates."""
    lead: float = 0.0
    """Negative for an inverse response."""
    dead_time: float


def _continuous(damping: Array, stiffness: Array, delay: Array) -> tuple[Array, Array]:
    """In samples: time constants (2, ...), complex if it oscillates, and the dead time of the continuous
    system whose sampled response has the same mean delay."""
    total = 2 - damping - stiffness
    root = np.sqrt(total**2 - 4 * (1 - damping) + 0j)
    poles = np.array([total + root, total - root]) / 2
    times = np.where(np.abs(poles) > 1e-9, -1 / np.log(poles + 1e-300), 0.0)
    return times, np.maximum(delay + 0.5 + (poles / (1 - poles) - times).sum(axis=0).real, 0.0)


def dead_times(sections: Array, feedthrough: bool) -> Array:
    """In samples, of sections (..., parameters) as they are fitted."""
    damping, stiffness, _ = coefficients(sections)
    dead = _continuous(damping, stiffness, sections[..., DELAY] - feedthrough)[1]
    return np.where(sections[..., [LOG_TIME, SHAPE, DELAY]].any(axis=-1), dead, np.nan)


def transfer_functions(
    point: Equilibrium, weights: dict[str, Array]
) -> dict[tuple[int, int], list[TransferFunction]]:
    """By (output, input), the terms whose sum is the path's linearisation here. Empty for another family."""
    definition = point.system.definition
    if not isinstance(process := definition.architecture, Process):
        return {}
    sections, seconds = process.size("sections"), definition.sample_time
    outputs, inputs, lags, curved = np.array([(s.output, s.input, s.lag, s.curved) for s in sections]).T
    (offset, u_scale), y_scale = (
        definition.scaling(definition.inputs),
        definition.of_rates().scaling(definition.outputs)[1],
    )
    y_scale[definition.levels] /= seconds
    values, before = _through(
        weights, "input", ((point.u - offset) / u_scale)[inputs], np.flatnonzero(curved)
    )
    sums = np.bincount(outputs, weights["gain"] * values, len(y_scale))
    after = _through(weights, "output", sums, np.array(process.curved_outputs or [], int))[1]
    gains = weights["gain"] * before * (after * y_scale)[outputs] / u_scale[inputs]
    delays = lags + weights["fraction"] + definition.delays[inputs] - definition.feedthrough
    times, dead = _continuous(weights["damping"], weights["stiffness"], delays)
    # A sum counts the present sample's rate in full, and so runs half a sample ahead of an integral.
    dead = np.where(np.isin(outputs, definition.levels), np.maximum(dead - 0.5, 0.0), dead)
    found: dict[tuple[int, int], list[TransferFunction]] = {}
    for s in np.flatnonzero(weights["gain"]):
        slow, fast = times[:, s]
        rings = abs(slow.imag) > 1e-9
        found.setdefault((int(outputs[s]), int(inputs[s])), []).append(
            TransferFunction(
                gain=gains[s],
                time_constants=[seconds * abs(t) for t in ((slow,) if rings or not fast else (slow, fast))],
                damping=slow.real / abs(slow) if rings else None,
                lead=seconds * weights["lead"][s] / weights["gain"][s],
                dead_time=seconds * dead[s],
            )
        )
    return found


def _through(weights: dict[str, Array], side: str, x: Array, places: Array) -> tuple[Array, Array]:
    """Values and slopes, after the curves at these places."""
    values, slopes = x.copy(), np.ones(len(x))
    if len(places):
        own = part_of(weights, side)
        values[places], slopes[places] = curve(own["curve"], own["low"], own["high"], x[places])
    return values, slopes
