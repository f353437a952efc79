"""Trying a controller in closed loop, with a model as the plant."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from steadyplant.analysis.uncertainty import Uncertainty
from steadyplant.base.arrays import Array
from steadyplant.base.names import listing
from steadyplant.base.schema import Schema
from steadyplant.base.signals import by_name, to_columns
from steadyplant.control.baseline import Baseline, Law
from steadyplant.control.controller import Controller
from steadyplant.control.demand import table, zones
from steadyplant.control.design import Design
from steadyplant.control.spec import MAX_SERIES, Number, Series, Status, StepRequest, Zone
from steadyplant.control.trial_plant import Departures, TrialPlant
from steadyplant.errors import InputError, LimitError
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import MAX_DELAY
from steadyplant.stability.intervals import Box

MAX_VALUES = 2_000_000
"""Steps times signals times plants."""
_NO_BASELINE = "There is no baseline: no output has a set point, or no PI settings damp the loops."
_AT_REST = 0.1
"""The last share of a trial, over which the offset is taken."""


class Scenario(Schema):
    """Each series has a value for each sample, and holds its last."""

    steps: int = Field(ge=1, le=MAX_SERIES, description="Samples that the loop runs for.")
    reference: dict[str, Series | Zone] = Field(description="Set points or zones. Other outputs are free.")
    preview: bool = Field(
        False, description="Whether the controller sees references and disturbances coming."
    )
    start: dict[str, Number] = Field(
        {}, description="The plant starts at rest under these inputs. By default the middle of their limits."
    )
    disturbances: dict[str, Series] = Field(
        {}, description="The measured ones, and any inputs of the plant that the controller does not know."
    )
    offsets: dict[str, Series] = Field(
        {}, description="Unmeasured disturbances, added to an input on its way in or to an output."
    )
    gains: dict[str, Series] = Field(
        {}, description="Factors on the effect of each input's distance from its start. By default 1."
    )
    delays: dict[str, Annotated[int, Field(ge=0, le=MAX_DELAY)]] = Field(
        {}, description="Samples that are added to each input's dead time."
    )
    draws: int = Field(
        0,
        ge=0,
        le=20,
        description="Further plants to run it on, drawn from the uncertainty of the plant's model.",
    )
    baseline: bool = Field(True, description="Whether PI loops run the same scenario, for comparison.")
    noise: dict[str, Number] = Field({}, description="The standard deviation of each measurement's noise.")
    seed: int = Field(0, ge=0, lt=2**63, description="Of the noise.")


class OutputScore(Schema):
    """Of the true output's distance from its set point or zone."""

    rmse: float
    mean_absolute_error: float
    offset: float
    """The mean over the last tenth of the trial."""
    limit_excess: float
    """The furthest that it went beyond a limit."""


class InputScore(Schema):
    travel: float
    """The sum of the sizes of its moves."""
    largest_move: float
    share_at_limit: float


class LoopScores(Schema):
    outputs: dict[str, OutputScore]
    inputs: dict[str, InputScore]


class BaselineScores(LoopScores):
    pairing: dict[str, str]
    """The input that each output's PI loop moves."""


class Contest(LoopScores):
    """The controller's scores on one plant."""

    baseline: BaselineScores | None = None


class TrialScores(Contest):
    statuses: dict[Status, int]
    median_step_seconds: float
    draws: list[Contest] = []
    """The same scenario on each plant that was drawn from the model's uncertainty."""
    notes: list[str] = []


class Signals(Schema):
    """In row k, the outputs are measured first, and the inputs are the answer to them."""

    inputs: dict[str, list[float]]
    outputs: dict[str, list[float]]


class Trajectories(Signals):
    time: list[float]
    measurements: dict[str, list[float]]
    status: list[Status]
    baseline: Signals | None = None


class _Run(NamedTuple):
    inputs: Array
    """(steps, the plant's inputs)."""
    outputs: Array
    """(steps, the controller's outputs), without the noise."""


class _Taken(NamedTuple):
    status: Status
    within_certificate: bool
    within_data: bool
    seconds: float


