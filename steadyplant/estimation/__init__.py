"""Noise models, observers, and prediction from live measurements."""

import numpy as np

from steadyplant.estimation.disturbance import Disturbance
from steadyplant.estimation.noise import NoiseModel


def warm_up() -> None:
    """Compiles the filters' kernels, or loads them from numba's cache."""
    Disturbance.unknown().follow(np.zeros(1))
    whitening = NoiseModel(np.zeros(6), False, 1.0).whitening(np.ones(1, bool), np.ones(1, bool))
    whitening.transposed(whitening(np.zeros(1)))
