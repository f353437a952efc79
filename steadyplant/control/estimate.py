"""The first part of a step: screen its values, move the model on, and estimate the loads."""

from dataclasses import dataclass, fields
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.base.names import listing
from steadyplant.control.behaviour import Behaviour
from steadyplant.control.carried import Carried
from steadyplant.control.demand import Demand
from steadyplant.control.design import Design
from steadyplant.control.screening import ABSURD, Feed, Sensor, Tolerance
from steadyplant.control.spec import Doubt
from steadyplant.control.tuning import Tuning, faster
from steadyplant.errors import InputError
from steadyplant.estimation.observer import LoadFilter, Loads
from steadyplant.models.core import ModelCore
from steadyplant.monitoring import Watch

WILD_MOVE = 0.1
"""Of an input's range: a value that would move it further is doubted."""
_HISTORY = 400
"""The most rows of past inputs that are carried, from which another model can find its state."""
_LARGEST_SURPRISE = 0.5
"""Spans by which a measurement may be off its prediction, however little that would move the inputs."""
_FIRST_SURPRISE = 3.0
"""Spans by which a first measurement may be off the model."""
_SENSOR, _FEED = (attrgetter(*(field.name for field in fields(kind))) for kind in (Sensor, Feed))


class Estimate(NamedTuple):
    carried: Carried
    """Brought up to this sample, but for the plan and the target."""
    asked: Demand
    """With what was missing or not believed filled in."""
    filter: LoadFilter
    loads: Loads
    lost: Mask
    doubts: dict[str, Doubt]
    change: str | None
    """A sentence, while the plant is seen to have changed."""


def advance(model: ModelCore, x: Array, inputs: Array) -> tuple[Array, Array]:
    """The state after these inputs, and the first outputs that can show the last. A level's is its rate."""
    outputs, x = model.rates.run(inputs, x)
    if not model.definition.feedthrough:
        outputs = model.rates.run(inputs[-1:], x).outputs
    return x, outputs[-1]


