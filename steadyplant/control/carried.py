"""What one step hands to the next, through the caller, so that the controller itself keeps nothing."""

import base64
import hashlib
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.errors import InputError

_CHECK_BYTES = 8


class Carried(NamedTuple):
    """Flat arrays, whose sizes are fixed for a controller."""

    memory: Array
    """The observer's."""
    measurement: Array
    missed: Array
    """For each output, the steps since it was last measured."""
    plan: Array
    """All inputs over the planned samples and one more, from the sample that was then applied."""
    target_u: Array
    target_x: Array
    target_y: Array
    time: Array
    """One number: that of the step, or NaN if none is known."""


class Codec:
    """Text with a checksum, which tells a damaged state or another controller's from this one's."""

    def __init__(self, identity: str, example: Carried) -> None:
        self._identity = hashlib.blake2b(identity.encode(), digest_size=_CHECK_BYTES)
        ends = [0, *accumulate(map(len, example))]
        self._parts, self._bytes = [slice(*part) for part in pairwise(ends)], 8 * ends[-1]

    def encode(self, carried: Carried) -> str:
        data = np.concatenate(carried, dtype="<f8").tobytes()
        return base64.b64encode(self._checksum(data) + data).decode()

    def decode(self, text: str) -> Carried:
        try:
            raw = base64.b64decode(text)
        except ValueError:
            raw = b""
        checksum, data = raw[:_CHECK_BYTES], raw[_CHECK_BYTES:]
        if len(data) != self._bytes or checksum != self._checksum(data):
            raise InputError(
                "The state is not one of this controller's. Pass back the state of its last reply "
                "unchanged, or null to start afresh."
            )
        numbers = np.frombuffer(data, "<f8").copy()
        return Carried(*(numbers[part] for part in self._parts))

    def _checksum(self, data: bytes) -> bytes:
        digest = self._identity.copy()
        digest.update(data)
        return digest.digest()
