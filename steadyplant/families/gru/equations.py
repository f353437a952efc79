"""The GRU's step."""

from typing import Any, Literal

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.engine import Value, concatenate, sigmoid
from steadyplant.families.family import Scope, as_part
from steadyplant.families.gated.equations import Gated, argument
from steadyplant.families.gated.torch_weights import read_state_dict


class Gru(Gated):
    """z, f = sigmoid(W u + U x + b),   x+ = z x + (1 - z) r

    reset before (Bonassi et al., eq. 11):  r = tanh(Wr u + Ur (f x) + br)
    reset after (PyTorch):                  r = tanh(Wr u + f (Ur x + bh) + br)
    """

    family: Literal["gru"] = "gru"
    reset: Literal["before", "after"] = "before"

    gates = "zfr"
    optional_weights = frozenset({"by", "bh"})

    def layer(self, scope: Scope, u: Value, units: int) -> tuple[Value, Value]:
        x = scope.state(units)
        scope.update(x, following := self.cell(scope, u, x))
        return x, following

    def cell(self, scope: Scope, u: Value, x: Value) -> Value:
        units = len(x)
        z, f = sigmoid(concatenate(argument(scope, gate, u, x) for gate in "zf")).reshape(2, units)
        if self.reset == "before":
            r = np.tanh(argument(scope, "r", u, f * x))
        else:
            recalled = scope.weight("Ur", units, units) @ x + scope.weight("bh", units)
            r = np.tanh(scope.weight("Wr", units, len(u)) @ u + scope.weight("br", units) + f * recalled)
        return r + z * (x - r)


def from_torch(tensors: Weights) -> tuple[dict[str, Any], Weights] | None:
    if (found := read_state_dict(tensors, gates="fzr")) is None:
        return None
    layers, weights = found
    for index, w in enumerate(layers):
        w |= {"bf": w["bf"] + w.pop("hf"), "bz": w["bz"] + w.pop("hz"), "bh": w.pop("hr")}
        weights |= as_part(w, f"layers.{index}")
    return {"reset": "after"}, weights
