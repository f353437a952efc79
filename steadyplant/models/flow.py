"""Asking a continuous-time model for the plant's state at any times."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from pydantic import Field

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.schema import Schema
from steadyplant.base.signals import to_table
from steadyplant.engine import Simulator
from steadyplant.errors import InputError, LimitError
from steadyplant.families.family import Continuous
from steadyplant.models.definition import Definition
from steadyplant.models.events import ON_GRID, event_graph, event_table, normalised, with_states

MAX_EVENTS = 1_000_000
"""Control periods and times together, in one request."""


class FlowRun(Schema):
    initial: dict[str, float]
    inputs: dict[str, list[float | tuple[float, float]]] = Field(
        description="One entry a control period: a number, or [start, end] for a piecewise-linear input."
    )
    times: list[float] = Field(min_length=1, description="Seconds from the initial state, in any order.")

    @property
    def events(self) -> int:
        return len(self.times) + max(map(len, self.inputs.values()), default=0)


class FlowAnswer(Schema):
    outputs: dict[str, list[float]]
    """For each of the times, in their order."""
    within_certificate: bool
    within_data: bool
    outside_data: list[str]
    """The signals that leave the range of the training data."""


class FlowFunction:
    """x(t) from x(0) and the inputs, in the plant's units."""

    def __init__(self, definition: Definition, weights: Weights) -> None:
        if not isinstance(definition.architecture, Continuous):
            raise InputError(
                "This model is in discrete time, so it has no flow function and takes no initial values of "
                "its outputs. Use simulate with a history, or train the family flow."
            )
        self._definition, self._weights = definition, weights
        self._architecture = definition.architecture
        self._offset, self._scale = definition.scaling(definition.outputs)

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator.of(event_graph(self._definition), self._weights)

    def _run(self, table: Array, initial: Array) -> tuple[Array, Array]:
        rows = with_states(normalised(self._definition, table), (initial - self._offset) / self._scale)
        run = self._simulator.run(rows, np.zeros(self._simulator.nx))
        return run.outputs * self._scale + self._offset, run.state

    def follow(self, table: Array, initial: Array) -> Array:
        """The state in each row of a table of events, from the one in its first."""
        return self._run(table, initial)[0]

    def initial(self, given: Mapping[str, float]) -> Array:
        return to_table({name: [value] for name, value in given.items()}, self._definition.outputs, "state")[
            0
        ]

    def encode(self, initial: Array) -> Array:
        """The state of the model on the control grid."""
        return self._run(np.zeros((1, 2 * len(self._definition.inputs) + 2)), initial)[1][:-2]

    def ends(self, run: FlowRun) -> tuple[Array, Array]:
        """The inputs at the start and at the end of each period, (periods, nu) each."""
        pairs = {
            name: [v if isinstance(v, tuple) else (v, v) for v in values]
            for name, values in run.inputs.items()
        }
        starts, ends = (
            to_table(
                {name: [pair[side] for pair in values] for name, values in pairs.items()},
                self._definition.inputs,
                "input",
            )
            for side in (0, 1)
        )
        if self._architecture.hold == "constant" and (starts != ends).any():
            raise InputError(
                "This model learned inputs that are constant over each period. "
                'Give numbers, or train with "hold": "linear".'
            )
        return starts, ends

    def at(self, initial: Array, starts: Array, ends: Array, times: Array) -> Array:
        """(times, ny)."""
        period = self._definition.sample_time
        if len(times) + len(starts) > MAX_EVENTS:
            raise LimitError(f"A run may have {MAX_EVENTS:,} periods and times together. Ask in pieces.")
        if times.min() < 0:
            raise InputError(f"The time {times.min():g} is before the initial state. Times count from 0.")
        if times.max() > (len(starts) + ON_GRID / 2) * period or not len(starts):
            raise InputError(
                f"The inputs cover {len(starts)} control periods of {period:g} s, which does not reach "
                f"the time {times.max():g}. Give an input for every period up to the last time."
            )
        table, rows = event_table(times, starts, ends, period)
        start = np.r_[starts[0], ends[0], 0.0, 0.0]
        states = self.follow(np.vstack([start, table]), initial)[1 + rows]
        if not np.isfinite(states).all():
            raise InputError(
                "The initial state or the inputs are too large to compute with. Check their units."
            )
        return states
