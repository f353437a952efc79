"""A Wood-Berry column with a wandering feed, its rough model, and PI loops around it."""

from functools import cache

import numpy as np
from scipy.signal import lfilter

from steadyplant.base.record import Record
from steadyplant.planning import PlantTestSpec, RoughPlant

GAINS = np.array([[12.8, -18.9], [6.6, -19.4]])
LIMITS = {"R": (-0.2, 0.2), "S": (-0.1, 0.1)}
ROUGH = RoughPlant(
    sample_time=1,
    gains={"top": {"R": 12.8, "S": -18.9}, "bottom": {"R": 6.6, "S": -19.4}},
    settling_time={"top": 74, "bottom": 55},
    dead_time={"top": 2, "bottom": 3},
)


@cache
def model():
    return ROUGH.model(PlantTestSpec(input_limits=LIMITS))


def closed_loop(seed, gains=1.0, moves=1.0, wander=0.3, rows=1000, delay=0, offset=0.0):
    """`gains` scales the plant's, and `moves` the steps of the set points."""
    rng, poles = np.random.default_rng(seed), np.exp(-1 / np.array([18, 13]))
    references = moves * rng.uniform(-1, 1, (rows // 100, 2)).repeat(100, axis=0)
    feed = lfilter([0.07], [1, -0.93], lfilter([0.128], [1, -0.992], rng.normal(size=rows)))
    loads = wander * np.outer(feed, [1.0, 1.3]) + 0.03 * rng.normal(size=(rows, 2))
    u, y, x, total = np.zeros((rows, 2)), np.empty((rows, 2)), np.zeros(2), np.zeros(2)
    for k in range(rows):
        y[k] = x + loads[k]
        error = references[k] - y[k]
        total += error / [12, 20]
        u[k] = [0.15, -0.05] * (error + total)
        x = poles * x + (1 - poles) * (gains * GAINS * u[k - delay - np.array([2, 3])]).sum(axis=1)
    return Record(np.arange(rows, dtype=float), u, y + offset)
