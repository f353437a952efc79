"""Trying a controller in closed loop, with a model as the plant."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from steadyplant.base.arrays import Array
from steadyplant.base.names import listing
from steadyplant.base.schema import Schema
from steadyplant.base.signals import by_name, to_columns
from steadyplant.control.controller import Controller
from steadyplant.control.demand import table, zones
from steadyplant.control.design import Design
from steadyplant.control.spec import MAX_SERIES, Number, Series, Status, StepRequest, Zone
from steadyplant.errors import InputError, LimitError
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box

MAX_VALUES = 2_000_000
"""Steps times signals."""
_AT_REST = 0.1
"""The last share of a trial, over which the offset is taken."""


class Scenario(Schema):
    """Each series has a value for each sample, and holds its last."""

    steps: int = Field(ge=1, le=MAX_SERIES)
    reference: dict[str, Series | Zone]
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
    noise: dict[str, Number] = Field({}, description="The standard deviation of each measurement's noise.")
    seed: int = Field(0, ge=0, lt=2**63)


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


class TrialScores(Schema):
    outputs: dict[str, OutputScore]
    inputs: dict[str, InputScore]
    statuses: dict[Status, int]
    median_step_seconds: float


class Trajectories(Schema):
    """In row k, the outputs are measured first, and the inputs are the controller's answer to them."""

    time: list[float]
    inputs: dict[str, list[float]]
    outputs: dict[str, list[float]]
    measurements: dict[str, list[float]]
    status: list[Status]


@dataclass(frozen=True)
class Trial:
    """A scenario as arrays with a row a sample, once it is seen to fit the controller and the plant."""

    controller: Controller
    plant: ModelCore
    scenario: Scenario
    reference: Box
    inputs: Array
    """Of the plant: the disturbances, and where the others start."""
    input_offsets: Array
    output_offsets: Array
    noise: Array

    @classmethod
    def of(cls, controller: Controller, plant: ModelCore, scenario: Scenario) -> "Trial":
        design, names, steps = controller.design, plant.definition.inputs, scenario.steps
        _require_match(design, plant)
        if steps * len(names + design.outputs) > MAX_VALUES:
            raise LimitError(
                f"A trial may have {MAX_VALUES:,} values, steps times signals. Give fewer steps."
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
            raise InputError("A noise is negative. Give its standard deviation, from 0 up.")
        return cls(
            controller=controller,
            plant=plant,
            scenario=scenario,
            reference=zones(scenario.reference, design.outputs, steps + design.horizon),
            inputs=table(start | disturbances, names, steps + design.horizon),
            input_offsets=table(offsets, names, steps),
            output_offsets=table(offsets, design.outputs, steps),
            noise=np.random.default_rng(scenario.seed).normal(0.0, deviations),
        )

    def run(
        self, report: Callable[[float], None] = lambda fraction: None
    ) -> tuple[Trajectories, TrialScores]:
        design, steps, plant = self.controller.design, self.scenario.steps, self.plant
        moved = [plant.definition.inputs.index(name) for name in design.inputs]
        seen = [plant.definition.outputs.index(name) for name in design.outputs]
        inputs, outputs = self.inputs[:steps].copy(), np.empty_like(self.noise)
        statuses, seconds, state = [], [], None
        acting = inputs[0] + self.input_offsets[0]
        y, x = _advance(plant, plant.rest(acting), acting)
        for k in range(steps):
            outputs[k] = y[seen] + self.output_offsets[k]
            if not (np.abs(outputs[k]) < 1e20).all():
                raise InputError(f"The plant diverged at step {k}. Use a certified model as the plant.")
            request = self._request(k, outputs[k] + self.noise[k], inputs[max(k - 1, 0), moved], state)
            began = time.perf_counter()
            step = self.controller.step(request)
            seconds.append(time.perf_counter() - began)
            inputs[k, moved], state = list(step.input.values()), step.state
            statuses.append(step.status)
            y, x = _advance(plant, x, inputs[k] + self.input_offsets[k])
            if k % 200 == 0:
                report(k / steps)
        trajectories = Trajectories(
            time=np.round(np.arange(steps) * design.sample_time, 12).tolist(),
            inputs=to_columns(inputs, plant.definition.inputs),
            outputs=to_columns(outputs, design.outputs),
            measurements=to_columns(outputs + self.noise, design.outputs),
            status=statuses,
        )
        scores = TrialScores(
            outputs=self._output_scores(outputs),
            inputs=self._input_scores(np.vstack([self.inputs[0], inputs])[:, moved]),
            statuses=Counter(statuses),
            median_step_seconds=np.median(seconds),
        )
        return trajectories, scores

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


def _advance(plant: ModelCore, x: Array, u: Array) -> tuple[Array, Array]:
    """The first outputs that can show the input u, and the state one sample on."""
    outputs, states = plant.simulator.trajectory(np.array([u, u]), x)
    return outputs[0 if plant.definition.feedthrough else 1], states[1]


def _finite(values: Array) -> list[float] | None:
    return values.tolist() if np.isfinite(values[0]) else None
