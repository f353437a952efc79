"""Proofs for blocks that read each other's outputs, and the small-gain test for the loops among them."""

from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.stability.intervals import Box
from steadyplant.stability.proof import Condition, Proof, Response, witnessed
from steadyplant.stability.rounding import TINY, Unproved, resolvent, up

SMALL_GAIN = "small gain"


def appending(block: Proof, reads: Indices, signals: Box) -> Proof:
    """From the signals to the signals and then the outputs of a block, which reads signals[reads]."""
    passed = np.eye(len(signals))

    def response(rate: float) -> Response:
        assert block.response is not None
        own = block.response(rate)
        return Response(
            start=np.r_[np.zeros(len(signals)), own.start],
            gain=np.vstack([passed, up(own.gain @ passed[reads])]),
            state_start=own.state_start,
            state_gain=own.state_gain @ passed[reads],
        )

    return replace(block, outputs=Box.join([signals, block.outputs]), response=block.response and response)


def loop_gain(opened: Proof, back: Indices) -> Array:
    """Peak to peak, from the last len(back) inputs to the outputs `back`."""
    if opened.response is None:
        raise Unproved
    return opened.response(1.0).gain[back, -len(back) :]


def feedback(opened: Proof, back: Indices, stored: Box, witness: Weights) -> Proof:
    """Closes the loops: the last len(back) inputs become states z, with z+ = y[back], ahead of the others.

    `opened` must have been checked for z in `stored`. The witness is v > 0 with L v < v, where L is the
    loop gain. That weights each link as well as it can be, since such a v exists exactly if rho(L) < 1.
    """
    try:
        v = witnessed(witness, "v", len(back))
        if not ((v > 0).all() and opened.outputs[back] in stored):
            raise Unproved
        quantity = np.max((up(loop_gain(opened, back) @ v) + TINY) / v)
    except Unproved:
        quantity = np.inf
    condition = Condition.below_one(SMALL_GAIN, "delta_iss", quantity)

    def response(rate: float) -> Response:
        """With Z = max over t <= k of r^-t |dz[t]|, which is finite: Z <= X + (start X + gain (U, Z)) / r."""
        assert opened.response is not None
        inner = opened.response(rate)
        by_input, by_link = np.hsplit(inner.gain, [-len(back)])
        drive = np.column_stack([1 + inner.start[back] / rate, by_input[back] / rate])
        Z = resolvent(by_link[back] / rate, drive)
        outputs = np.column_stack([inner.start, by_input]) + by_link @ Z
        own, through_links = np.split(inner.state_gain, [-len(back)])
        states = np.maximum(np.r_[inner.state_start, own] + through_links @ Z, Z.max(axis=0))
        return Response(outputs[:, 0], outputs[:, 1:], float(states[0]), states[1:])

    if opened.outputs[back] not in stored:
        # The blocks were checked for links that the loop may leave, so not even their ranges stand.
        everywhere = Box.around_zero(len(back) + len(opened.states)), Box.around_zero(len(opened.outputs))
        return Proof(*everywhere, None, (*opened.conditions, condition))
    return Proof(
        states=Box.join([stored, opened.states]),
        outputs=opened.outputs,
        response=response if condition.holds else None,
        conditions=(*opened.conditions, condition),
        basis=(*opened.basis, SMALL_GAIN),
        any_input=opened.any_input and bool(np.isinf([stored.low, stored.high]).all()),
    )
