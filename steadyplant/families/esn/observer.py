"""The observer of an echo state network, which adds L (y - yhat) to the reservoir's argument."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.engine import Value
from steadyplant.families.esn.check import check
from steadyplant.families.esn.equations import Esn
from steadyplant.families.family import Ports, Scope
from steadyplant.families.gains import Gains, Innovation
from steadyplant.stability.intervals import Box


def gains(esn: Esn, ports: Ports, w: Weights, witness: Weights, inputs: Box) -> Iterator[Gains]:
    """The error is that of a network whose feedback is Wy - L.

    L = Wy feeds back the measurement, as the readout was fitted. The other candidate makes the
    norm of D (Wx + (Wy - L) Wout1) D^-1 least, for the scaling D of the model's own witness.
    """
    d = witness.get("d", np.ones(len(w["Wx"])))
    least = w["Wy"] + (w["Wx"] / d) @ np.linalg.pinv(w["Wout1"] / d, rcond=1e-6)
    for L, scaling in ((w["Wy"], {}), (w["Wy"], witness), (least, witness)):
        proof = check(esn, ports, w | {"Wy": w["Wy"] - L}, scaling, inputs)
        yield Gains(partial(_step, esn, ports, w, L), {}, proof)


def _step(
    esn: Esn, ports: Ports, w: Weights, L: Array, scope: Scope, u: Value, innovation: Innovation
) -> Value:
    def readout(x: Value, u: Value) -> Value:
        return w["Wout1"] @ x + w["Wout2"] @ u + w["by"]

    x = scope.state(len(L))
    y = readout(x, scope.past(u, 1)[1])
    # With feedthrough, this y was reported and measured a row ago.
    error = scope.state(ports.ny) if ports.feedthrough else innovation(y)
    argument = w["Wx"] @ x + w["Wu"] @ u + w["Wy"] @ y + w["bx"] + L @ error
    following = x + esn.size("leak") * (np.tanh(argument) - x)
    scope.update(x, following)
    if ports.feedthrough:
        scope.update(error, innovation(y := readout(following, u)))
    return y
