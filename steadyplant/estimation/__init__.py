"""Prediction from live measurements: a model's free run, corrected by a filter of its residual."""

import numpy as np

from steadyplant.estimation.disturbance import Disturbance


def warm_up() -> None:
    """Compiles the filter's kernel, or loads it from numba's cache."""
    Disturbance.unknown().follow(np.zeros(1))
