"""The FitzHugh-Nagumo neuron, with the experiments of Aguiar, Das and Johansson (2023).

It is excitable: it spikes under a constant input between 0.194 and 0.235, and rests under most others.
"""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.plants.excitation import RandomSteps
from steadyplant.plants.plant import Plant

GAIN, TAU, A, B = 50.0, 0.8, 0.3, 1.4
HOLD = 40  # samples


def derivative(x: Array, u: Array, dx: Array) -> None:
    v, w = x[0], x[1]
    dx[0] = GAIN * (v - v**3 - w + u[0])
    dx[1] = (v + A - B * w) / TAU


def equilibrium(u: Array) -> Array:
    """Where there are three, the one with the lowest v."""
    roots = np.roots([-1, 0, 1 - 1 / B, u[0] - A / B])
    v = roots[np.isreal(roots)].real.min()
    return np.array([v, (v + A) / B])


def excitability_inputs() -> Array:
    """The inputs (240, 1) of the excitability test. The neuron spikes from 4 to 12 s and from 16 to 20 s."""
    return np.repeat([0, 0.23, 0.23, 0, 0.23, 0], HOLD)[:, None]


FITZHUGH_NAGUMO = Plant(
    name="fitzhugh-nagumo",
    inputs=("u",),
    states=("v", "w"),
    outputs=("v", "w"),
    sample_time=0.1,
    nominal_input=(0.0,),
    input_range={"u": (0.0, 1.0)},
    derivative=derivative,
    equilibrium=equilibrium,
    excitation=RandomSteps(lambda rng, count: rng.lognormal(np.log(0.2), 0.5, count), hold=HOLD),
    run_length=200,
    measurements_per_sample=300 / 200,
)
