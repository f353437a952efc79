"""Intervals that hold a sector system's steady-state gains. At rest, with G its steady gain matrix,

v = K e + L u + c,      y = M e + N u + d,      G = [[K, L, c], [M, N, d]]
"""

import itertools

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.stability.envelope import through_neurons
from steadyplant.stability.impulses import Inexact
from steadyplant.stability.intervals import Box, tanh_slopes
from steadyplant.stability.rounding import FLOOR, SLACK, Unproved, resolvent, up

MOST_WORK = 2**26
"""Cells times the cube of the number of neurons, which counts as at least 16."""


def anywhere(G: Inexact, q: int) -> Box:
    """For every input and any slopes. May raise Unproved."""
    N = G[q:, q:-1]
    return Box.outward(N.value, N.value, up(N.error + through_neurons(G[:, :-1].size, q)))


def over_cells(G: Inexact, q: int, inputs: Box, divisions: int) -> Box:
    """For tanh neurons, in a model with one state of rest for each input. May raise Unproved.

    The inputs' box is cut into cells. In each, Krawczyk's test shows that v stays within a radius of a
    computed v0. Then e = 2 tanh(v) - v has slopes S + D with a small |D| <= sigma, and the gain is that of
    the slopes S, give or take what D can add.
    """
    if not (divisions >= 1 and divisions ** len(inputs) * max(q, 16) ** 3 <= MOST_WORK):
        raise Unproved
    half = (inputs.high - inputs.low) / (2 * divisions)
    places = np.array(list(itertools.product(range(1, 2 * divisions, 2), repeat=len(inputs))))
    u, half = (inputs.low + places * half)[:, :, None], (half + SLACK * inputs.magnitude)[:, None]
    # SLACK covers the rounding of every product below, as one more error of G.
    G = Inexact(G.value, G.error + SLACK * np.abs(G.value))
    K, L, c, M, N = G[:q, :q], G[:q, q:-1], G[:q, -1:], G[q:, :q], G[q:, q:-1]
    v, e, S, R = _rest(K.value, L.value @ u + c.value)

    size, RK, RL = np.abs(R), R @ K.value, R @ L.value
    inexact = np.abs(np.eye(q) - R + RK * S.mT) + size @ (K.error + SLACK * np.eye(q)) + SLACK * np.eye(q)
    unknown = K.error @ (np.abs(v) + 2) + L.error @ (np.abs(u) + half) + c.error + SLACK * np.abs(v)
    drive = np.abs(R @ (K.value @ e + L.value @ u + c.value - v)) + np.abs(RL) @ half + size @ unknown + FLOOR
    radius, RK = drive, np.abs(RK)
    for _ in range(24):
        radius = 1.02 * (drive + inexact @ radius + RK @ (_spread(v, radius, S) * radius))
    sigma = _spread(v, radius, S)
    loop = up(inexact + RK * sigma.mT)
    if not (up(drive + loop @ radius) < radius).all():
        raise Unproved

    dv, MS = resolvent(loop, up(np.abs(RL) + size @ L.error)), M.value * S.mT
    by_slopes = np.abs(M.value + MS @ R @ K.value) @ (sigma * dv)
    by_errors = np.abs(MS) @ (3 * inexact @ dv + size @ L.error) + 3 * M.error @ dv + N.error
    middle = N.value + MS @ RL
    return Box.outward(middle, middle, up(by_slopes + by_errors) + FLOOR).hull()


def _rest(K: Array, drive: Array) -> tuple[Array, Array, Array, Array]:
    """About the v with v = K e + drive, by Newton's method; e and its slope S there; and (I - K S)^-1."""
    v, step = np.zeros(drive.shape), np.ones(1)
    for _ in range(40):
        w = np.tanh(v)
        e, S = 2 * w - v, 1 - 2 * w * w
        jacobian = np.eye(len(K)) - K * S.mT
        try:
            if np.abs(step).max() < 1e-5:
                return v, e, S, np.linalg.inv(jacobian)
            step = np.linalg.solve(jacobian, K @ e + drive - v)
        except np.linalg.LinAlgError:
            break
        # A whole step is safe only where a neuron is already flat.
        v = v + step / np.maximum(np.abs(np.tanh(v + step) - w).max(axis=1, keepdims=True) / 0.7, 1.0)
    raise Unproved


def _spread(v: Array, radius: Array, S: Array) -> Array:
    """The most that the slope of e can differ from S within the radius of v."""
    slopes = tanh_slopes(Box.outward(v - radius, v + radius))
    return np.maximum(2 * slopes.high - 1 - S, S + 1 - 2 * slopes.low) + SLACK
