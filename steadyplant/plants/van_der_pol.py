"""The forced Van der Pol oscillator, with the experiments of Aguiar, Das and Johansson (2023)."""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.plants.excitation import RandomSteps
from steadyplant.plants.plant import Plant

MU = 1.0
CONTROL_PERIOD = 0.2


def derivative(x: Array, u: Array, dx: Array) -> None:
    x1, x2 = x[0], x[1]
    dx[0] = x2
    dx[1] = -x1 + MU * (1 - x1**2) * x2 + u[0]


def equilibrium(u: Array) -> Array:
    """Unstable for |u| < 1, where a limit cycle surrounds it."""
    return np.array([u[0], 0.0])


def sinusoid(rng: np.random.Generator, steps: int) -> Array:
    """u_k = A sin(2 pi f t_k), ln A ~ N(1, 1), f ~ U(0, 1): unlike the training steps in shape and size."""
    amplitude, frequency = rng.lognormal(1, 1), rng.uniform(0, 1)
    return amplitude * np.sin(2 * np.pi * frequency * CONTROL_PERIOD * np.arange(steps))[:, None]


VAN_DER_POL = Plant(
    name="van-der-pol",
    inputs=("u",),
    states=("x1", "x2"),
    outputs=("x1", "x2"),
    sample_time=CONTROL_PERIOD,
    nominal_input=(0.0,),
    input_range={"u": (-3.0, 3.0)},
    derivative=derivative,
    equilibrium=equilibrium,
    excitation=RandomSteps(lambda rng, count: rng.standard_normal(count), hold=5),
    run_length=75,
    measurements_per_sample=200 / 75,
)
