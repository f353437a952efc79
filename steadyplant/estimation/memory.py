"""What a predictor carries from one call to the next, and the text that the caller keeps it as."""

import base64
import math
import zlib
from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.errors import InputError
from steadyplant.estimation.disturbance import Belief


@dataclass(frozen=True)
class Memory:
    """The latest rows stay open to results that come late, so the filters stand just before them."""

    observer: Array
    """After the last row."""
    inputs: Array
    """(rows, nu) the last few, normalised."""
    open_rows: Array
    """(rows, 3, ny) each output's free run, drive and residual, normalised. NaN where not measured."""
    beliefs: list[Belief]
    """Before the first open row."""
    ages: Array
    """(ny,) rows from each output's last measurement to the first open row."""

    def dumps(self, owner: bytes) -> str:
        sizes = np.array([len(self.inputs), len(self.open_rows)])
        parts = [sizes, self.observer, self.inputs, self.open_rows, self.ages]
        numbers = np.concatenate([*parts, *(part for belief in self.beliefs for part in belief)], axis=None)
        data = numbers.astype("<f8").tobytes()
        return base64.urlsafe_b64encode(_seal(owner, data) + data).decode()

    def loads(self, text: str, owner: bytes) -> "Memory":
        """A memory with the same widths as this one."""
        try:
            raw = base64.urlsafe_b64decode(text)
            if raw[:4] != _seal(owner, raw[4:]):
                raise ValueError("the checksum differs")
            numbers = np.frombuffer(raw[4:], "<f8")
            inputs, rows = map(int, numbers[:2])
            shapes = [
                self.observer.shape,
                (inputs, *self.inputs.shape[1:]),
                (rows, *self.open_rows.shape[1:]),
                self.ages.shape,
                *(part.shape for belief in self.beliefs for part in belief),
            ]
            if not 0 <= inputs <= rows:
                raise ValueError("the sizes do not agree")
            parts, start = [], 2
            for shape in shapes:
                parts.append(numbers[start : start + math.prod(shape)].reshape(shape))
                start += parts[-1].size
        except (ValueError, OverflowError):
            raise InputError(
                "This state is damaged, or is not of this model's predictions. Pass back the `state` of "
                "the last reply unchanged, or leave it out and send a longer history."
            ) from None
        observer, recent, open_rows, ages, *beliefs = parts
        return Memory(observer, recent, open_rows, list(map(Belief, beliefs[::2], beliefs[1::2])), ages)


def _seal(owner: bytes, data: bytes) -> bytes:
    """It catches accidents. The state is the caller's own, so there is nothing to keep from them."""
    return zlib.crc32(data, zlib.crc32(owner)).to_bytes(4)
