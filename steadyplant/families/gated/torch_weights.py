"""The state dict of a `torch.nn.GRU` or `torch.nn.LSTM` under a `torch.nn.Linear`, whatever their names."""

import re

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.names import listing
from steadyplant.errors import InputError

_RECURRENT = re.compile(r"(?:.*\.)?(weight|bias)_(ih|hh)_l(\d+)")


def read_state_dict(tensors: Weights, gates: str) -> tuple[list[dict[str, Array]], Weights] | None:
    """Per layer Wa, Ua, and the two biases ba and ha, for each gate `a` in PyTorch's order; then the head.

    None if the layers do not have this many gates.
    """
    found = {name: match for name in tensors if (match := _RECURRENT.fullmatch(name))}
    recurrent = {(int(match[3]), match[1], match[2]): tensors[name] for name, match in found.items()}
    first = recurrent.get((0, "weight", "hh"))
    if first is None or first.ndim != 2 or len(first) != len(gates) * first.shape[1]:
        return None
    others = sorted((name for name in tensors if name not in found), key=lambda name: -tensors[name].ndim)
    if len(recurrent) < len(found) or [name.rpartition(".")[2] for name in others] not in (
        ["weight"],
        ["weight", "bias"],
    ):
        raise InputError(
            "The state dict must hold one unidirectional GRU or LSTM, with no projection, and one "
            f"linear head. Besides recurrent layers it has: {listing(others) or 'nothing'}."
        )
    layers = []
    for index in range(1 + max(layer for layer, _, _ in recurrent)):
        layer: Weights = {}
        for letter, key in {
            "W": ("weight", "ih"),
            "U": ("weight", "hh"),
            "b": ("bias", "ih"),
            "h": ("bias", "hh"),
        }.items():
            stacked = recurrent.get((index, *key), np.zeros(len(first)))
            if stacked.shape[:1] != first.shape[:1] or stacked.ndim != (2 if key[0] == "weight" else 1):
                raise InputError(
                    f"The state dict's {key[0]}_{key[1]}_l{index} is missing or has the wrong shape."
                )
            layer |= {
                letter + gate: rows for gate, rows in zip(gates, np.split(stacked, len(gates)), strict=True)
            }
        layers.append(layer)
    return layers, dict(zip(("C", "by"), (tensors[name] for name in others), strict=False))
