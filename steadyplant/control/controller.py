"""Offset-free predictive control. A step estimates the state, finds the target, and plans the way there."""

import time
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium, Undelayed
from steadyplant.base.arrays import Array, Mask
from steadyplant.control import demand, design, outcome
from steadyplant.control.behaviour import Behaviour
from steadyplant.control.carried import Carried, Codec
from steadyplant.control.demand import Demand
from steadyplant.control.descent import Band, Descent, descend
from steadyplant.control.plan import Plan, PlanProblem, Shape
from steadyplant.control.spec import ControllerSpec, Step, StepRequest
from steadyplant.control.target import Candidate, TargetProblem
from steadyplant.errors import InputError
from steadyplant.estimation.observer import Observer
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box


class Controller:
    """Keeps no running state, so any number of loops and threads may share one.

    `mismatch` bounds plant minus model for each output, and tightens the output limits.
    """

    def __init__(
        self,
        model: ModelCore,
        spec: ControllerSpec,
        mismatch: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        design.require_controllable(model)
        self.model, self._system = model, Undelayed(model)
        self._behaviour = behaviour = Behaviour.of(self._system)
        self.limits = design.first_limits(model, spec, behaviour.usual, mismatch or {})
        bias_gain = design.bias_gain(spec, behaviour, self.limits)
        self._observer = Observer.of(model, bias_gain, correct=spec.observer == "auto")
        self.design = design.design(model, spec, behaviour, self.limits, self._observer.convergence)

        dead_times = self.design.dead_time.values()
        # A later move would show only after the horizon.
        self._moves = self.design.horizon - min(dead_times)
        self._head = self._moves + max(dead_times)
        self._skipped = int(not model.definition.feedthrough)
        weights = np.array([self.design.output_weights[name] for name in self.design.outputs])
        self._output_weight = weights / behaviour.output_span**2
        self._limit_weight = self.design.limit_weight * weights.max() / behaviour.output_span**2
        self._shape = lru_cache(maxsize=4)(self._shape_for)
        identity = model.certificate.model_sha256 + spec.model_dump_json()
        self._codec = Codec(identity, self._at_rest(behaviour.survey[0]))

    @property
    def work(self) -> int:
        """Roughly the multiplications in one iteration."""
        variables = self._moves * len(self.design.inputs)
        passes = self._head * (2 + variables) + 2 * self.design.tail + self._system.simulator.nx
        predictions = self._moves * len(self.design.outputs)
        one_pass = self.model.simulator.coefficients.size + 10 * self.model.simulator.nx
        return passes * one_pass + (variables + predictions) ** 3

    @np.errstate(all="ignore")
    def step(self, request: StepRequest) -> Step:
        deadline = time.perf_counter() + (request.time_limit or self.design.time_limit)
        last = None if request.state is None else self._codec.decode(request.state)
        asked = demand.read(request, self.design, self.limits, None if last is None else last.plan)
        if last is None:
            last = self._at_rest(self._system.at(asked.applied))
        now = self._clock(request.time, last.time[0])

        memory, bias = self._estimate(last, asked)
        missed = np.where(np.isnan(asked.measurement), last.missed + 1, 0.0)
        absent = self._needed(asked) & (missed > 0)
        lost = absent & (missed > self.design.max_missed)
        if lost.any():
            asked = self._holding(asked)
        target = self._target(last, asked, bias, deadline)
        plan = self._plan(last, asked, self._observer.state(memory), bias, target.point, deadline)
        if not np.isfinite(plan.point.cost):
            raise InputError("The model overflows on these values. Check their units.")

        at, moves = target.point.equilibrium, plan.point.inputs[: self._moves + 1].ravel()
        state = self._codec.encode(Carried(memory, asked.measurement, missed, moves, at.u, at.x, at.y, now))
        return outcome.describe(self.model, self.design, asked, absent, lost, bias, target, plan, state)

    def _at_rest(self, at: Equilibrium) -> Carried:
        """As if the input had been constant, and nothing measured, for ever."""
        unknown, never = np.full(len(at.y), np.nan), np.full(len(at.y), np.inf)
        memory, plan = self._observer.start(at.model_state), np.tile(at.u, self._moves + 1)
        return Carried(memory, unknown, never, plan, at.u, at.x, at.y, unknown[:1])

    def _clock(self, now: float | None, before: float) -> Array:
        period = self.design.sample_time
        if now is not None and abs(now - before - period) > self.design.jitter * period:
            raise InputError(
                f"This step comes {now - before:g} s after the last, and the model's sample time is "
                f"{period:g} s. Call once a sample. After a gap, send a step with no measurement for each "
                "sample that was skipped, or start afresh with a null state."
            )
        return np.array([before + period if now is None else now])

    def _estimate(self, last: Carried, asked: Demand) -> tuple[Array, Array]:
        """The observer's memory at this sample, and the bias once this measurement is in.

        With feedthrough the measurement is of the row of the applied input. Without, it is of the
        row that starts now: it can correct the bias at once, and the state at the next step.
        """
        observer = self._observer
        outputs = np.array([last.measurement, asked.measurement][1 - self._skipped :])
        inputs = np.array([asked.applied] * len(outputs))
        memories = observer.trajectory(inputs, outputs, last.memory).state
        memory, before, bias = memories[1], observer.bias(memories[-2]), observer.bias(memories[-1])
        # A first measurement, or the first after a loss, is believed in full. That makes the start bumpless.
        fresh = (last.missed > self.design.max_missed) & ~np.isnan(asked.measurement)
        if fresh.any():
            bias = np.where(fresh, before + (bias - before) / self.design.bias_gain, bias)
            memory = observer.run(inputs[:1], np.where(fresh, np.nan, outputs[:1]), last.memory).state
            observer.bias(memory)[fresh] = bias[fresh]
        return memory, bias

    def _needed(self, asked: Demand) -> Mask:
        """The outputs that have a reference or a limit."""
        reference, limits = asked.reference, asked.limits.outputs
        referenced = np.isfinite(reference.low[-1]) | np.isfinite(reference.high[-1])
        return referenced & (self._output_weight > 0) | np.isfinite(limits.low) | np.isfinite(limits.high)

    def _holding(self, asked: Demand) -> Demand:
        inputs = asked.limits.inputs
        forecast = np.where(asked.free, np.clip(asked.applied, inputs.low, inputs.high), asked.forecast)
        return asked._replace(forecast=forecast, free=np.zeros_like(asked.free))

    def _limit_bands(self, asked: Demand, bias: Array, rows: int) -> list[Band]:
        limits = asked.limits.outputs
        limited = np.isfinite(limits.low) | np.isfinite(limits.high)
        if not limited.any():
            return []
        parts = limits.low - bias, limits.high - bias, limited * self._limit_weight
        return [Band(*(np.tile(part, rows) for part in parts))]

    def _target(self, last: Carried, asked: Demand, bias: Array, deadline: float) -> Descent[Candidate]:
        inputs, outputs, final = asked.limits.inputs, asked.limits.outputs, asked.forecast[-1]
        allowed = Box(np.where(asked.free, inputs.low, final), np.where(asked.free, inputs.high, final))
        low, high = (
            np.minimum(np.maximum(end[-1], outputs.low), outputs.high) - bias
            for end in (asked.reference.low, asked.reference.high)
        )
        bands = [Band(low, high, self._output_weight), *self._limit_bands(asked, bias, 1)]
        shape = self._shape(asked.free.tobytes())
        start = Equilibrium(self._system, last.target_u, last.target_x, last.target_y)
        problem = TargetProblem(allowed, shape.free, shape.span, bands)
        return problem.solve(start, self._behaviour.survey, deadline)

    def _plan(
        self, last: Carried, asked: Demand, state: Array, bias: Array, target: Candidate, deadline: float
    ) -> Descent[Plan]:
        shape, rows = self._shape(asked.free.tobytes()), self._head + self.design.tail
        free, at = shape.free, target.equilibrium
        held = _lengthened(np.where(asked.free, at.u, asked.forecast), self._skipped + rows)
        bands = [self._tracking(asked.reference, bias, at.y, rows), *self._limit_bands(asked, bias, rows)]
        limits, rates = asked.limits.inputs[free], asked.limits.rates[free]
        problem = PlanProblem(
            self.model.simulator, shape, state, held, asked.applied[free], limits, rates, bands, target.near
        )
        shifted = problem.plan(last.plan.reshape(self._moves + 1, -1)[1:, free])
        return descend(problem, shifted, deadline) if len(free) else Descent(shifted, "ok", 0)

    def _tracking(self, reference: Box, bias: Array, target: Array, rows: int) -> Band:
        """The reference on the model's outputs. Its final value is moved, if need be, to meet the target."""
        low, high = reference.low - bias, reference.high - bias
        final = (low == low[-1]) & (high == high[-1])
        shift = final * (target - np.minimum(np.maximum(target, low[-1]), high[-1]))
        parts = low + shift, high + shift, self._output_weight[None]
        return Band(*(_lengthened(part, rows).ravel() for part in parts))

    def _shape_for(self, mask: bytes) -> Shape:
        names, free = self.model.definition.inputs, np.flatnonzero(np.frombuffer(mask, bool))
        weights = np.array([self.design.move_weights[names[j]] for j in free])
        span = self._behaviour.input_span[free]
        return Shape(self._moves, self._head, self._skipped, len(names), free, span, weights)


def _lengthened(table: Array, rows: int) -> Array:
    """With its last row repeated."""
    return np.concatenate([table, table[-1:].repeat(rows - len(table), axis=0)])
