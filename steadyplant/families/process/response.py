"""A section in the parameters that it is fitted in, and the responses of many sections at once.

    gain (1 + lead S s) exp(-delay s) / (1 + (1 - shape) S s + (shape S s)^2),    S = exp(log_time)

Time is in samples. Shape 0 is a first-order lag, 1/3 a double one, and towards 1 it oscillates ever longer.
The input first passes through u + sum_m bend[m] L_m(u), with Legendre polynomials L_2... over its range.
"""

import numpy as np
from numpy.polynomial import Legendre, Polynomial

from steadyplant.base.arrays import Array, Mask
from steadyplant.base.compiled import compiled
from steadyplant.families.process.equations import DEGREE, curve

GAIN, LOG_TIME, DELAY, SHAPE, LEAD = range(5)
BENDS = slice(5, 4 + DEGREE)
PARAMETERS = BENDS.stop

_LEGENDRE = np.array(
    [
        np.pad(Legendre.basis(m).convert(kind=Polynomial).coef, (0, DEGREE - m)) / np.sqrt(m * (m + 1) / 2)
        for m in range(2, DEGREE + 1)
    ]
).T
"""(DEGREE + 1, bends) on [-1, 1], each with a slope of mean square 1."""


def polynomial(bends: Array, low: float, high: float) -> Array:
    """(DEGREE + 1,) the coefficients of a curve over that range."""
    bent = Polynomial(_LEGENDRE @ bends * (high - low) / 2, domain=[low, high]).convert().coef
    return np.pad(bent, (0, DEGREE + 1 - len(bent))) + np.eye(DEGREE + 1)[1]


def bend_basis(x: Array, low: Array | float, high: Array | float) -> tuple[Array, Array]:
    """(*x.shape, bends) what each bend adds to a curve at x, and to its slope."""
    half = (high - low) / 2
    values, slopes = curve(_LEGENDRE, -1.0, 1.0, ((x - low) / half - 1)[..., None])
    return values * np.asarray(half)[..., None], slopes


def poles(sections: Array) -> tuple[Array, Array]:
    """In continuous time, complex, the slower first, of sections (..., PARAMETERS)."""
    time, shape = np.exp(sections[..., LOG_TIME]), np.maximum(sections[..., SHAPE], 1e-6)
    slower = (1 - shape + np.sqrt((1 - shape) ** 2 - 4 * shape**2 + 0j)) / 2
    return -1 / (time * slower), -slower / (time * shape**2)


def coefficients(sections: Array) -> tuple[Array, Array, Array]:
    """The weights `damping`, `stiffness` and `lead`."""
    p, q = poles(sections)
    lead = sections[..., GAIN] * sections[..., LEAD] * np.exp(sections[..., LOG_TIME])
    return -np.expm1((p + q).real), (np.expm1(p) * np.expm1(q)).real, lead


def respond(sections: Array, inputs: Array, starts: Mask, feedthrough: bool) -> Array:
    """(rows, n) of sections (n, PARAMETERS) to their curved inputs (rows, n), from rest at each start."""
    weights = np.array([*coefficients(sections), sections[:, GAIN], sections[:, DELAY] + (not feedthrough)])
    return _respond(weights, np.ascontiguousarray(inputs), starts)


def step_responses(sections: Array, rows: int, feedthrough: bool) -> Array:
    """(rows, n) without the curves, from the row of a unit step."""
    before = np.arange(rows + 1) == 0
    return respond(sections, np.outer(~before, np.ones(len(sections))), before, feedthrough)[1:]


def frequency_responses(sections: Array, omega: Array, feedthrough: bool) -> Array:
    """(frequencies, ...) without the curves, at angles in radians per sample."""
    (damping, stiffness, lead), back = coefficients(sections), np.exp(-1j * omega)
    back = back.reshape(-1, *[1] * damping.ndim)
    whole, fraction = np.divmod(sections[..., DELAY] + (not feedthrough), 1)
    late = back**whole * (1 - fraction + fraction * back)
    denominator = (1 - back) * (1 - (1 - damping) * back) + stiffness * back
    return late * stiffness * (sections[..., GAIN] + lead * (1 - back)) / denominator


@compiled(fastmath=True)
def _respond(weights: Array, inputs: Array, starts: Mask) -> Array:
    rows, n = inputs.shape
    out, position, velocity, first = np.empty((rows, n)), np.empty(n), np.empty(n), 0
    lags, fractions = np.empty(n, np.int64), np.empty(n)
    for j in range(n):
        lags[j] = int(weights[4, j])
        fractions[j] = weights[4, j] - lags[j]
    for k in range(rows):
        if starts[k]:
            first = k
            for j in range(n):
                position[j], velocity[j] = inputs[k, j], 0.0
        for j in range(n):
            newer, older = inputs[max(k - lags[j], first), j], inputs[max(k - lags[j] - 1, first), j]
            out[k, j] = newer + fractions[j] * (older - newer)
        for j in range(n):
            # At rest the velocity would decay into denormal numbers, which are slow.
            v = (1 - weights[0, j]) * velocity[j] + weights[1, j] * (out[k, j] - position[j]) + 1e-100
            position[j], velocity[j] = position[j] + v, v
            out[k, j] = weights[3, j] * position[j] + weights[2, j] * v
    return out
