"""The rows of a table or a file, as a model is to run on them."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import polars as pl

from steadyplant.base.frames import Table, to_frame
from steadyplant.base.keywords import spec_of
from steadyplant.base.record import Record
from steadyplant.base.signals import to_table
from steadyplant.logs import Data, ReadOptions, read_signals
from steadyplant.models.core import History
from steadyplant.models.definition import Definition


def rows_of(definition: Definition, data: Data, read: Mapping[str, Any] | None = None) -> Record:
    """Outputs that are not given are NaN.

    A table of the model's signals alone has a row a sample. Any other is read as a log, whose time and units
    must be the model's.
    """
    inputs, outputs = definition.inputs, definition.outputs
    if not read and (isinstance(data, Mapping) or hasattr(data, "columns")):
        frame = to_frame(cast(Table, data)).cast({pl.Null: pl.Float64, pl.Boolean: pl.Float64})
        if all(column.name in inputs + outputs and column.dtype.is_numeric() for column in frame):
            u = to_table(
                {column.name: column.to_numpy() for column in frame if column.name in inputs}, inputs, "input"
            )
            y = {
                name: frame[name].to_numpy() if name in frame else np.full(len(u), np.nan) for name in outputs
            }
            time = np.round(np.arange(len(u)) * definition.sample_time, 12)
            return Record(time, u, to_table(y, outputs, "output", sparse=True))
    options = spec_of(ReadOptions, read or {})
    return read_signals(data, inputs, outputs, definition.sample_time, options, definition.units)


def history_of(
    definition: Definition, past: Data | History, read: Mapping[str, Any] | None = None
) -> History:
    """From one table of inputs and measured outputs, or from the two as the HTTP API takes them."""
    if isinstance(past, History):
        return past
    if isinstance(past, Mapping) and isinstance(past.get("inputs"), Mapping):
        return spec_of(History, past)
    rows = rows_of(definition, past, read)
    measured = np.where(np.isnan(rows.outputs), None, rows.outputs)  # type: ignore[call-overload]
    return History.model_construct(
        inputs=dict(zip(definition.inputs, rows.inputs.T.tolist(), strict=True)),
        outputs=dict(zip(definition.outputs, measured.T.tolist(), strict=True)),
    )
