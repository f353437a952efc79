"""The soft sensor: estimates and forecasts from live rows.

The model runs open loop, and a Kalman filter for each output follows what it leaves
unexplained. That is how the intervals were calibrated, and the two form no loop: a wrong measurement
cannot take the model's state out of its certified set.
"""

from dataclasses import replace

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.names import match_names
from steadyplant.base.signals import to_columns, to_table
from steadyplant.engine import Graph, Simulator
from steadyplant.errors import InputError, LimitError
from steadyplant.estimation.calibration import correctors_of
from steadyplant.estimation.disturbance import MAX_LAGS, driving_signals, last_measured
from steadyplant.estimation.memory import Memory
from steadyplant.estimation.schemas import LateResult, Prediction, PredictionRequest
from steadyplant.models.constraints import constrain, limits
from steadyplant.models.core import LEAD_ROWS, History, ModelCore, first_known

MAX_WORK = 2_000_000_000
"""In multiplications, roughly, which is a second or two."""

_FILTER_WORK = 2000
"""Of one output in one row."""
_FREE_RUN, _DRIVE, _RESIDUAL = range(3)
_REACH = MAX_LAGS + 2
"""The rows before its own that a row's drive depends on."""
_NEVER = 1e9
"""The age of a measurement that there has not been."""
_UNCALIBRATED = (
    "This model has no held-out rows, so there are no intervals, and measurements only correct an offset. "
    "Train it further on a log to get both."
)
_UNPLACED = (
    "{!r} integrates and has not been measured yet, so only its changes mean anything, and there are no "
    "intervals. Send one measurement of it."
)


