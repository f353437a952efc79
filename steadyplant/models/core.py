"""A model of a plant, with its certificate, and its simulation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.base.schema import Schema
from steadyplant.base.signals import Columns, spans, to_columns, to_table
from steadyplant.engine import Run, Simulator
from steadyplant.errors import InputError
from steadyplant.families.family import Continuous
from steadyplant.models.certificate import Certificate
from steadyplant.models.definition import Definition
from steadyplant.models.flow import FlowAnswer, FlowFunction, FlowRun
from steadyplant.models.initial_state import StatePrior, follow, rest
from steadyplant.models.report import Report
from steadyplant.stability.intervals import Box

LEAD_ROWS = 50
"""The first rows of a record with measured outputs, to which its initial state is fitted."""
_SPANS_LISTED = 20

Start = Literal["state", "history", "first_rows", "rest", "initial"]


class History(Schema):
    """The rows just before a simulation, oldest first. Outputs may be missing, wholly or in part."""

    inputs: dict[str, list[float]]
    outputs: dict[str, list[float | None]] = {}

    def measured(self, names: Sequence[str], rows: int) -> Array:
        """(rows, outputs), NaN where nothing was measured."""
        if not self.outputs:
            return np.full((rows, len(names)), np.nan)
        table = to_table(self.outputs, names, "output", sparse=True)
        if len(table) != rows:
            raise InputError(
                f"The history has {rows} rows of inputs and {len(table)} of outputs. "
                "Give the same rows of both, with null where nothing was measured."
            )
        return table


class Simulation(Schema):
    outputs: dict[str, list[float]]
    state: list[float]
    """After the last row. Pass it back to go on."""
    start: Start
    within_certificate: bool
    """Whether the model has a certificate that covers this initial state and these inputs."""
    within_data: bool
    outside_data: dict[str, list[tuple[int, int]]]
    """For each signal that leaves the range of the training data, the first spans of rows where it does."""


@dataclass(frozen=True)
class ModelCore:
    definition: Definition
    weights: Weights
    certificate: Certificate
    prior: StatePrior
    report: Report
    extras: Weights = field(default_factory=dict)
    """Arrays from training that diagnosis and prediction use. No certificate depends on them."""

    @cached_property
    def simulator(self) -> Simulator:
        """In the plant's units."""
        return Simulator.of(self.definition.graph(), self.weights)

    @cached_property
    def state_set(self) -> Box:
        return self.certificate.state_set.box()

    @cached_property
    def input_set(self) -> Box:
        """The inputs that the certificate covers."""
        if self.certificate.any_input:
            return Box.around_zero(len(self.definition.inputs))
        return Box(*np.array([self.definition.input_range[name] for name in self.definition.inputs]).T)

    @cached_property
    def data_set(self) -> Box:
        """The inputs and then the outputs that training saw, with room for noise and model error."""
        definition = self.definition
        known = definition.input_range | self.report.data_range
        low, high = np.array(
            [known.get(name, (-np.inf, np.inf)) for name in definition.inputs + definition.outputs]
        ).T
        room = np.repeat([0.02, 0.1], [len(definition.inputs), len(definition.outputs)]) * (high - low)
        return Box(low - room, high + room)

    @cached_property
    def flow_function(self) -> FlowFunction:
        return FlowFunction(self.definition, self.weights)

    def _check_settles(self) -> None:
        if isinstance(self.definition.architecture, Continuous) and not self.certificate.delta_iss.certified:
            raise InputError(
                "This needs a model that settles, and a flow without a certificate may oscillate for ever. "
                "Use flow, or simulate from `initial`; "
                'or, for a stable plant, train with "stability": "delta_iss".'
            )

    def rest(self, u: Array) -> Array:
        """The state at rest under the constant input u (nu,)."""
        self._check_settles()
        return rest(self.simulator, u, self.state_set)

    def follow(self, inputs: Array, outputs: Array) -> Run:
        """The run that best explains these rows, from a start inside the certified set."""
        self._check_settles()
        return follow(self.simulator, self.prior, self.state_set, inputs, outputs)

    def state_from(self, state: Sequence[float] | Array) -> Array:
        """A state that a user passed back, once it is seen to fit this model."""
        array = np.asarray(state, dtype=float)
        if array.shape != (self.simulator.nx,) or not np.isfinite(array).all():
            raise InputError(
                f"This model's state is {self.simulator.nx} finite numbers, and {array.size} were given. "
                "Pass back the state of one of its own replies, unchanged."
            )
        return array

    def flow(self, run: FlowRun) -> FlowAnswer:
        """For a model in continuous time: the plant's state at any times."""
        function = self.flow_function
        initial, (starts, ends) = function.initial(run.initial), function.ends(run)
        states = function.at(initial, starts, ends, np.array(run.times))
        inputs, states_seen = np.vstack([starts, ends]), np.vstack([initial, states])
        extremes = (np.array([table.min(axis=0), table.max(axis=0)]) for table in (inputs, states_seen))
        outside = list(self.outside_data(*extremes))
        return FlowAnswer(
            outputs=to_columns(states, self.definition.outputs),
            within_certificate=self.certificate.delta_iss.certified and inputs in self.input_set,
            within_data=not outside,
            outside_data=outside,
        )

    def simulate(
        self,
        inputs: Columns,
        state: Sequence[float] | None = None,
        history: History | None = None,
        initial: Mapping[str, float] | None = None,
    ) -> Simulation:
        """Free-run outputs, row for row with the inputs: from `state`, after `history`, or from rest.

        A model in continuous time runs on its control grid, and can start from `initial` outputs.
        """
        u = _rows(inputs, self.definition.inputs, "inputs")
        if (state is not None) + (history is not None) + (initial is not None) > 1:
            raise InputError("Give only one of state, history and initial: each says where to start.")
        if initial is not None:
            return self._simulate(
                u, self.flow_function.encode(self.flow_function.initial(initial)), "initial"
            )
        if state is not None:
            return self._simulate(u, self.state_from(state), "state")
        if history is None:
            return self._simulate(u, self.rest(u[0]), "rest")
        past = _rows(history.inputs, self.definition.inputs, "history.inputs")
        measured = history.measured(self.definition.outputs, len(past))
        return self._simulate(u, self.follow(past, measured).state, "history")

    def simulate_record(self, record: Record) -> Simulation:
        """All rows of a record, started from its first rows if they have outputs and else from rest."""
        lead = record[:LEAD_ROWS]
        if isinstance(self.definition.architecture, Continuous) and np.isfinite(record.outputs[0]).all():
            return self._simulate(record.inputs, self.flow_function.encode(record.outputs[0]), "initial")
        if np.isnan(lead.outputs).all():
            return self._simulate(record.inputs, self.rest(record.inputs[0]), "rest")
        first = self.follow(lead.inputs, lead.outputs)
        later = self.simulator.run(record.inputs[LEAD_ROWS:], first.state)
        run = Run(np.concatenate([first.outputs, later.outputs]), later.state)
        return self._describe(record.inputs, first.state, run, "first_rows")

    def _simulate(self, u: Array, state: Array, start: Start) -> Simulation:
        return self._describe(u, state, self.simulator.run(u, state), start)

    def _describe(self, u: Array, state: Array, run: Run, start: Start) -> Simulation:
        if not (np.isfinite(run.outputs).all() and np.isfinite(run.state).all()):
            step = np.r_[np.flatnonzero(~np.isfinite(run.outputs).all(axis=1)), len(u) - 1][0]
            raise InputError(
                f"The simulation diverged at step {step}. Check the inputs' units, or use a certified model."
            )
        outside = self.outside_data(u, run.outputs)
        return Simulation(
            outputs=to_columns(run.outputs, self.definition.outputs),
            state=run.state.tolist(),
            start=start,
            within_certificate=self.within_certificate(u, state),
            within_data=not outside,
            outside_data=outside,
        )

    def within_certificate(self, inputs: Array, state: Array) -> bool:
        return self.certificate.iss.certified and inputs in self.input_set and state in self.state_set

    def outside_data(self, inputs: Array, outputs: Array) -> dict[str, list[tuple[int, int]]]:
        signals = np.concatenate([inputs, outputs], axis=1)
        outside = (signals < self.data_set.low) | (signals > self.data_set.high)
        if not outside.any():
            return {}
        names = self.definition.inputs + self.definition.outputs
        return {
            name: spans(rows)[:_SPANS_LISTED]
            for name, rows in zip(names, outside.T, strict=True)
            if rows.any()
        }


def _rows(inputs: Columns, names: Sequence[str], where: str) -> Array:
    table = to_table(inputs, names, "input")
    if not len(table):
        raise InputError(f"There are no rows in {where}. Give at least one.")
    return table
