"""Small logs of known plants, and quick ways to train on them."""

from functools import cache

import numpy as np
import polars as pl
from scipy.signal import lfilter

from steadyplant.identification import ModelSpec, Monitor, pose, train
from steadyplant.logs import ReadOptions, read_log
from steadyplant.plants import PH, make_log


def log_of(frame, **options):
    return read_log([("log.csv", frame.write_csv().encode())], ReadOptions(**options))


@cache
def ph_frame(steps=1200, seed=0):
    return make_log(PH, steps=steps, noise=0.01, seed=seed).rename({"q3": "u", "pH": "y"}).drop("run")


def linear_frame(numerator, denominator, rows=600, noise=0.02, hold=1, seed=0):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.normal(size=rows), hold)[:rows]
    y = lfilter(numerator, denominator, u) + rng.normal(0, noise, rows)
    return pl.DataFrame({"time": np.arange(rows), "u": u, "y": y})


def problem_of(frame, parent=None, **spec):
    return pose(ModelSpec(**{"inputs": ["u"], "outputs": ["y"]} | spec), log_of(frame), parent=parent)


def trained(frame, architecture, steps=150, monitor=None, training=None, **spec):
    spec = {"split": {"validation": 0.2}, "training": {"steps": steps} | (training or {})} | spec
    return train(problem_of(frame, architecture=architecture, **spec), monitor or Monitor(threads=1))


def same_weights(a, b):
    return all(np.array_equal(w, b.weights[name]) for name, w in a.weights.items())