class Predictor:
    """It holds no running state, so one serves any number of callers."""

    def __init__(self, model: ModelCore) -> None:
        self.model, definition = model, model.definition
        nu, ny = len(definition.inputs), len(definition.outputs)
        self._correctors = correctors_of(model)
        self._input_scaling = definition.scaling(definition.inputs)
        self._offset, self._scale = definition.scaling(definition.outputs)
        graph = Graph()
        graph.output(constrain(graph.input(ny), definition.constraints, definition.outputs))
        self._constraints = Simulator.of(graph, {})
        self._limits = limits(definition.constraints, definition.outputs)
        self._owner = model.certificate.model_sha256.encode()
        priors = [corrector.disturbance.prior for corrector in self._correctors]
        self._blank = Memory(
            np.zeros(model.layout.sums.stop),
            np.empty((0, nu)),
            np.empty((0, 3, ny)),
            priors,
            np.full(ny, _NEVER),
        )

    def work(self, request: PredictionRequest) -> int:
        """What an answer will cost, in the unit of MAX_WORK."""
        return request.rows * self._row_work + 20 * len(request.state or "")

    @property
    def _row_work(self) -> int:
        return self.model.core.coefficients.size + _FILTER_WORK * self.model.core.ny

    @np.errstate(all="ignore")
    def predict(self, request: PredictionRequest) -> Prediction:
        model, names = self.model, self.model.definition.outputs
        if request.rows > (most := MAX_WORK // self._row_work):
            raise LimitError(
                f"That is {request.rows:,} rows, and one prediction with this model takes at most {most:,}. "
                "Send the history in pieces, each with the `state` of the reply before."
            )
        past, measured = self._read(request.history or History(inputs={}))
        planned, unmeasured = self._read(History.model_construct(inputs=request.inputs, outputs={}))
        inputs = np.concatenate([past, planned])
        if request.state is not None:
            memory, lead = self._blank.loads(request.state, self._owner), 0
        elif len(inputs):
            memory, lead = self._begin(inputs[0], past[:LEAD_ROWS], measured[:LEAD_ROWS])
        else:
            raise InputError("There is nothing to predict from. Give a history, planned inputs or a state.")
        start = memory.state
        unplaced = self._unplaced(memory)
        memory = self._with_late(self._extended(memory, past[lead:], measured[lead:]), request.late)
        memory = self._placed(memory, unplaced)
        unknown = [names[level] for level in self._unplaced(memory)]
        known = len(memory.open_rows)
        ahead = self._extended(memory, planned, unmeasured)
        outputs, widths = self._corrected(ahead, request.level)
        if not (np.isfinite(outputs).all() and np.isfinite(ahead.state).all()):
            raise InputError("The prediction diverged. Check the signals' units, or use a certified model.")

        shown = outputs[known - len(past) :].copy()
        shown[: len(past)] = np.where(np.isnan(measured), shown[: len(past)], measured)
        outside = model.outside_data(inputs, shown)
        now = dict(zip(names, outputs[known - 1].tolist(), strict=True)) if known else {}
        prediction = Prediction(
            estimate=now,
            outputs=to_columns(outputs[known:], names),
            state=self._closed(memory, max(request.max_lateness + 1, _REACH)).dumps(self._owner),
            within_certificate=model.within_certificate(inputs, start),
            within_data=not outside,
            outside_data=outside,
            notes=[_UNCALIBRATED] * (widths is None) + [_UNPLACED.format(name) for name in unknown],
        )
        if widths is None or unknown:
            return prediction
        low, high = (
            np.maximum(outputs - widths, self._limits.low),
            np.minimum(outputs + widths, self._limits.high),
        )
        intervals = {
            "estimate_interval": {
                name: (float(low[known - 1, i]), float(high[known - 1, i])) for i, name in enumerate(now)
            },
            "low": to_columns(low[known:], names),
            "high": to_columns(high[known:], names),
            "level": request.level,
        }
        return prediction.model_copy(update=intervals)

    def _read(self, rows: History) -> tuple[Array, Array]:
        definition = self.model.definition
        inputs = to_table(rows.inputs or {name: [] for name in definition.inputs}, definition.inputs, "input")
        return inputs, rows.measured(definition.outputs, len(inputs))

    def _begin(self, first: Array, inputs: Array, measured: Array) -> tuple[Memory, int]:
        """The memory after the rows that give the initial state, and how many those are."""
        if np.isnan(measured).all():
            return replace(self._blank, state=self.model.rest(first)), 0
        run = self.model.follow(inputs, measured)
        memory = self._appended(self._blank, inputs, run.outputs, measured)
        return replace(memory, state=run.state), len(inputs)

    def _extended(self, memory: Memory, inputs: Array, measured: Array) -> Memory:
        if not len(inputs):
            return memory
        run = self.model.run(inputs, memory.state)
        return replace(self._appended(memory, inputs, run.outputs, measured), state=run.state)

    def _appended(self, memory: Memory, inputs: Array, simulated: Array, measured: Array) -> Memory:
        (offset, scale), before = self._input_scaling, len(memory.inputs)
        rows = np.zeros((len(inputs), *memory.open_rows.shape[1:]))
        rows[:, _FREE_RUN] = (simulated - self._offset) / self._scale
        rows[:, _RESIDUAL] = (measured - simulated) / self._scale
        u = np.concatenate([memory.inputs, (inputs - offset) / scale])
        open_rows = np.concatenate([memory.open_rows, rows])
        for output, corrector in enumerate(self._correctors):
            if corrector.disturbance.c.size:
                free_run = open_rows[-len(u) :, _FREE_RUN, output]
                signals = driving_signals(u, free_run, self.model.definition.feedthrough)
                open_rows[-len(rows) :, _DRIVE, output] = corrector.disturbance.drive(signals)[before:]
        return replace(memory, inputs=u[-_REACH:], open_rows=open_rows)

    def _unplaced(self, memory: Memory) -> list[int]:
        """The levels that have never been measured."""
        never = (memory.ages >= _NEVER) & np.isnan(memory.open_rows[:, _RESIDUAL]).all(axis=0)
        return [level for level in self.model.definition.levels if never[level]]

    def _placed(self, memory: Memory, levels: list[int]) -> Memory:
        """With these levels' free runs moved onto their first measurements, however far away those are."""
        if not (levels and len(memory.open_rows)):
            return memory
        rows, state, places = memory.open_rows.copy(), memory.state.copy(), self.model.definition.levels
        shifts = first_known(rows[:, _RESIDUAL, places]) * np.isin(places, levels)
        rows[:, _FREE_RUN, places] += shifts
        rows[:, _RESIDUAL, places] -= shifts
        state[self.model.layout.sums] += shifts
        return replace(memory, state=state, open_rows=rows)

    def _with_late(self, memory: Memory, results: list[LateResult]) -> Memory:
        if not results:
            return memory
        rows, names = memory.open_rows.copy(), self.model.definition.outputs
        for result, name in zip(
            results, match_names([r.output for r in results], names, "output"), strict=True
        ):
            if result.rows_ago >= len(rows):
                raise InputError(
                    f"A late result of {name!r} is of {result.rows_ago} rows ago, and only the last "
                    f"{len(rows)} rows are known. Raise `max_lateness`, or send that row in a history."
                )
            row, output = rows[-1 - result.rows_ago], names.index(name)
            value = (result.value - self._offset[output]) / self._scale[output]
            row[_RESIDUAL, output] = value - row[_FREE_RUN, output]
        return replace(memory, open_rows=rows)

    def _corrected(self, memory: Memory, level: float) -> tuple[Array, Array | None]:
        """For each open row, the outputs given the measurements up to it, and the intervals' half widths."""
        outputs, widths = [], []
        for corrector, belief, age, (free_run, drive, residual) in zip(
            self._correctors, memory.beliefs, memory.ages, memory.open_rows.T, strict=True
        ):
            (mean, variance), _ = corrector.disturbance.follow(residual, drive, belief)
            # Of a surprise, the share white / variance is the sensor's noise, and the rest is the plant's.
            trusted = np.maximum(1 - corrector.disturbance.white / variance, 0.0)
            outputs.append(free_run + mean + np.where(np.isnan(residual), 0.0, trusted * (residual - mean)))
            widths.append(corrector.half_widths(variance, _ages(residual, age)[:-1], level))
        known = [width for width in widths if width is not None]
        half_widths = np.column_stack(known) * self._scale if len(known) == len(widths) else None
        corrected = np.column_stack(outputs) * self._scale + self._offset
        return self._constraints.run(corrected, np.empty(0)).outputs, half_widths

    def _closed(self, memory: Memory, kept: int) -> Memory:
        """With the filters moved on through all but the last `kept` rows."""
        if len(memory.open_rows) <= kept:
            return memory
        beliefs, ages = [], []
        for corrector, belief, age, (_, drive, residual) in zip(
            self._correctors, memory.beliefs, memory.ages, memory.open_rows[:-kept].T, strict=True
        ):
            beliefs.append(corrector.disturbance.follow(residual, drive, belief)[1])
            ages.append(_ages(residual, age)[-1])
        return replace(memory, open_rows=memory.open_rows[-kept:], beliefs=beliefs, ages=np.array(ages))


def _ages(residual: Array, first: float) -> Array:
    """(rows + 1,) for each row and the next, the rows since the last measurement before it."""
    rows, latest = np.arange(len(residual) + 1), np.concatenate([[-1], last_measured(residual)])
    return np.where(latest < 0, first + rows, rows - latest)
