"""Offset-free predictive control. A step estimates the loads, finds the target, and plans the way there."""

import time
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium
from steadyplant.base.arrays import Array, Mask
from steadyplant.control import demand, tuning
from steadyplant.control.carried import Carried, Carrier
from steadyplant.control.demand import Demand, lengthened
from steadyplant.control.design import design
from steadyplant.control.estimate import Estimator
from steadyplant.control.outcome import Outcome
from steadyplant.control.plan import Descent, Plan, PlanProblem, Shape, within_limits
from steadyplant.control.qp import Band
from steadyplant.control.spec import ControllerSpec, Step, StepRequest
from steadyplant.control.target import Found, TargetProblem, Uncertain
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.monitoring import Watch
from steadyplant.stability.intervals import Box

_SWAP_MOVE = 0.005
"""Of its range: how far an input may leave the last plan at a swap. It doubles with each sample."""
_SWAP_STEPS = 8
_RETUNED = np.log(1.25)
"""A smaller change of the weights is no swap."""
_CLEARANCE = 2e-3
"""Of a span: how far inside its hard limits a plan aims."""
_SAFE_SHARES = (1.0, 0.6, 0.3, 0.1, 0.0)


class Controller:
    """Keeps no running state, so any number of loops and threads may share one.

    `mismatch` bounds plant minus model for each output, and tightens the output limits.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        model: ModelCore,
        spec: ControllerSpec,
        mismatch: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        self._parts = parts = design(model, spec, mismatch or {})
        self.model, self.design, self.behaviour = model, parts.design, parts.behaviour
        self._estimator = Estimator(model, parts.behaviour, parts.design, parts.tuning, Watch(model))
        self._carrier = Carrier(model.definition)
        self._pull = tuning.pull(parts.behaviour, parts.settings)
        self._hard = spec.error_bounds is not None
        self._shape, self._uncertain = lru_cache(4)(self._shape_for), lru_cache(4)(self._uncertain_for)

    @property
    def work(self) -> int:
        """Roughly the multiplications in one iteration."""
        blocking, core = self._parts.blocking, self.model.core
        variables = len(blocking.knots) * len(blocking.manipulated)
        simulation = 4 * blocking.length * (core.coefficients.size + 10 * core.nx + 100 * core.nu)
        return simulation + variables**2 * (variables + len(blocking.rows) * core.ny)

    @np.errstate(all="ignore")
    def step(self, request: StepRequest) -> Step:
        allowed = request.time_limit or self.design.time_limit
        deadline = time.perf_counter() + allowed
        asked = demand.read(request, self.design, self._parts.settings)
        if request.state is None:
            last = self._estimator.first(asked)
        else:
            last = self._estimator.adopted(self._carrier.loads(request.state))
        now = self._clock(request.time, last.clock[0])
        estimate = self._estimator.update(last, asked)

        needed = self._needed(estimate.asked)
        dropped = needed & estimate.lost
        holding = bool(dropped.any() and (dropped == needed).all())
        asked = _holding(estimate.asked) if holding else _without(estimate.asked, dropped)
        carried = _retuned(estimate.carried, asked)
        loads = estimate.loads
        lasting = estimate.filter.lasting(loads.bias, loads.slope)
        to_come = loads.bias + loads.slope * estimate.filter.growth(self._parts.blocking.length)

        target = self._target(carried, asked, lasting, needed, deadline - allowed / 2)
        problem = self._problem(carried, asked, lasting, to_come, target)
        found = self._plan(problem, carried, deadline)
        plan, guaranteed = found.plan, None
        if self._hard:
            plan, guaranteed = self._safe(problem, plan, carried, asked)
        if not np.isfinite(cost := problem.cost(plan)):
            raise InputError("The model overflows on these values. Check their units.")

        carried = carried._replace(
            target_x=target.point.x,
            target_y=target.point.y,
            clock=np.array([now, carried.clock[1] + 1]),
            plan=np.concatenate([plan.inputs[: self._parts.blocking.moves], plan.inputs[-1:]]),
        )
        if plan is not found.plan:
            kept = self.behaviour.survey[0].moved(plan.inputs[-1])
            carried = carried._replace(target_x=kept.x, target_y=kept.y)
        return Outcome(
            self._parts,
            estimate._replace(asked=asked),
            needed,
            holding,
            lasting,
            target,
            self._uncertain(asked.free.tobytes(), self._pinned(asked, needed).tobytes()),
            found._replace(plan=plan._replace(outputs=plan.outputs + to_come)),
            held_back=plan is not found.plan,
        ).step(self._carrier.dumps(carried), cost, guaranteed)

    def _clock(self, now: float | None, before: float) -> float:
        period = self.design.sample_time
        if now is not None and abs(now - before - period) > self.design.jitter * period:
            raise InputError(
                f"This step comes {now - before:g} s after the last, and the model's sample time is "
                f"{period:g} s. Call once a sample. After a gap, send a step with no measurement for each "
                "sample that was skipped, or start afresh with a null state."
            )
        return before + period if now is None else now

    def _needed(self, asked: Demand) -> Mask:
        """The outputs that have a reference or a limit."""
        referenced = np.isfinite(asked.reference.low[-1]) | np.isfinite(asked.reference.high[-1])
        return referenced & (asked.settings.output_weights > 0) | asked.settings.limited

    def _pinned(self, asked: Demand, needed: Mask) -> Mask:
        """The outputs whose steady state has no freedom."""
        reference, weighted = asked.reference, asked.settings.output_weights > 0
        return (reference.low[-1] == reference.high[-1]) & weighted | needed & self.behaviour.level

    def _limits(self, asked: Demand, load: Array | float) -> Box:
        """On the model's outputs. Hard limits allow for any load already."""
        limits = asked.settings.outputs
        if not self._hard:
            return Box(limits.low - load, limits.high - load)
        clearance = np.minimum(_CLEARANCE * self.behaviour.output_span, (limits.high - limits.low) / 2)
        return Box(limits.low + clearance, limits.high - clearance)

    def _target(self, last: Carried, asked: Demand, lasting: Array, needed: Mask, deadline: float) -> Found:
        inputs, final, behaviour = asked.settings.inputs, asked.forecast[-1], self.behaviour
        problem = TargetProblem(
            behaviour,
            asked.settings,
            free=np.flatnonzero(asked.free),
            allowed=Box(np.where(asked.free, inputs.low, final), np.where(asked.free, inputs.high, final)),
            load=lasting,
            balanced=needed & behaviour.level,
            limits=self._limits(asked, lasting),
            reference=Box(asked.reference.low[-1] - lasting, asked.reference.high[-1] - lasting),
            uncertain=self._uncertain(asked.free.tobytes(), self._pinned(asked, needed).tobytes()),
        )
        system = behaviour.survey[0].system
        return problem.solve(Equilibrium(system, last.plan[-1], last.target_x, last.target_y), deadline)

    def _problem(
        self, now: Carried, asked: Demand, lasting: Array, to_come: Array, target: Found
    ) -> PlanProblem:
        shape, settings = self._shape(asked.free.tobytes()), asked.settings
        free, rows = shape.free, shape.skipped + len(to_come)
        limits, weights = settings.inputs[free], now.move_weights[free]
        since_swap = now.clock[1]
        leeway = _SWAP_MOVE * 2**since_swap if since_swap < _SWAP_STEPS else 1.0
        return PlanProblem(
            shape,
            state=now.x,
            levels=now.modelled[0],
            held=lengthened(np.where(asked.free, target.point.u, asked.forecast), rows),
            bands=self._bands(asked, target.point.y + lasting, target.point.y, to_come),
            near_target=target.near,
            applied=asked.applied[free],
            limits=limits,
            rate=settings.rates[free],
            move_weight=weights,
            pull=weights * self._pull[free] * settings.optimises,
            leeway=leeway * (limits.high - limits.low),
        )

    def _bands(self, asked: Demand, steady: Array, modelled: Array, to_come: Array) -> list[Band]:
        """The reference and the limits, on the model's outputs. Both give way to meet the target."""
        settings, level, rows = asked.settings, self.behaviour.level, len(to_come)
        scale, low, high = self.behaviour.output_span**-2, asked.reference.low, asked.reference.high
        final = (low == low[-1]) & (high == high[-1])
        shift = final * ~level * (steady - np.minimum(np.maximum(steady, low[-1]), high[-1]))
        low, high = low + shift, high + shift
        if level.any():
            ends = np.array([low, high])
            inside = np.clip(ends, settings.outputs.low, settings.outputs.high)
            low, high = np.where(level & np.isfinite(ends), inside, ends)
        weight = (settings.output_weights * scale)[None].repeat(rows, axis=0)
        bands = [Band(lengthened(low, rows) - to_come, lengthened(high, rows) - to_come, weight)]
        if settings.limited.any():
            rest = np.where(level, np.nan, modelled if self._hard else steady)
            load, limits = np.zeros_like(to_come) if self._hard else to_come, self._limits(asked, 0.0)
            weight = settings.limited * self.design.limit_weight * settings.output_weights.max() * scale
            low, high = np.fmin(limits.low, rest) - load, np.fmax(limits.high, rest) - load
            bands.append(Band(low, high, weight[None].repeat(rows, axis=0)))
        return bands

    def _plan(self, problem: PlanProblem, last: Carried, deadline: float) -> Descent:
        """A new plan if it is the cheaper, and else the last one, shifted."""
        free, moves = problem.shape.free, self._parts.blocking.moves
        began = time.perf_counter()
        shifted = problem.plan(lengthened(last.plan, moves + 1)[1:, free])
        # What follows the solver's last look at the clock takes about as long as three such simulations.
        deadline -= 3 * (time.perf_counter() - began)
        if not len(free):
            return Descent(shifted, "ok", 0)
        found = problem.descend(shifted, deadline)
        saving = problem.cost(shifted) - problem.cost(found.plan)
        better = saving > 0 and found.iterations > 0
        # The proof of convergence counts from the last change of target, so no earlier plan needs its test.
        if better and np.array_equal(problem.held[-1], last.plan[-1]) and not self.design.integrating:
            beyond = [Band(*(part[-1] for part in band)) for band in problem.bands]
            better = self._parts.terminal.improves(found.plan, shifted, saving, beyond, deadline)
        return found if better else found._replace(plan=shifted)

    def _safe(self, problem: PlanProblem, new: Plan, last: Carried, asked: Demand) -> tuple[Plan, bool]:
        """As much of the way from the last plan and its target to the new as is proved to keep the limits."""
        free, moves, old = problem.shape.free, self._parts.blocking.moves, problem.held.copy()
        path = lengthened(last.plan, len(old) + 1)[1:, free]
        old[:, free] = np.clip(path, problem.limits.low, problem.limits.high)
        old[:moves, free] = within_limits(path[:moves], problem.applied, problem.limits, problem.rate)
        for share in _SAFE_SHARES:
            plan = new if share == 1 else problem.simulated(old + share * (new.inputs - old))
            if self._parts.terminal.keeps(plan, asked.settings.outputs):
                return plan, np.vstack([asked.applied, plan.inputs]) in asked.settings.certified
        return new, False

    def _shape_for(self, free: bytes) -> Shape:
        return Shape(self.model, self._parts.blocking, np.flatnonzero(np.frombuffer(free, bool)))

    def _uncertain_for(self, free: bytes, pinned: bytes) -> Uncertain:
        inputs, outputs = np.frombuffer(free, bool), np.frombuffer(pinned, bool)
        return Uncertain.of(self.behaviour.gain[:, inputs], self._parts.gain_errors[:, :, inputs], outputs)


