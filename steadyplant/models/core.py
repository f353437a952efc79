"""A model of a plant, with its certificate, and its simulation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.base.schema import Schema
from steadyplant.base.signals import Columns, by_name, spans, to_columns, to_table
from steadyplant.engine import Run, Simulator
from steadyplant.errors import InputError
from steadyplant.families.family import Continuous
from steadyplant.models.certificate import Certificate
from steadyplant.models.definition import Definition, Layout
from steadyplant.models.flow import FlowAnswer, FlowFunction, FlowRun
from steadyplant.models.initial_state import StatePrior, follow, rest
from steadyplant.models.report import Report
from steadyplant.models.taps import Taps
from steadyplant.stability.intervals import Box

LEAD_ROWS = 50
"""The first rows of a record with measured outputs, to which its initial state is fitted."""
_SPANS_LISTED = 20
_TAPPED_AT_ONCE = 2**20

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
        """In the plant's units. Each step shifts the delay lines, which `run` has no need to."""
        return Simulator.of(self.definition.graph(), self.weights)

    @cached_property
    def core(self) -> Simulator:
        """Without the delay lines: from the taps, in the plant's units, with the state [core, sums]."""
        return Simulator.of(self.definition.core_graph(), self.weights)

    @cached_property
    def taps(self) -> Taps:
        return self.definition.taps

    @cached_property
    def layout(self) -> Layout:
        return self.definition.layout

    @property
    def rates(self) -> "ModelCore":
        """The model whose integrating outputs are their changes per sample. Itself, if it has none."""
        return self._rates if self.definition.integrating else self

    @cached_property
    def _rates(self) -> "ModelCore":
        definition, levels = self.definition.of_rates(), self.definition.integrating or []
        ranges = {name: ends for name, ends in self.report.data_range.items() if name not in levels}
        return replace(
            self,
            definition=definition,
            certificate=self.certificate.of_rates,
            prior=self.prior.of_core(self.layout),
            report=self.report.model_copy(update={"data_range": ranges}),
        )

    @cached_property
    def _scaling(self) -> tuple[Array, Array]:
        return self.definition.scaling(self.definition.inputs)

    @cached_property
    def _level_scaling(self) -> tuple[Array, Array]:
        return self.definition.scaling([self.definition.outputs[level] for level in self.definition.levels])

    def _normalised(self, inputs: Array) -> Array:
        return (inputs - self._scaling[0]) / self._scaling[1]

    @cached_property
    def state_set(self) -> Box:
        return self.certificate.state_set.box()

    @cached_property
    def input_set(self) -> Box:
        """The inputs that the certificate covers."""
        if self.rates.certificate.any_input:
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

    def check_settles(self) -> None:
        """Refuses the kinds of model that only a certificate shows to have a state of rest."""
        if isinstance(self.definition.architecture, Continuous) and not self.certificate.delta_iss.certified:
            raise InputError(
                "This needs a model that settles, and a flow without a certificate may oscillate for ever. "
                "Use flow, or simulate from `initial`; "
                'or, for a stable plant, train with "stability": "delta_iss".'
            )

    def run(self, inputs: Array, state: Array) -> Run:
        """As `simulator.run`, in a time that does not grow with the dead times."""
        taps, (offset, scale) = self.taps, self._scaling
        if not taps.size:
            return self.core.run(inputs[:, taps.sources], state)
        lines, x = state[: taps.size], state[taps.size :]
        outputs, rows = np.empty((len(inputs), self.core.ny)), max(_TAPPED_AT_ONCE // self.core.nu, 1)
        for first in range(0, len(inputs), rows):
            u = self._normalised(inputs[first : first + rows])
            tapped = taps.read(u, lines) * scale[taps.sources] + offset[taps.sources]
            (outputs[first : first + rows], x), lines = self.core.run(tapped, x), taps.after(u, lines)
        return Run(outputs, np.concatenate([lines, x]))

    def rest(self, u: Array) -> Array:
        """The state at rest under the constant input u (nu,). Levels are at their offsets."""
        self.check_settles()
        rates = self.rates
        x = rest(rates.core, u[self.taps.sources], rates.state_set[self.layout.core])
        return np.concatenate([self.taps.held(self._normalised(u)), x, np.zeros(len(self.definition.levels))])

    def follow(self, inputs: Array, outputs: Array) -> Run:
        """The run that best explains these rows, from a start inside the certified set.

        The first row's inputs are taken to have been held before it. Each level passes through its last
        measurement, or without any starts at its offset.
        """
        self.check_settles()
        rates, levels, changes = self.rates, self.definition.levels, outputs.copy()
        changes[:, levels] = np.diff(outputs[:, levels], axis=0, prepend=np.nan)
        prior, allowed = self.prior.of_core(self.layout), rates.state_set[self.layout.core]
        y, x = follow(rates.core, prior, allowed, self.taps.read(inputs), changes)
        y[:, levels] = self._level_scaling[0] + y[:, levels].cumsum(axis=0)
        sums = (y[-1, levels] - self._level_scaling[0]) / self._level_scaling[1]
        run = Run(y, np.concatenate([self.taps.after(self._normalised(inputs)), x, sums]))
        return self._raised(run, first_known((outputs - y)[::-1, levels]))

    def _raised(self, run: Run, amounts: Array) -> Run:
        """The same run with each level higher by its amount."""
        outputs, state = run.outputs.copy(), run.state.copy()
        outputs[:, self.definition.levels] += amounts
        state[self.layout.sums] += amounts / self._level_scaling[1]
        return Run(outputs, state)

    def initial_state(self, u: Array, initial: Mapping[str, float]) -> Array:
        """From which the first row, with the input u (nu,), has these levels, or a flow these outputs."""
        if not (levels := self.definition.integrating):
            return self.flow_function.encode(self.flow_function.initial(initial))
        given = {name: [value] for name, value in by_name(initial, levels, "integrating output").items()}
        if not (given and np.isfinite(list(given.values())).all()):
            raise InputError("`initial` must give a finite number for at least one integrating output.")
        first, state = to_table(given, self.definition.outputs, "output", sparse=True), self.rest(u)
        missed = (first - self.run(u[None], state).outputs)[:, self.definition.levels]
        return self._raised(Run(first, state), first_known(missed)).state

    def state_from(self, state: Sequence[float] | Array) -> Array:
        """A state that a user passed back, once it is seen to fit this model."""
        array = np.asarray(state, dtype=float)
        if array.shape != ((size := self.layout.sums.stop),) or not np.isfinite(array).all():
            raise InputError(
                f"This model's state is {size} finite numbers, and {array.size} were given. "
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
        For any other, `initial` gives the integrating outputs' values in the first row.
        """
        u = _rows(inputs, self.definition.inputs, "inputs")
        if (state is not None) + (history is not None) + (initial is not None) > 1:
            raise InputError("Give only one of state, history and initial: each says where to start.")
        if initial is not None:
            return self._simulate(u, self.initial_state(u[0], initial), "initial")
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
        first = self.follow(lead.inputs, lead.outputs)
        later = self.run(record.inputs[LEAD_ROWS:], first.state)
        run, levels = Run(np.concatenate([first.outputs, later.outputs]), later.state), self.definition.levels
        # A level never forgets its start, so it must be placed even if it is first measured later.
        unplaced = np.isnan(lead.outputs[:, levels]).all(axis=0)
        run = self._raised(run, unplaced * first_known((record.outputs - run.outputs)[:, levels]))
        start: Start = "rest" if np.isnan(lead.outputs).all() else "first_rows"
        return self._describe(record.inputs, first.state, run, start)

    def _simulate(self, u: Array, state: Array, start: Start) -> Simulation:
        return self._describe(u, state, self.run(u, state), start)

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
        """For a model with levels, the certificate is that of their rates."""
        rates, state = self.rates, state[: self.layout.core.stop]
        return rates.certificate.iss.certified and inputs in rates.input_set and state in rates.state_set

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


def first_known(table: Array) -> Array:
    """Each column's first finite value, or 0."""
    known = np.isfinite(table)
    return np.where(known, table, 0.0)[known.argmax(axis=0), np.arange(table.shape[1])]


def _rows(inputs: Columns, names: Sequence[str], where: str) -> Array:
    table = to_table(inputs, names, "input")
    if not len(table):
        raise InputError(f"There are no rows in {where}. Give at least one.")
    return table
