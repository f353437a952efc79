"""Whether a model has seen a log. Its errors on what it was fitted to are too small to bound anything."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from steadyplant.analysis.split import Split, divide
from steadyplant.base.arrays import Indices
from steadyplant.base.record import Record, digest
from steadyplant.errors import InputError
from steadyplant.logs import Log, Selection, prepare
from steadyplant.models.core import ModelCore

Rows = tuple[Log, Selection]

MEND = "A mismatch needs other runs of the plant: upload a dataset that holds none of those rows."
_STRETCH = 32
_SHARED = 0.01
"""A few stretches may agree by chance where a coarse sensor flickers."""


def require_other_digest(model: ModelCore, records: list[Record]) -> None:
    """All that a model knows by itself is the hash of its data, less the rows kept for a test."""
    if model.report.data_sha256 in (digest(records), digest(divide(records, Split()).records or records)):
        raise InputError(f"The model was trained on this data. {MEND}")


def require_no_overlap(model: ModelCore, rows: Rows, seen: Iterable[Rows]) -> None:
    """Finds training rows that come back as part of another file, or with others around them."""
    new = _fingerprints(model, rows)
    for old in (_fingerprints(model, other) for other in seen):
        if len(np.intersect1d(new, old, assume_unique=True)) > _SHARED * min(len(new), len(old)):
            raise InputError(f"The dataset repeats rows that the model was trained or selected on. {MEND}")


def _fingerprints(model: ModelCore, rows: Rows) -> Indices:
    """A hash of each stretch of measured rows in which something moves, at the log's own sample time."""
    log, selection = rows
    as_logged = selection.model_copy(update={"sample_time": None})
    records = prepare(log, model.definition.inputs, model.definition.outputs, as_logged).records
    table = np.concatenate(
        [np.hstack([r.inputs, r.outputs])[np.isfinite(r.outputs).any(axis=1)] for r in records]
    )
    hashes = pl.DataFrame(table, orient="row").hash_rows().to_numpy()
    hashes = hashes[np.r_[True, hashes[1:] != hashes[:-1]]]
    if len(hashes) < _STRETCH:
        return hashes[:0]
    weights = np.cumprod(np.full(_STRETCH, 0x9E3779B97F4A7C15, np.uint64))
    return np.unique(sliding_window_view(hashes, _STRETCH) @ weights)
