"""One step's request as arrays, once its names and values are seen to fit the controller."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.base.names import listing
from steadyplant.base.signals import by_name
from steadyplant.control.design import Design
from steadyplant.control.settings import Settings
from steadyplant.control.spec import Series, StepRequest, Zone
from steadyplant.errors import InputError
from steadyplant.stability.intervals import Box


class Demand(NamedTuple):
    """NaN stands for what is not known."""

    measurement: Array
    """(ny,)."""
    applied: Array
    """(nu,)."""
    forecast: Array
    """(horizon, nu): of the disturbances and the manual inputs."""
    free: Mask
    reference: Box
    """(horizon, ny), infinite for an output that is free."""
    settings: Settings
    speed: float
    """As a multiple of the controller's."""


def read(request: StepRequest, design: Design, settings: Settings) -> Demand:
    names = settings.model.definition.inputs
    applied = by_name(request.applied, names, "input")
    disturbances = by_name(request.disturbances, design.disturbances, "measured disturbance")
    if absent := [name for name in design.inputs if name not in applied]:
        raise InputError(f"`applied` lacks {listing(absent)}. Give what acted since the last measurement.")
    if absent := [name for name in design.disturbances if name not in disturbances and name not in applied]:
        raise InputError(f"`disturbances` lacks {listing(absent)}. Give each one's value now, or null.")
    manual = by_name(request.manual, design.inputs, "manipulated input")
    given = {name: applied.get(name) for name in design.disturbances} | disturbances | manual
    measured = by_name(request.measurement, design.outputs, "output")
    return Demand(
        measurement=np.array([measured.get(name) for name in design.outputs], dtype=float),
        applied=np.array([applied.get(name) for name in names], dtype=float),
        forecast=table(given, names, design.horizon, np.nan),
        free=np.array([name not in given for name in names]),
        reference=zones(request.reference, design.outputs, design.horizon),
        settings=settings.changed(request),
        speed=(request.speed or design.speed) / design.speed,
    )


def lengthened(rows: Array, count: int) -> Array:
    """Cut to this many rows, or with the last repeated."""
    return rows[np.minimum(np.arange(count), len(rows) - 1)]


def table(series: Mapping[str, Series | None], names: list[str], rows: int, absent: float = 0.0) -> Array:
    """(rows, signals). A series that is too short holds its last value."""
    columns = np.empty((rows, len(names)))
    for j, name in enumerate(names):
        values = series.get(name)
        if isinstance(values, list):
            columns[: len(values), j], columns[len(values) :, j] = values[:rows], values[-1]
        else:
            columns[:, j] = absent if values is None else values
    return columns


def zones(reference: Mapping[str, Series | Zone], outputs: list[str], rows: int) -> Box:
    given = by_name(reference, outputs, "output")
    lows = {name: entry.low if isinstance(entry, Zone) else entry for name, entry in given.items()}
    highs = {name: entry.high if isinstance(entry, Zone) else entry for name, entry in given.items()}
    low, high = table(lows, outputs, rows, -np.inf), table(highs, outputs, rows, np.inf)
    if (low > high).any():
        name = outputs[(low > high).any(axis=0).argmax()]
        raise InputError(f"The zone of {name!r} has its low end above its high end. Swap them.")
    return Box(low, high)
