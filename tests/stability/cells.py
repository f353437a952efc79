"""Models with one input and one output, from the few weights that are not zero."""

import numpy as np

from steadyplant.models.importing import WeightsSpec, from_weights


def imported(family, weights, reach=1.0, **fields):
    spec = {"inputs": ["u"], "outputs": ["y"], "input_range": {"u": (-reach, reach)}}
    return from_weights(WeightsSpec(family=family, weights=weights, **spec | fields))


def gated(family, gates, units, given, **fields):
    shapes = {"W": (units, 1), "U": (units, units), "b": (units,)}
    layer = {kind + gate: np.zeros(shape) for kind, shape in shapes.items() for gate in gates}
    layer |= {name: np.broadcast_to(value, shapes[name[0]]) for name, value in given.items()}
    return imported(family, {"layers": [layer], "C": np.ones((1, units))}, **fields)


def gru(units=1, reach=1.0, reset="before", **given):
    return gated("gru", "zfr", units, given, reach=reach, reset=reset)


def lstm(units=1, **given):
    return gated("lstm", "fioc", units, given)


def esn(Wx, Wy=0.0, Wout1=1.0, **fields):
    n = len(Wx)
    weights = {"Wx": Wx, "Wu": np.eye(n, 1), "Wy": np.full((n, 1), Wy), "Wout1": Wout1 * np.eye(1, n)}
    return imported("esn", weights | {"Wout2": [[0.0]]}, **fields)


def nnarx(Uy, U0=1.0, **more):
    weights = {"Uy": [Uy], "Uu": np.ones((1, len(Uy) + 1)), "b1": [0.0], "U0": [[U0]]}
    return imported("nnarx", weights | more)


def linear(A, **fields):
    return imported("linear", {"A": A, "B": np.eye(len(A), 1), "C": np.eye(1, len(A))}, **fields)


def condition(model, name):
    [found] = (each for each in model.certificate.conditions if each.name == name)
    return found