@dataclass(frozen=True)
class Estimator:
    model: ModelCore
    behaviour: Behaviour
    design: Design
    tuning: Tuning
    watch: Watch

    @cached_property
    def _identity(self) -> Array:
        return np.array(list(bytes.fromhex(self.model.certificate.model_sha256[:16])), dtype=float)

    @cached_property
    def _tolerances(self) -> list[Tolerance]:
        behaviour, design, tuning = self.behaviour, self.design, self.tuning
        moved = [self.model.definition.inputs.index(name) for name in design.inputs]
        ranges = np.ptp(list(design.input_limits.values()), axis=1) / behaviour.input_span[moved]
        harmless = (WILD_MOVE * np.where(ranges > 0, ranges, np.inf)[:, None] / (tuning.reach + 1e-12)).min(
            axis=0
        )
        noise, span = np.array(list(design.noise.values())), behaviour.output_span
        surprise = np.maximum(np.minimum(harmless, _LARGEST_SURPRISE) * span, 4 * noise)
        figures = np.column_stack(
            [span, noise, surprise, np.full(len(span), design.max_missed), tuning.delay]
        )
        return [Tolerance(*own) for own in figures.tolist()]

    def first(self, asked: Demand) -> Carried:
        """As if the plant were at rest under the applied inputs, and nothing had been measured."""
        u, usual = np.where(np.isnan(asked.applied), asked.forecast[0], asked.applied), self.behaviour.usual
        room = ABSURD * self.behaviour.input_span
        low = np.minimum(usual.low, asked.settings.inputs.low) - room
        high = np.maximum(usual.high, asked.settings.inputs.high) + room
        if not (sound := (low <= u) & (u <= high)).all():
            names = listing(np.compress(~sound, self.model.definition.inputs).tolist())
            raise InputError(
                f"The value of {names} is missing or implausible, and a first step has no earlier one to go "
                "by. Give the value that is acting, in the model's units."
            )
        at, level, none = self.behaviour.survey[0].moved(u), self.behaviour.level, np.empty(0)
        rate = at.y * level
        loads = LoadFilter(self.tuning.pole, self.tuning.gains).settled(np.zeros(len(rate)), -rate)
        return Carried(
            model=self._identity,
            x=at.model_state[: self.model.rates.layout.core.stop],
            target_x=at.x,
            target_y=at.y,
            watch=none,
            clock=np.array([np.nan, np.inf]),
            history=u[None],
            plan=u[None],
            feeds=np.array([_FEED(Feed())] * len(u)).T,
            move_weights=np.full(len(u), np.nan),
            output_weights=np.full(len(rate), np.nan),
            modelled=np.array([at.y, rate]),
            loads=np.array(loads),
            sensors=np.array([_SENSOR(Sensor())] * len(rate)).T,
        )

    def adopted(self, last: Carried) -> Carried:
        """A state from another model, with the same estimates of the outputs and of their trends."""
        if np.array_equal(last.model, self._identity) and len(last.x) == self.model.rates.layout.core.stop:
            return last
        middle, rates, level = self.behaviour.survey[0], self.model.rates, self.behaviour.level
        start = middle.moved(last.history[0]).model_state[: rates.layout.core.stop]
        before = advance(self.model, start, last.history[np.r_[0, : len(last.history) - 1]])
        x, y = advance(self.model, before[0], last.history[-1:])
        modelled = np.array([np.where(level, last.modelled[0], y), np.where(level, y, y - before[1])])
        shift, sensors = last.modelled - modelled, last.sensors.copy()
        sensors[1] -= shift[0]
        loads = LoadFilter(self.tuning.pole, self.tuning.gains).settled(*(last.loads[:2] + shift))
        target = middle.moved(last.plan[-1])
        return last._replace(
            model=self._identity,
            x=x,
            target_x=target.x,
            target_y=target.y,
            watch=np.empty(0),
            clock=np.array([last.clock[0], 0.0]),
            modelled=modelled,
            loads=np.array(loads),
            sensors=sensors,
        )

    def update(self, last: Carried, asked: Demand) -> Estimate:
        asked, feeds, doubts = self._screened_inputs(last, asked)
        x, y = advance(self.model, last.x, asked.applied[None])
        y = y + self.behaviour.level * last.modelled[0]

        sensors, tuning = [Sensor(*fields) for fields in last.sensors.T.tolist()], self.tuning
        # Results that come seldom act like a dead time of half their interval.
        delays = tuning.delay + (np.array([sensor.interval for sensor in sensors]) - 1) / 2
        load_filter = LoadFilter(tuning.pole, faster(tuning.gains, asked.speed * tuning.delay / delays))
        loads = load_filter.predicted(Loads(*last.loads))
        surprise = asked.measurement - y - loads.bias
        widening = np.sqrt(np.maximum((1 + loads.bias_variance) * (1 - load_filter.gain), 1.0))
        returned = np.array([sensor.missed < np.inf for sensor in sensors])
        previous = np.array([np.nan if sensor.missed else sensor.reading for sensor in sensors])
        used, fresh, lost = (np.zeros(len(y), bool) for _ in range(3))
        readings = zip(asked.measurement.tolist(), y.tolist(), surprise.tolist(), strict=True)
        for i, (sensor, values) in enumerate(zip(sensors, readings, strict=True)):
            tolerance = self._tolerance(i, sensor, widening[i])
            gone = sensor.is_lost(tolerance)
            if doubt := sensor.take(*values, tolerance):
                doubts[self.design.outputs[i]] = doubt
            used[i], fresh[i], lost[i] = not doubt, gone and not doubt, sensor.is_lost(tolerance)
        loads = load_filter.corrected(loads, surprise, used & ~fresh)
        if fresh.any():
            # A first measurement, or the first after a loss, is believed in full. So the start is bumpless.
            anew = load_filter.settled(loads.bias + surprise, loads.slope)
            loads = Loads(*np.where(fresh, anew, loads))

        # Without feedthrough, the applied input is of the row of the measurement before this one.
        row = np.where(used, asked.measurement, np.nan) if self.model.definition.feedthrough else previous
        watch, change = self._watched(last.watch, asked.applied, row)
        carried = last._replace(
            x=x,
            watch=watch,
            clock=np.array([last.clock[0], 0.0]) if (fresh & returned).any() else last.clock,
            history=np.concatenate(
                [last.history[-min(len(self.behaviour.steps), _HISTORY) :], [asked.applied]]
            ),
            feeds=feeds,
            modelled=np.array([y, y - last.modelled[0]]),
            loads=np.array(loads),
            sensors=np.array([_SENSOR(sensor) for sensor in sensors]).T,
        )
        return Estimate(carried, asked, load_filter, loads, lost, doubts, change)

    def _tolerance(self, output: int, sensor: Sensor, widening: float) -> Tolerance:
        """A prediction is less sure after a gap, and least before the first measurement."""
        usual = self._tolerances[output]
        if not sensor.missed:
            return usual
        if sensor.missed < np.inf:
            widest = max(_LARGEST_SURPRISE * usual.span, usual.surprise)
            return usual._replace(surprise=min(widening * usual.surprise, widest))
        if not self.behaviour.level[output]:
            return usual._replace(surprise=_FIRST_SURPRISE * usual.span)
        return usual._replace(surprise=ABSURD * usual.span if self.model.report.data_range else np.inf)

    def _watched(self, memory: Array, u: Array, y: Array) -> tuple[Array, str | None]:
        memory = self.watch.step(memory if len(memory) == self.watch.size else self.watch.start(u), u, y)
        return memory, self.watch.note(memory)

    def _screened_inputs(self, last: Carried, asked: Demand) -> tuple[Demand, Array, dict[str, Doubt]]:
        """`applied` is expected between its last value and the last reply, a disturbance near its data."""
        settings, span, usual = asked.settings, self.behaviour.input_span, self.behaviour.usual
        moved, limits, expected, before = settings.moved, settings.inputs, last.plan[0], last.history[-1]
        room = np.where(moved, WILD_MOVE * np.maximum(limits.high - limits.low, 0.1 * span), span / 2)
        # An operator may put an input anywhere, and a rate limit must count from wherever it really is.
        anywhere = ~asked.free | np.isfinite(settings.rates)
        ends = [expected, before, np.where(anywhere, np.where(moved, limits.low, usual.low), before)]
        low = np.min(ends, axis=0) - room
        ends[2] = np.where(anywhere, np.where(moved, limits.high, usual.high), before)
        high = np.max(ends, axis=0) + room

        values, sizes = (
            np.where(moved, asked.applied, asked.forecast[0]),
            np.maximum(span, limits.high - limits.low),
        )
        plausible = (low <= values) & (values <= high)
        feeds, names = [Feed(*fields) for fields in last.feeds.T.tolist()], self.model.definition.inputs
        doubts: dict[str, Doubt] = {}
        forecast = asked.forecast.copy()
        cases = zip(values.tolist(), expected.tolist(), plausible.tolist(), sizes.tolist(), strict=True)
        for j, (feed, case) in enumerate(zip(feeds, cases, strict=True)):
            if doubt := feed.take(*case):
                doubts[names[j]], values[j] = doubt, expected[j]
        applied = values
        if not moved.all():
            # A disturbance comes up to three times: as it was applied, as it is now, and as it is forecast.
            stray = ~moved & ((asked.applied < low) | (asked.applied > high))
            absurd = ~moved & (np.abs(forecast - values) > ABSURD * sizes).any(axis=0)
            forecast[:, absurd | ~moved & [name in doubts for name in names]] = np.nan
            applied = np.where(
                moved, values, np.where(stray | np.isnan(asked.applied), expected, asked.applied)
            )
            for j in np.flatnonzero(stray | absurd).tolist():
                doubts.setdefault(names[j], "implausible")
        forecast = np.where(np.isnan(forecast), values, forecast)
        feeds_table = np.array([_FEED(feed) for feed in feeds]).T
        return asked._replace(applied=applied, forecast=forecast), feeds_table, doubts
