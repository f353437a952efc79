"""Files and frames -> one log: a table and then a sheet for each, then all their runs together."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from steadyplant.base.arrays import Array
from steadyplant.base.files import File, read
from steadyplant.base.frames import Table, to_frame
from steadyplant.base.names import find_name, listing, match_names, same_unit
from steadyplant.errors import InputError
from steadyplant.logs import limits
from steadyplant.logs.advice import Remedy, UnsettledError, advise
from steadyplant.logs.describe import describe_column, describe_sampling
from steadyplant.logs.dialect import SEPARATOR_REMEDIES
from steadyplant.logs.files import Content, to_table, unpacked
from steadyplant.logs.log import Log, LogSummary, Run
from steadyplant.logs.options import NONE, ReadOptions
from steadyplant.logs.sheet import Sheet, read_sheet
from steadyplant.logs.table import as_text
from steadyplant.logs.values import Signal

Data = Log | File | Table | Sequence[File | Table]


def as_log(data: Data, options: ReadOptions | None = None) -> Log:
    """The log in a file, a file's content, a data frame or a mapping of columns, or in a list of them."""
    if isinstance(data, Log):
        return data
    sources = data if isinstance(data, list | tuple) else [data]
    names = [f"log {i + 1}" for i in range(len(sources))] if len(sources) > 1 else [""] * len(sources)
    return read_log(
        [_named(source, name) for source, name in zip(sources, names, strict=True)], options or ReadOptions()
    )


def _named(source: Any, name: str) -> tuple[str, Content]:
    if isinstance(source, str | PathLike):
        return Path(source).name, read(source)
    return name, source if isinstance(source, bytes) else to_frame(source)


def read_log(files: Sequence[tuple[str, Content]], options: ReadOptions) -> Log:
    """Read (name, content) pairs, each holding one or more runs."""
    try:
        return _read(files, options)
    except UnsettledError as error:
        refusal = error.with_traceback(None)  # Its frames hold all that was read.
    raise InputError(advise(refusal, options, partial(_read, files)))


def _read(files: Sequence[tuple[str, Content]], options: ReadOptions) -> Log:
    if not files:
        raise InputError("There is no log. Give at least one file or table.")
    limits.check_limit(len(files), limits.MAX_FILES, "files")
    notes: list[str] = []
    names, sheets = _read_sheets([(name[:200], content) for name, content in files], options, notes)
    signals = _joined(names, sheets, notes)
    match_names([*options.text_columns, *options.number_columns], list(signals), "column")
    match_names(
        [entry.rpartition("=")[0] for entry in options.missing_values if "=" in entry],
        list(signals),
        "column",
    )

    runs, times = _runs(names, sheets)
    columns = [describe_column(name, signal, options, notes) for name, signal in signals.items()]
    if all(column.min is None for column in columns):
        raise UnsettledError(
            f"{listing(names)}: no column besides the time holds numbers.",
            "Export the log with its values.",
            [*SEPARATOR_REMEDIES, Remedy({"time_column": NONE}, "if that column is a signal")],
        )
    if texts := [column.name for column in columns if column.kind == "text"]:
        notes.append(f"{listing(texts)}: text, which can select rows but not be modelled (`number_columns`).")
    if len(columns) > max(100, 2 * sum(run.rows for run in runs)):
        notes.append("There are far more columns than rows. If each row is a signal, transpose the file.")
    step, regular = describe_sampling(times, notes)
    summary = LogSummary(
        rows=sum(run.rows for run in runs),
        sample_time=None if sheets[0].counted else sheets[0].step or step,
        regular=regular,
        layout="long" if sheets[0].long else "wide",
        timezone=options.timezone,
        columns=columns,
        runs=runs,
        notes=notes,
    )
    frame = pl.DataFrame([signal.values.alias(name) for name, signal in signals.items()])
    return Log(frame, np.concatenate(times), summary)


