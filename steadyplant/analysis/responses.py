"""A model's responses to small changes of its inputs from rest, with its dead times and its levels."""

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium
from steadyplant.base.arrays import Array
from steadyplant.models.jacobian import linearised, resolvent

_SMALL = 1e-4
"""A step, in deviations of its input."""


def unit_steps(point: Equilibrium, rows: int) -> Array:
    """(rows, ny, nu) per unit of a small step, from its row."""
    definition = point.system.definition
    sizes = _SMALL * definition.scaling(definition.inputs)[1]
    return np.stack([point.step_response(j, size, rows) / size for j, size in enumerate(sizes)], axis=2)


def frequency_response(point: Equilibrium, omega: Array) -> Array:
    """(frequencies, ny, nu) C (z I - A)^-1 B + D at z = exp(i omega), with omega in radians per sample."""
    system, taps = point.system, point.system.taps
    A, B, C, D = linearised(system.core, point.u[taps.sources], point.x)
    responses = []
    for z in np.exp(1j * omega):
        late = taps.selection * z ** -taps.lags[:, None].astype(float)
        responses.append(C @ resolvent(A, z)(B @ late) + D @ late)
        responses[-1][system.definition.levels] /= 1 - 1 / z
    return np.array(responses)


def settling_rows(point: Equilibrium, most: int) -> int:
    """Enough to see every response settle to 2 % of its output's largest, for steps of one deviation."""
    definition = point.system.definition
    if not point.settles:
        return min(400 + point.system.taps.longest, most)
    rows = point.settling_samples(0.02, definition.scaling(definition.inputs)[1])
    return int(np.clip(rows + (rows - point.system.taps.longest) // 4, 8, most))


def interval(values: Array, errors: Array) -> tuple[Array, Array]:
    """The 95 % interval of values plus their errors (draws, ...), widened if need be to hold the values."""
    low, high = np.quantile(errors, [0.025, 0.975], axis=0, method="weibull")
    return values + np.minimum(low, 0), values + np.maximum(high, 0)
