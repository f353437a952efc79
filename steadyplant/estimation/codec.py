"""Arrays as one line of text, for a state that the caller keeps between calls."""

import base64
import math
import zlib
from collections.abc import Sequence

import numpy as np

from steadyplant.base.arrays import Array


def dumps(arrays: Sequence[Array], owner: bytes) -> str:
    """A checksum, then for each array its number of axes, its shape and its entries, all as float64."""
    parts = [part for array in arrays for part in ([np.ndim(array), *np.shape(array)], array)]
    data = np.concatenate([[], *parts], axis=None).astype("<f8").tobytes()
    return base64.urlsafe_b64encode(_checksum(owner, data) + data).decode()


def loads(text: str, owner: bytes) -> list[Array] | None:
    """None if the text is damaged or was made for another owner. The caller checks the shapes."""
    try:
        raw = base64.urlsafe_b64decode(text)
        if raw[:4] != _checksum(owner, raw[4:]):
            return None
        numbers, arrays = np.frombuffer(raw[4:], "<f8").copy(), []
        while len(numbers):
            first = 1 + abs(int(numbers[0]))
            shape = [abs(int(length)) for length in numbers[1:first]]
            end = first + math.prod(shape)
            arrays.append(numbers[first:end].reshape(shape))
            numbers = numbers[end:]
    except (ValueError, OverflowError):
        return None
    return arrays


def _checksum(owner: bytes, data: bytes) -> bytes:
    """It catches accidents. The state is the caller's own, so there is nothing to keep from them."""
    return zlib.crc32(data, zlib.crc32(owner)).to_bytes(4)
