"""The LSTM's step."""

from typing import Any, Literal

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.engine import Value, concatenate, sigmoid
from steadyplant.families.family import Scope, as_part
from steadyplant.families.gated.equations import Gated, argument
from steadyplant.families.gated.torch_weights import read_state_dict


class Lstm(Gated):
    """f, i, o = sigmoid(W u + U h + b),   g = tanh(Wc u + Uc h + bc)

    c+ = f c + i g,   h+ = o tanh(c+)      (Bonassi et al., eq. 10). A layer's state is c, then h.
    """

    family: Literal["lstm"] = "lstm"

    gates = "fioc"
    optional_weights = frozenset({"by"})

    def layer(self, scope: Scope, u: Value, units: int) -> tuple[Value, Value]:
        c, h = scope.state(units), scope.state(units)
        a = concatenate(argument(scope, gate, u, h) for gate in "fioc").reshape(4, units)
        f, i, o = sigmoid(a[:3])
        next_c = f * c + i * np.tanh(a[3])
        next_h = o * np.tanh(next_c)
        scope.update(c, next_c)
        scope.update(h, next_h)
        return h, next_h


def from_torch(tensors: Weights) -> tuple[dict[str, Any], Weights] | None:
    if (found := read_state_dict(tensors, gates="ifco")) is None:
        return None
    layers, weights = found
    for index, w in enumerate(layers):
        w |= {f"b{gate}": w[f"b{gate}"] + w.pop(f"h{gate}") for gate in Lstm.gates}
        weights |= as_part(w, f"layers.{index}")
    return {}, weights
