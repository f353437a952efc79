"""The observer of a stack, which adds La (y - C h - by) to the argument of some gates of the top layer.

That layer is then a cell of the same kind, with the recurrent matrices Ua - La C and the further input y,
so its own checker certifies it. The layers below do not reach the outputs directly, and run open loop.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.engine import Tensor, Value, concatenate
from steadyplant.families.family import Ports, Scope, as_part, part_of
from steadyplant.families.gains import Gains, Innovation
from steadyplant.families.gated.bounds import Span
from steadyplant.families.gated.equations import Gated
from steadyplant.stability.composition import cascade, static
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof
from steadyplant.stability.rounding import Unproved

_SHARES = (1.0, 0.5)
"""Of La = Ua pinv(C), which cancels all of Ua that the outputs can see."""


def stack_gains(
    check_layer: Callable[[Any, Weights, Weights, Box], Proof],
    layer_witness: Callable[[Any, Weights, Span], tuple[Weights, Span]],
    corrected: str,
    stack: Gated,
    ports: Ports,
    weights: Weights,
    witness: Weights,
    inputs: Box,
) -> Iterator[Gains]:
    """`corrected` has a letter for each gate that takes a gain."""
    proofs: list[Proof] = []
    for index in range(len(stack.size("units"))):
        top, below = f"layers.{index}", proofs[-1].outputs if proofs else inputs
        proofs.append(check_layer(stack, part_of(weights, top), part_of(witness, top), below))
    outputs = weights["C"] @ proofs[-1].outputs + weights["by"]
    fed = Box.join([below, outputs])
    for share in _SHARES:
        w = _with_gains(stack, corrected, share, part_of(weights, top), weights)
        try:
            proof = check_layer(stack, w, layer_witness(stack, w, Span(fed.low, fed.high))[0], fed)
        except Unproved:
            continue
        if proofs[-1].states in proof.states:
            same_y = static(np.eye(len(fed), len(below)))
            step = partial(_step, stack, ports, len(proof.states), outputs)
            yield Gains(step, weights | as_part(w, top), cascade(*proofs[:-1], same_y, proof))


def _with_gains(stack: Gated, corrected: str, share: float, layer: Weights, head: Weights) -> Weights:
    w, C = dict(layer), head["C"]
    for gate in stack.gates:
        L = share * (gate in corrected) * layer[f"U{gate}"] @ np.linalg.pinv(C, rcond=1e-6)
        w[f"W{gate}"] = np.hstack([layer[f"W{gate}"], L])
        w[f"U{gate}"] = layer[f"U{gate}"] - L @ C
        w[f"b{gate}"] = layer[f"b{gate}"] - L @ head["by"]
    return w


@dataclass(frozen=True, kw_only=True)
class _Declared(Scope):
    """Hands a layer states that exist already, since its input depends on them."""

    states: Iterator[Value]

    def state(self, size: int) -> Value:
        return next(self.states)


def _step(
    stack: Gated, ports: Ports, top_states: int, outputs: Box, scope: Scope, u: Value, innovation: Innovation
) -> Value:
    *lower, units = stack.size("units")

    def readout(h: Value) -> Tensor:
        return scope.weight("C", ports.ny, units) @ h + scope.weight("by", ports.ny)

    for index, size in enumerate(lower):
        _, u = stack.layer(scope.part(f"layers.{index}"), u, size)
    states = [scope.state(units) for _ in range(top_states // units)]
    y = readout(states[-1])
    # With feedthrough, this y was reported and measured a row ago.
    error = scope.state(ports.ny) if ports.feedthrough else innovation(y)
    # The proof is for the outputs that the model can give, so a wild measurement is clipped to them.
    fed = np.minimum(np.maximum(y + error, outputs.low), outputs.high)
    top = _Declared(scope.graph, scope.part(f"layers.{len(lower)}").prefix, states=iter(states))
    _, following = stack.layer(top, concatenate([u, fed]), units)
    if ports.feedthrough:
        scope.update(error, innovation(y := readout(following)))
    return y