def _read_sheets(
    files: list[tuple[str, Content]], options: ReadOptions, notes: list[str]
) -> tuple[list[str], list[Sheet]]:
    limits.check_limit(
        sum(len(data) for _, data in files if isinstance(data, bytes)), limits.MAX_BYTES, "bytes"
    )
    names, sheets, rows, cells = [], [], 0, 0
    noted: dict[str, list[str]] = {}
    for name, content in unpacked(files, notes):
        own: list[str] = []
        try:
            sheet = read_sheet(to_table(name, content, options, own), options, own)
            rows += len(sheet.clock.seconds)
            cells += len(sheet.clock.seconds) * len(sheet.signals)
            limits.check_shape(rows, len(sheet.signals))
            limits.check_limit(cells, limits.MAX_CELLS, "cells (rows times columns)")
        except InputError as error:
            error.args = (f"{name}: {error}" if name else str(error),)
            raise
        names.append(name)
        sheets.append(sheet)
        for note in own:
            noted.setdefault(note, []).append(name)
    notes += [
        note if len(found) == len(names) else f"{listing(found)}: {note}" for note, found in noted.items()
    ]
    counted = [name for name, sheet in zip(names, sheets, strict=True) if sheet.counted]
    if 0 < len(counted) < len(sheets):
        step = describe_sampling(
            [np.unique(sheet.clock.seconds) for sheet in sheets if not sheet.counted], []
        )[0]
        raise UnsettledError(
            f"{listing(counted)} has no time column, but other files do.",
            "Give each file one.",
            [Remedy({"sample_time": step}, "if its rows are as far apart as theirs")],
        )
    return names, sheets


def _joined(names: list[str], sheets: list[Sheet], notes: list[str]) -> dict[str, Signal]:
    """The signals of all files, end to end. Columns go by name, not by place."""
    if len(sheets) == 1:
        return sheets[0].signals
    found: dict[str, dict[int, Signal]] = {}
    for i, sheet in enumerate(sheets):
        earlier = [name for name in found if name not in sheet.signals]
        matched = {}
        for name, signal in sheet.signals.items():
            alike = [] if name in found else find_name(name, earlier)
            matched[alike[0] if len(alike) == 1 and alike[0] not in matched else name] = signal
        if found and not found.keys() & matched.keys():
            raise InputError(
                f"{names[i]} has none of the columns of {names[0]}. The files of a dataset are runs of the "
                "same signals: name them alike, or export all tags to one file."
            )
        for name, signal in matched.items():
            found.setdefault(name, {})[i] = signal
    heights = [len(sheet.clock.seconds) for sheet in sheets]
    limits.check_shape(sum(heights), len(found))
    if patchy := [name for name, parts in found.items() if len(parts) < len(sheets)]:
        notes.append(f"{listing(patchy)}: not in every file, and missing where absent.")
    return {name: _end_to_end(name, parts, heights) for name, parts in found.items()}


def _end_to_end(name: str, parts: dict[int, Signal], heights: list[int]) -> Signal:
    units = list(dict.fromkeys(part.unit for part in parts.values() if part.unit))
    if not all(same_unit(units[0], unit) for unit in units):
        raise InputError(f"The files give {name!r} in {listing(units)}. Export all in one unit.")
    pieces = [
        parts[i].values if i in parts else pl.Series(dtype=pl.Float64).clear(rows)
        for i, rows in enumerate(heights)
    ]
    if any(piece.dtype == pl.String for piece in pieces):
        pieces = [as_text(piece.fill_nan(None)) if piece.dtype == pl.Float64 else piece for piece in pieces]
    states = sum((part.states for part in parts.values()), Counter[str]())
    censored = sum((part.censored for part in parts.values()), Counter[str]())
    return Signal(pl.concat(pieces), units[0] if units else None, states, censored)


def _runs(names: list[str], sheets: list[Sheet]) -> tuple[list[Run], list[Array]]:
    """Runs are named by the run column, else counted. A name that comes again gets `.2`, `.3`..."""
    limits.check_limit(sum(len(sheet.starts) for sheet in sheets), limits.MAX_RUNS, "runs")
    runs: dict[str, Run] = {}
    times = []
    repeats = Counter[str]()
    for file, sheet in zip(names, sheets, strict=True):
        for label, seconds in zip(sheet.labels, np.split(sheet.clock.seconds, sheet.starts[1:]), strict=True):
            name = label = (label or str(len(runs) + 1))[:200]
            while name in runs:
                repeats[label] += 1
                name = f"{label}.{repeats[label] + 1}"
            start = sheet.clock.date(seconds[0])
            # Subtraction leaves dust in the last digits: 100.1 - 100 is 0.09999999999999432.
            digits = 14 - int(np.log10(max(np.abs(seconds).max(), 1e-12)))
            time = np.round(seconds - seconds[0], digits) if seconds[0] else seconds
            runs[name] = Run(
                name=name,
                file=file,
                rows=len(time),
                duration=time[-1],
                start=start.isoformat() if start else None,
            )
            times.append(time)
    return list(runs.values()), times
