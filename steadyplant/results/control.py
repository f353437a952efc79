"""A predictive controller as a loop uses it, its moves and its trials; and PID loops."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import polars as pl

from steadyplant.base.keywords import is_named, spec_of
from steadyplant.base.progress import interruptible
from steadyplant.base.schema import Schema
from steadyplant.control import controller, spec, trial
from steadyplant.control.design import Design
from steadyplant.models.core import ModelCore
from steadyplant.pid import PidCertificate
from steadyplant.plots.chart import Chart, View
from steadyplant.plots.loop import loop_chart
from steadyplant.plots.wording import counted, duration, number, signed, span, words
from steadyplant.results.result import Plotted, Result, require_model, timed_frame, verdict_notes
from steadyplant.results.summary import Shown, Summary

_ASSUMPTIONS = "Each guarantee holds under assumptions, which `design.guarantees` states."


class Move(Result, spec.Step):
    """The `input` to apply now, with a `status` and `notes` on whatever is amiss."""

    def _summary(self) -> Summary:
        rows = [(self._labelled(name), number(level, 6)) for name, level in self.input.items()]
        return Summary(f"Move: {self.status}", rows, notes=self.notes)


class _Run(Schema):
    scenario: trial.Scenario
    scores: trial.TrialScores
    trajectories: trial.Trajectories


class Trial(Plotted, _Run):
    """A closed-loop run beside PI loops: its `scenario`, `scores` and `trajectories`."""

    _design: Design

    def _summary(self) -> Summary:
        scores = self.scores
        loops = {"MPC": scores, "PI": scores.baseline} if scores.baseline else {"MPC": scores}
        rows = [
            (
                f"{words(score)} of {self._labelled(name)}",
                *(number(getattr(getattr(loop, role)[name], score), 3) for loop in loops.values()),
            )
            for role, score in (("outputs", "mean_absolute_error"), ("inputs", "travel"))
            for name in getattr(scores, role)
        ]
        title = f"Trial of {counted(self.scenario.steps, 'step')}"
        return Summary(title, rows, ("", *loops), [*self._cautions(), *scores.notes])

    def to_frame(self) -> pl.DataFrame:
        """The time in seconds, the inputs, the true outputs and each step's status."""
        run = self.trajectories
        return timed_frame(run.time, run.inputs | run.outputs, {"status": run.status})

    def _chart(self) -> Chart:
        return loop_chart(
            self._design, self.scenario, self.trajectories, self._model.definition.units, View()
        )


class Controller(Shown):
    """A predictive controller, made by `Model.controller`.

    It carries `state` from step to step. Set that to None to start afresh, or to the `state` of another
    controller on the same signals to take over from it without a bump.
    """

    def __init__(self, stateless: controller.Controller) -> None:
        self.stateless = stateless
        self.state: str | None = None

    @property
    def design(self) -> Design:
        """Every setting, those that were chosen for you included, and the `guarantees`."""
        return self.stateless.design

    def step(
        self,
        measurement: Mapping[str, float | None],
        applied: Mapping[str, float],
        reference: Mapping[str, Any],
        **fields: Any,
    ) -> Move:
        """The next input. `applied` acted since the last measurement, and None or NaN is no measurement.

        Further keywords are the fields of `POST /v1/controllers/{id}/step`.

        >>> controller = model.controller()
        >>> move = controller.step({"h1": 0.65, "h2": 0.66}, {"qa": 1.6, "qb": 2.0}, {"h1": 0.7, "h2": 0.7})
        >>> move.status, list(move.input)
        ('ok', ['qa', 'qb'])
        """
        signals = {"measurement": measurement, "applied": applied, "reference": reference}
        asked = _with_nulls({"state": self.state, **signals, **fields})
        found = self.stateless.step(spec_of(spec.StepRequest, asked))
        self.state = found.state
        return Move.of(found, model=self.stateless.model)

    def trial(self, plant: ModelCore | None = None, progress: bool = True, **scenario: Any) -> Trial:
        """Run the closed loop with a model as the `plant`, by default the controller's own.

        Further keywords are the fields of `POST /v1/controllers/{id}/trials`. `state` is left as it is.

        >>> trial = model.controller().trial(steps=100, reference={"h1": 0.7, "h2": 0.7})
        >>> abs(trial.scores.outputs["h1"].offset) < 0.01
        True
        """
        model, asked = self.stateless.model, spec_of(trial.Scenario, scenario)
        with interruptible(progress) as advance:
            loop = trial.Trial.of(self.stateless, model if plant is None else require_model(plant), asked)
            trajectories, scores = loop.run(lambda done: advance(done, "running the loop"))
        return Trial.of(
            _Run(scenario=asked, scores=scores, trajectories=trajectories), model=model, design=self.design
        )

    def _summary(self) -> Summary:
        design = self.design
        rows = [("Horizon", f"{counted(design.horizon, 'sample')} of {duration(design.sample_time)}")]
        rows.append(
            ("Speed", f"{number(design.speed)}, with a modulus margin of {number(design.margin, 3, 'down')}")
        )
        limits = {**design.input_limits, **design.output_limits}
        rows += [(f"Limits of {name}", span(ends)) for name, ends in limits.items()]
        rows += [
            (words(name), "guaranteed" if claim.holds else "not guaranteed")
            for name, claim in design.guarantees
            if hasattr(claim, "holds")
        ]
        title = f"Controller of {', '.join(design.outputs)} by {', '.join(design.inputs)}"
        return Summary(title, rows, notes=[*verdict_notes(self.stateless.model), *design.notes, _ASSUMPTIONS])


class PidLoops(Result, PidCertificate):
    """The settings of the `loops`, whether they are `certified` together, and with what `gain_margin`."""

    def _summary(self) -> Summary:
        rows = [
            (
                f"{loop.output} by {loop.input}",
                signed(loop.gain),
                duration(loop.integral_time),
                duration(loop.derivative_time),
            )
            for loop in self.loops
        ]
        outcome = (
            f"certified, with a gain margin of {number(self.gain_margin, 3, 'down')}"
            if self.certified
            else "NOT certified"
        )
        notes = [*self._cautions(), *filter(None, (self.statement, self.reason))]
        return Summary(f"PID loops: {outcome}", rows, ("", "Gain", "Integral time", "Derivative time"), notes)

    def to_frame(self) -> pl.DataFrame:
        """A row for each loop."""
        return pl.DataFrame([dict(loop) for loop in self.loops])


def _with_nulls(value: Any) -> Any:
    """As the client sends it: what is not a finite number is no value."""
    if is_named(value):
        return {name: _with_nulls(entry) for name, entry in value.items()}
    return None if isinstance(value, Real) and not math.isfinite(value) else value
