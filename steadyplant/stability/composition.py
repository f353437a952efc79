"""Proofs for blocks with no dynamics of their own, and for blocks in series."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Proof, Response


def static(gain: Array, outputs: Box | None = None) -> Proof:
    """A map with no state and |dy| <= gain @ |du|."""
    rows, columns = gain.shape
    response = Response(np.zeros(rows), gain, 0.0, np.zeros(columns))
    outputs = Box.around_zero(rows) if outputs is None else outputs
    return Proof(Box.around_zero(0), outputs, lambda _: response, any_input=True)


def readout(C: Array, bias: Array, inputs: Box) -> Proof:
    """y = C u + bias."""
    return static(np.abs(C), C @ inputs + bias)


def delays(sources: Indices, lags: Indices, inputs: Box) -> Proof:
    """Output i is input sources[i] of lags[i] steps ago. The state is each input's past, input by input."""
    depth = np.zeros(len(inputs), int)
    np.maximum.at(depth, sources, lags)

    def response(rate: float) -> Response:
        late, oldest = rate ** -lags.astype(float), np.where(depth > 0, rate ** -depth.astype(float), 0.0)
        gain = late[:, None] * np.eye(len(inputs))[sources]
        return Response(np.where(lags > 0, late, 0.0), gain, float(oldest.max(initial=0.0)), oldest)

    return Proof(inputs[np.repeat(np.arange(len(inputs)), depth)], inputs[sources], response, any_input=True)


def cascade(*proofs: Proof) -> Proof:
    """Blocks in series. Each must have been checked for the outputs of the one before it."""
    return reduce(_then, proofs)


def _then(first: Proof, second: Proof) -> Proof:
    return Proof(
        states=Box.join([first.states, second.states]),
        outputs=second.outputs,
        response=_in_series(first.response, second.response) if first.response and second.response else None,
        conditions=first.conditions + second.conditions,
        basis=tuple(dict.fromkeys(first.basis + second.basis)),
        any_input=first.any_input and second.any_input,
        iss=all(proof.iss or proof.response for proof in (first, second)),
    )


def _in_series(
    first: Callable[[float], Response], second: Callable[[float], Response]
) -> Callable[[float], Response]:
    def response(rate: float) -> Response:
        a, b = first(rate), second(rate)
        return Response(
            start=b.start + b.gain @ a.start,
            gain=b.gain @ a.gain,
            state_start=float(np.maximum(a.state_start, b.state_start + b.state_gain @ a.start)),
            state_gain=np.maximum(a.state_gain, b.state_gain @ a.gain),
        )

    return response
