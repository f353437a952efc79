"""An unbroken stretch of evenly sampled signals: what models are trained and scored on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadyplant.base.arrays import Array

REHEARSED = "\0"
"""The run of a record that an earlier model simulated, and no plant logged."""


@dataclass(frozen=True)
class Record:
    """Signals in the log's own units. No training window crosses the end of a record."""

    time: Array
    """(rows,) seconds from the first row of the run."""
    inputs: Array
    """(rows, inputs), all finite."""
    outputs: Array
    """(rows, outputs), NaN where there is no measurement to learn from or to score."""
    run: str = "1"
    """The experiment that it comes from. Gaps cut a run into several records."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice) -> "Record":
        return replace(self, time=self.time[rows], inputs=self.inputs[rows], outputs=self.outputs[rows])


def digest(records: Sequence[Record]) -> str:
    """SHA-256 of the signals, row by row."""
    signals = np.concatenate([np.hstack([record.inputs, record.outputs]) for record in records])
    return hashlib.sha256(signals.astype("<f8").tobytes()).hexdigest()
