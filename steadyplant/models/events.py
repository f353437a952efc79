"""Continuous time as a table of events, so that the engine's steps can follow it.

A row either reads the state at some moment of a control period, or completes that period. A run of L
periods with K readings takes L + K steps: the whole steps are done once, and each reading branches off.
"""

from collections.abc import Sequence

import numpy as np

from steadyplant.base.arrays import Array, Indices
from steadyplant.engine import Graph, concatenate
from steadyplant.families.family import Continuous, Scope
from steadyplant.models.definition import Definition

ON_GRID = 1e-6
"""A time this share of a period short of the next one belongs to it."""


def architecture_of(definition: Definition) -> Continuous:
    assert isinstance(definition.architecture, Continuous)
    return definition.architecture


def periods(times: Array, period: float) -> tuple[Indices, Array]:
    """The control period of each time, and the share tau of it that has passed."""
    whole = np.floor(times / period + ON_GRID)
    return whole.astype(np.int64), np.maximum(times / period - whole, 0.0)


def event_table(times: Array, starts: Array, ends: Array, period: float) -> tuple[Array, Indices]:
    """The events of one run, and the row that reads each of the times, which may come in any order.

    `starts` and `ends` (periods, nu) are the inputs at each period's two ends. The table's columns are
    those, then tau, then 1 if the row completes its period.
    """
    whole, tau = periods(times, period)
    count = int(whole.max(initial=0))
    index, tau = np.r_[whole, :count], np.r_[tau, np.ones(count)]
    order = np.lexsort((tau, index))
    index = np.minimum(index[order], len(starts) - 1)
    return np.column_stack([starts[index], ends[index], tau[order], order >= len(times)]), np.argsort(order)[
        : len(times)
    ]


def event_graph(definition: Definition) -> Graph:
    """One event, on normalised signals. Its inputs are a row of the table, then a measured state.

    A run from the zero state starts at its first row, from that row's measured state. That may be in
    the middle of a period, and tau is then counted from there until the period ends. The state starts
    with that of the model on the control grid.
    """
    architecture, ports = architecture_of(definition), definition.ports
    graph = Graph()
    scope = Scope(graph)
    start, end, tau, completes, measured = (graph.input(n) for n in (ports.nu, ports.nu, 1, 1, ports.ny))
    h, residual = graph.state(architecture.size("units")), graph.state(ports.ny)
    origin, started = graph.state(1), graph.state(1)
    first = 1 - started
    here, since = h + first * architecture.encode(scope, measured), origin + first * tau
    elapsed = tau - since
    moved = architecture.advance(scope, here, start + since * (end - start), end - start, elapsed)
    decoded = architecture.decode(scope, ports, moved)
    gap = residual + first * (measured - decoded)
    graph.output(decoded + (1 - elapsed) * gap)
    graph.update(h, here + completes * (moved - here))
    graph.update(concatenate([residual, origin]), (1 - completes) * concatenate([gap, since]))
    graph.update(started, graph.lift(np.ones(1)))
    return graph


def normalised(definition: Definition, table: Array) -> Array:
    offset, scale = definition.scaling([*definition.inputs, *definition.inputs])
    return (table - np.r_[offset, 0, 0]) / np.r_[scale, 1, 1]


def with_states(table: Array, states: Array) -> Array:
    """The inputs of the event graph. Only the state in a run's first row is read."""
    return np.hstack([table, np.nan_to_num(np.broadcast_to(states, (len(table), states.shape[-1])))])


def first_start(states: Array) -> int:
    """The first row in which every state is measured, or the number of rows if there is none."""
    complete: Sequence[int] = np.flatnonzero(np.isfinite(states).all(axis=1)).tolist()
    return complete[0] if complete else len(states)
