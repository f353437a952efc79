"""The quadruple tank (Alvarado et al. 2011): two pumps, each feeding one lower and one upper tank.

Tank 3 drains into tank 1 and tank 4 into tank 2. Most of each pump's flow takes the long way
(GAMMA_A + GAMMA_B < 1), so the plant is non-minimum phase. Overflow is not modelled: within the input
range the levels stay below the rims.
"""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.plants.excitation import Multilevel
from steadyplant.plants.plant import Plant

A1, A2, A3, A4 = 1.31e-4, 1.51e-4, 9.27e-5, 8.82e-5  # outlets, m2
SECTION = 0.06  # m2
GAMMA_A, GAMMA_B = 0.3, 0.4  # share of each pump's flow that goes to its lower tank
G = 9.81  # m/s2
HOUR = 3600.0  # s

INPUT_RANGE = {"qa": (1.0, 2.2), "qb": (1.2, 2.7)}


def derivative(h: Array, u: Array, dh: Array) -> None:
    qa, qb = u[0] / HOUR, u[1] / HOUR
    out1 = A1 * np.sqrt(2 * G * max(h[0], 0.0))
    out2 = A2 * np.sqrt(2 * G * max(h[1], 0.0))
    out3 = A3 * np.sqrt(2 * G * max(h[2], 0.0))
    out4 = A4 * np.sqrt(2 * G * max(h[3], 0.0))

    dh[0] = (-out1 + out3 + GAMMA_A * qa) / SECTION
    dh[1] = (-out2 + out4 + GAMMA_B * qb) / SECTION
    dh[2] = (-out3 + (1 - GAMMA_B) * qb) / SECTION
    dh[3] = (-out4 + (1 - GAMMA_A) * qa) / SECTION


def equilibrium(u: Array) -> Array:
    qa, qb = u / HOUR
    out3, out4 = (1 - GAMMA_B) * qb, (1 - GAMMA_A) * qa
    out = np.array([out3 + GAMMA_A * qa, out4 + GAMMA_B * qb, out3, out4])
    return np.where(out >= 0, (out / [A1, A2, A3, A4]) ** 2 / (2 * G), np.nan)


def measure(h: Array) -> Array:
    return h[..., :2].copy()


QUADRUPLE_TANK = Plant(
    name="quadruple-tank",
    inputs=("qa", "qb"),
    states=("h1", "h2", "h3", "h4"),
    outputs=("h1", "h2"),
    units={"qa": "m3/h", "qb": "m3/h", "h1": "m", "h2": "m", "h3": "m", "h4": "m"},
    sample_time=15.0,
    nominal_input=(1.63, 2.0),
    input_range=INPUT_RANGE,
    derivative=derivative,
    equilibrium=equilibrium,
    measure=measure,
    excitation=Multilevel(INPUT_RANGE, hold=(10, 60)),
    run_length=2000,
)