def _holding(asked: Demand) -> Demand:
    inputs = asked.settings.inputs
    forecast = np.where(asked.free, np.clip(asked.applied, inputs.low, inputs.high), asked.forecast)
    return asked._replace(forecast=forecast, free=np.zeros_like(asked.free))


def _without(asked: Demand, dropped: Mask) -> Demand:
    """Their references go. Their limits stay, on the model's word, so that no cost is chased past them."""
    if not dropped.any():
        return asked
    low, high = asked.reference.low, asked.reference.high
    return asked._replace(reference=Box(np.where(dropped, -np.inf, low), np.where(dropped, np.inf, high)))


def _retuned(last: Carried, asked: Demand) -> Carried:
    """With this step's weights, and a swap counted from now if they are much changed."""
    moves, outputs = tuning.lighter(asked.settings.move_weights, asked.speed), asked.settings.output_weights
    ratios = np.concatenate([moves / last.move_weights, outputs / last.output_weights])
    # A swap that is under way is not begun again, or weights that change at every step would never act.
    swapped = last.clock[1] >= _SWAP_STEPS and (np.abs(np.log(ratios)) > _RETUNED).any()
    clock = np.array([last.clock[0], 0.0]) if swapped else last.clock
    return last._replace(move_weights=moves, output_weights=outputs, clock=clock)
