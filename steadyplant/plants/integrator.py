"""The Dormand-Prince 5(4) method with step control, compiled once for all plants.

SciPy has the same method, but a stiff plant takes millions of steps for one log, too many for Python.
"""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.compiled import compiled

RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12
MAX_STEPS = 100_000
"""Per interval. Only a state that leaves the domain of its equations, or diverges, needs more."""

# The last stage is taken at the fifth-order solution, so it is also the next step's first.
STAGES = np.array(
    [
        [0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ]
)
ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])

_vector, _matrix = numba.float64[::1], numba.float64[:, ::1]
_DERIVATIVE = numba.void(_vector, _vector, _vector)


def integrate(derivative: Callable[..., None], state: Array, durations: Array, inputs: Array) -> Array:
    """Hold each row of `inputs` for its duration in turn. No step crosses from one row to the next.

    Returns (intervals + 1, states): `state`, then the state at the end of each interval. Rows are NaN
    from the interval in which the solution ceases to exist.
    """
    states = np.full((len(durations) + 1, len(state)), np.nan)
    states[0] = state
    _fill(_compiled(derivative), np.array(durations, float), np.array(inputs, float, order="C"), states)
    return states


@cache
def _compiled(derivative: Callable[..., None]) -> Callable[..., None]:
    return compiled(derivative)


@compiled
def _fill(derivative: Callable[..., None], durations: Array, inputs: Array, states: Array) -> None:
    size = states.shape[1]
    x, trial, slopes = states[0].copy(), np.empty(size), np.empty((7, size))
    proposed = np.inf

    for interval in range(len(durations)):
        u, remaining = inputs[interval], durations[interval]
        derivative(x, u, slopes[0])

        for _ in range(MAX_STEPS):
            h = min(proposed, remaining)
            for stage in range(1, 7):
                for i in range(size):
                    slope = 0.0
                    for earlier in range(stage):
                        slope += STAGES[stage, earlier] * slopes[earlier, i]
                    trial[i] = x[i] + h * slope
                derivative(trial, u, slopes[stage])

            squares = 0.0
            for i in range(size):
                slope = 0.0
                for stage in range(7):
                    slope += ERROR[stage] * slopes[stage, i]
                squares += (h * slope / (ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * abs(x[i]))) ** 2
            error = np.inf if np.isnan(squares) else np.sqrt(squares / size)

            proposed = h * min(5.0, max(0.2, 0.9 * error**-0.2))
            if error <= 1:
                remaining -= h
                for i in range(size):
                    x[i], slopes[0, i] = trial[i], slopes[6, i]
                if remaining == 0:
                    break
        else:
            return

        for i in range(size):
            states[interval + 1, i] = x[i]


# The derivative comes in as a function pointer: a kernel specialised on a function cannot be cached.
_fill.compile(numba.void(numba.types.FunctionType(_DERIVATIVE), _vector, _matrix, _matrix))
_fill.disable_compile()