@dataclass(frozen=True)
class Trial:
    """A scenario as arrays with a row a sample, once it is seen to fit the controller and the plant."""

    controller: Controller
    plant: ModelCore
    scenario: Scenario
    reference: Box
    inputs: Array
    """Of the plant: the disturbances, and where the others start."""
    departures: Departures
    output_offsets: Array
    noise: Array

    @classmethod
    def of(cls, controller: Controller, plant: ModelCore, scenario: Scenario) -> "Trial":
        design, names, steps = controller.design, plant.definition.inputs, scenario.steps
        _require_match(design, plant)
        if steps * len(names + design.outputs) * (1 + scenario.draws) > MAX_VALUES:
            raise LimitError(
                f"A trial may have {MAX_VALUES:,} values, steps times signals times plants. Give fewer steps."
            )
        if scenario.draws and Uncertainty.of(plant) is None:
            raise InputError(
                "The plant's model was not fitted here, so it has no uncertainty to draw from. Leave out "
                "`draws`, and give `gains` or `delays` instead."
            )
        others = [name for name in names if name not in design.inputs]
        disturbances = by_name(scenario.disturbances, others, "disturbance")
        if absent := [name for name in others if name not in disturbances]:
            raise InputError(f"`disturbances` lacks {listing(absent)}. Give a value or a series for each.")
        middle = {name: sum(ends) / 2 for name, ends in design.input_limits.items()}
        start = middle | by_name(scenario.start, design.inputs, "manipulated input")
        offsets = by_name(scenario.offsets, names + design.outputs, "signal")
        deviations = table(by_name(scenario.noise, design.outputs, "output"), design.outputs, steps)
        if (deviations < 0).any():
            raise InputError("A `noise` is negative. Give its standard deviation, from 0 up.")
        return cls(
            controller=controller,
            plant=plant,
            scenario=scenario,
            reference=zones(scenario.reference, design.outputs, steps + design.horizon),
            inputs=table(start | disturbances, names, steps + design.horizon),
            departures=Departures(
                offsets=table(offsets, names, steps),
                gains=table(by_name(scenario.gains, names, "input"), names, steps, 1.0),
                delays=table(by_name(scenario.delays, names, "input"), names, 1)[0].astype(int),
            ),
            output_offsets=table(offsets, design.outputs, steps),
            noise=np.random.default_rng(scenario.seed).normal(0.0, deviations),
        )

    def run(
        self, report: Callable[[float], None] = lambda fraction: None
    ) -> tuple[Trajectories, TrialScores]:
        design, steps, errors = self.controller.design, self.scenario.steps, self._drawn_errors()
        taken: list[list[_Taken]] = [[] for _ in errors]
        runs, rivals = [], []
        for done, error in enumerate(errors):

            def advance(k: int, done: int = done) -> None:
                report((done + k / steps) / len(errors))

            runs.append(self._loop(self._predictive(taken[done], advance), error))
            rivals.append(
                self._loop(self._baseline.law(self.reference.low), error) if self._baseline else None
            )
        own, *drawn = (self._contest(run, rival) for run, rival in zip(runs, rivals, strict=True))
        statuses = [step.status for step in taken[0]]
        trajectories = Trajectories(
            **dict(self._signals(runs[0])),
            time=np.round(np.arange(steps) * design.sample_time, 12).tolist(),
            measurements=to_columns(runs[0].outputs + self.noise, design.outputs),
            status=statuses,
            baseline=rivals[0] and self._signals(rivals[0]),
        )
        scores = TrialScores(
            **dict(own),
            statuses=Counter(statuses),
            median_step_seconds=np.median([step.seconds for step in taken[0]]),
            draws=drawn,
            notes=_notes(taken[0]) + [_NO_BASELINE] * (self.scenario.baseline and not self._baseline),
        )
        return trajectories, scores

    def _drawn_errors(self) -> list[Array | None]:
        """Of each plant's step responses. The first plant is the model itself."""
        if not self.scenario.draws:
            return [None]
        uncertainty = Uncertainty.of(self.plant, self.inputs[0])
        assert uncertainty is not None
        rows = 2 * len(self.controller.behaviour.steps) + 1
        return [None, *uncertainty.step_errors(rows)[: self.scenario.draws]]

    @cached_property
    def _moved(self) -> list[int]:
        return [self.plant.definition.inputs.index(name) for name in self.controller.design.inputs]

    @cached_property
    def _baseline(self) -> Baseline | None:
        set_points = (self.reference.low == self.reference.high).all(axis=0)
        return Baseline.of(self.controller, set_points) if self.scenario.baseline else None

    def _loop(self, law: Law, step_errors: Array | None) -> _Run:
        steps, moved = self.scenario.steps, self._moved
        seen = [self.plant.definition.outputs.index(name) for name in self.controller.design.outputs]
        inputs, outputs = self.inputs[:steps].copy(), np.empty_like(self.noise)
        plant = TrialPlant(self.plant, inputs[0], self.departures, step_errors)
        for k in range(steps):
            outputs[k] = plant.outputs[seen] + self.output_offsets[k]
            if not (np.abs(outputs[k]) < 1e20).all():
                raise InputError(f"The plant diverged at step {k}. Use a certified model as the plant.")
            inputs[k, moved] = law(k, outputs[k] + self.noise[k], inputs[max(k - 1, 0), moved])
            plant.advance(inputs[k])
        return _Run(inputs, outputs)

    def _predictive(self, taken: list[_Taken], report: Callable[[int], None]) -> Law:
        """The controller, which adds each of its steps to `taken`."""
        state = None

        def law(k: int, measurement: Array, applied: Array) -> Array:
            nonlocal state
            if k % 50 == 0:
                report(k)
            request = self._request(k, measurement, applied, state)
            began = time.perf_counter()
            step = self.controller.step(request)
            seconds = time.perf_counter() - began
            taken.append(_Taken(step.status, step.within_certificate, step.within_data, seconds))
            state = step.state
            return np.array(list(step.input.values()))

        return law

    def _signals(self, run: _Run) -> Signals:
        return Signals(
            inputs=to_columns(run.inputs, self.plant.definition.inputs),
            outputs=to_columns(run.outputs, self.controller.design.outputs),
        )

    def _contest(self, run: _Run, rival: _Run | None) -> Contest:
        def scores(run: _Run) -> dict[str, Any]:
            inputs = np.vstack([self.inputs[0], run.inputs])[:, self._moved]
            return {"outputs": self._output_scores(run.outputs), "inputs": self._input_scores(inputs)}

        if rival is None or self._baseline is None:
            return Contest(**scores(run))
        return Contest(
            **scores(run), baseline=BaselineScores(**scores(rival), pairing=self._baseline.pairing)
        )

    def _request(self, k: int, measurement: Array, applied: Array, state: str | None) -> StepRequest:
        design, names = self.controller.design, self.plant.definition.inputs
        preview, ahead = self.scenario.preview, design.horizon if self.scenario.preview else 1
        coming = self.reference[k + preview : k + preview + ahead]
        return StepRequest(
            measurement=dict(zip(design.outputs, measurement.tolist(), strict=True)),
            applied=dict(zip(design.inputs, applied.tolist(), strict=True)),
            reference={
                name: Zone(low=_finite(coming.low[:, i]), high=_finite(coming.high[:, i]))
                for i, name in enumerate(design.outputs)
            },
            disturbances={
                n: self.inputs[k : k + ahead, names.index(n)].tolist() for n in design.disturbances
            },
            state=state,
        )

    def _output_scores(self, outputs: Array) -> Mapping[str, OutputScore]:
        design, reference = self.controller.design, self.reference[: len(outputs)]
        errors = outputs - np.clip(outputs, reference.low, reference.high)
        return {
            name: OutputScore(
                rmse=np.sqrt(np.mean(error**2)),
                mean_absolute_error=np.abs(error).mean(),
                offset=error[int((1 - _AT_REST) * len(error)) :].mean(),
                limit_excess=np.abs(y - np.clip(y, *design.output_limits.get(name, (None, None)))).max(),
            )
            for name, y, error in zip(design.outputs, outputs.T, errors.T, strict=True)
        }

    def _input_scores(self, inputs: Array) -> Mapping[str, InputScore]:
        """Of the manipulated inputs, with a first row for where they started."""
        design = self.controller.design
        return {
            name: InputScore(
                travel=np.abs(np.diff(u)).sum(),
                largest_move=np.abs(np.diff(u)).max(),
                share_at_limit=np.mean(
                    np.abs(u[1:, None] - design.input_limits[name]).min(axis=1) <= 1e-6 * design.spans[name]
                ),
            )
            for name, u in zip(design.inputs, inputs.T, strict=True)
        }


def _require_match(design: Design, plant: ModelCore) -> None:
    known = plant.definition
    absent = [name for name in design.inputs + design.disturbances if name not in known.inputs]
    if absent := absent + [name for name in design.outputs if name not in known.outputs]:
        raise InputError(
            f"The plant's model lacks {listing(absent)}. Choose one with the controller's signals."
        )
    if not np.isclose(known.sample_time, design.sample_time, rtol=1e-3, atol=0):
        raise InputError(
            f"The plant's model has a sample time of {known.sample_time:g} s, and the controller one of "
            f"{design.sample_time:g} s. Choose a model with the same."
        )


def _notes(taken: list[_Taken]) -> list[str]:
    outside = {
        "the certified range": sum(not step.within_certificate for step in taken),
        "the range of the data": sum(not step.within_data for step in taken),
    }
    return [
        f"The loop is outside {where} in {n:,} of {len(taken):,} steps." for where, n in outside.items() if n
    ]


def _finite(values: Array) -> list[float] | None:
    return values.tolist() if np.isfinite(values[0]) else None
