"""Whether anything but the plant's own outputs moved its inputs."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from steadyplant.base.arrays import Array
from steadyplant.base.record import Record

_LAGS = 12
_MOST_COLUMNS = 200


def excitation(records: Sequence[Record]) -> float:
    """The largest share of an input's moves, by variance, that no linear control law explains.

    Only what the earlier inputs leave unexplained counts, so a ramp or a sine is excitation, as is the step
    of a set point. The law may use the outputs up to the same row.
    """
    nu, ny = records[0].inputs.shape[1], records[0].outputs.shape[1]
    lags, windows = int(np.clip(_MOST_COLUMNS // (nu + ny), 2, _LAGS)), []
    for record in (record for record in records if len(record) > lags):
        held = pl.DataFrame(record.outputs, nan_to_null=True, orient="row").fill_null(strategy="forward")
        signals = np.hstack([record.inputs, held.fill_null(0.0).to_numpy()])
        windows.append(sliding_window_view(signals, lags + 1, axis=0))
    if sum(map(len, windows)) < 2 * (lags + 1) * (nu + ny):
        return 1.0
    table = np.concatenate(windows)
    moves = table[:, :nu, -1] - table[:, :nu, -2]
    own = table[:, :nu, :-1].reshape(len(table), -1)
    both = np.hstack([own, table[:, nu:].reshape(len(table), -1)])
    floor = 1e-12 * moves.var(axis=0)
    return float(((_left(moves, both) + floor) / (_left(moves, own) + floor + 1e-300)).max())


def _left(targets: Array, known: Array) -> Array:
    """The variance of each target's residual."""
    known = (known - known.mean(axis=0)) / np.where(np.ptp(known, axis=0) > 0, known.std(axis=0), np.inf)
    return (targets - known @ np.linalg.lstsq(known, targets)[0]).var(axis=0)
