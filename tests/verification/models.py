"""Small models whose behaviour is known, made from weights so that nothing has to be trained."""

from functools import cache

import numpy as np

from steadyplant.models.importing import WeightsSpec, from_weights


def linear(A, B, C, **more):
    inputs, outputs = ["u", "v"][: len(B[0])], ["y", "z"][: len(C)]
    weights = {"A": A, "B": B, "C": C}
    return from_weights(WeightsSpec(family="linear", inputs=inputs, outputs=outputs, weights=weights, **more))


@cache
def echo():
    """y and z are u and v of one sample ago."""
    return linear([[0, 0], [0, 0]], [[1, 0], [0, 1]], [[1, 0], [0, 1]])


@cache
def resonator():
    """It rings with a period of 31 samples, so random inputs fall well short of the worst one."""
    c, s = 0.95 * np.cos(0.2), 0.95 * np.sin(0.2)
    return linear([[c, -s], [s, c]], [[1], [0]], [[0, 1]])


def impulse_response(model, steps):
    return model.simulator.run(np.eye(steps)[:, :1], np.zeros(model.simulator.nx)).outputs[:, 0]


def gru_spec(recurrence=0.15, units=4):
    rng = np.random.default_rng(1)
    layer = {}
    for gate in "zfr":
        layer[f"W{gate}"] = rng.normal(size=(units, 2)).tolist()
        layer[f"U{gate}"] = (recurrence * rng.normal(size=(units, units))).tolist()
        layer[f"b{gate}"] = rng.normal(size=units).tolist()
    return {
        "family": "gru",
        "reset": "before",
        "inputs": ["u", "v"],
        "outputs": ["y", "z"],
        "scalers": {"u": {"offset": 50, "scale": 50}, "y": {"offset": 300, "scale": 20}},
        "weights": {"layers": [layer], "C": rng.normal(size=(2, units)).tolist(), "by": [0, 0]},
    }


@cache
def gru(recurrence=0.15):
    """u from 0 to 100 and v from -1 to 1. Certified at the default recurrence."""
    return from_weights(WeightsSpec(**gru_spec(recurrence)))


def replayed(model, case):
    """The value that `simulate` gives for a case."""
    nominal = model.simulate(**dict(case.simulate)).outputs[case.output][case.step]
    if case.perturbed is None:
        return nominal
    return model.simulate(**dict(case.perturbed)).outputs[case.output][case.step] - nominal


def inside(inner, outer, slack=0.0):
    return all(
        outer[name][0] - slack <= low and high <= outer[name][1] + slack
        for name, (low, high) in inner.items()
    )
