"""What the templates show: results together with their figures."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from steadyplant.analysis.gains import Gain, Gains, gains
from steadyplant.base.signals import by_name
from steadyplant.control.demand import table
from steadyplant.control.design import Design
from steadyplant.control.trial import Scenario, Trajectories, TrialScores
from steadyplant.errors import InputError
from steadyplant.families.family import Continuous
from steadyplant.models.core import ModelCore
from steadyplant.models.report import Scores
from steadyplant.plots.chart import Chart, View
from steadyplant.plots.envelope import envelope_chart
from steadyplant.plots.fit import Comparison, fit_chart, residual_chart
from steadyplant.plots.loop import loop_chart
from steadyplant.plots.responses import frequency_chart, range_chart, responses_chart
from steadyplant.verification.results import Mismatch, ReachableSet, Robustness


@dataclass(frozen=True)
class Responses:
    """How a model answers its inputs, at one operating point."""

    gains: Gains
    steps: Chart
    bode: list[Chart]
    """The magnitudes and the phases, if the model has them."""
    over_range: Chart | None

    @classmethod
    def of(cls, model: ModelCore, found: Gains) -> "Responses":
        bode = [frequency_chart(found), frequency_chart(found, "phase")] if found.frequencies else []
        return cls(found, responses_chart(found, model.definition.units), bode, range_chart(found))

    @property
    def paths(self) -> list[Gain]:
        return [path for row in self.gains.gains.values() for path in row.values()]


@dataclass(frozen=True)
class Sections:
    """Of a model by itself. One that does not apply is None."""

    model: ModelCore
    responses: Responses | None
    tested: bool
    """Whether `fit` shows test rows."""
    fit: Chart | None
    residuals: Chart | None

    @classmethod
    def of(cls, model: ModelCore, comparison: Comparison | None) -> "Sections":
        held_out = model.report.scores.test or model.report.scores.validation
        correlated = held_out and all(output.input_correlation for output in held_out.outputs.values())
        return cls(
            model,
            _usual_responses(model),
            tested=bool(comparison and comparison.tested),
            fit=shown_fit(model, comparison, View()) if comparison else None,
            residuals=residual_chart(held_out) if held_out and correlated else None,
        )


def shown_fit(model: ModelCore, comparison: Comparison, view: View) -> Chart:
    """The test's scores stand beside the test rows only."""
    return fit_chart(model, comparison, view, None if comparison.tested else Scores(fit=None, outputs={}))


def _usual_responses(model: ModelCore) -> Responses | None:
    """None if the model has no rest to start from, or diverges."""
    if isinstance(model.definition.architecture, Continuous) and not model.certificate.claim.certified:
        return None
    with suppress(InputError):
        return Responses.of(model, gains(model))
    return None


@dataclass(frozen=True)
class Verified:
    """A verification of a model."""

    model: ModelCore
    result: ReachableSet | Robustness | Mismatch
    name: str = "Verification"

    @property
    def chart(self) -> Chart:
        return envelope_chart(self.model, self.result)


@dataclass(frozen=True)
class Tried:
    """A closed-loop run of a controller that was designed on `model`."""

    model: ModelCore
    design: Design
    scenario: Scenario
    trajectories: Trajectories
    scores: TrialScores
    name: str = "Closed-loop run"
    plant: str | None = None
    """The name of the model that stood for the plant, if it was another."""

    def chart(self, view: View | None = None) -> Chart:
        units = self.model.definition.units
        return loop_chart(self.design, self.scenario, self.trajectories, units, view or View())

    @property
    def steered(self) -> list[str]:
        """The outputs that have a set point or a zone. The others are free, and have no error."""
        return list(by_name(self.scenario.reference, self.design.outputs, "output"))

    def over_draws(self, output: str, figure: str, by_pi: bool = False) -> tuple[float, float] | None:
        """The least and the greatest of a score, over the plants that were drawn."""
        loops = [draw.baseline if by_pi else draw for draw in self.scores.draws]
        found = [getattr(loop.outputs[output], figure) for loop in loops if loop]
        return (min(found), max(found)) if found else None

    @property
    def beyond_certificate(self) -> list[str]:
        certificate = self.model.certificate
        return [] if certificate.any_input else self._beyond(certificate.input_range)

    @property
    def beyond_data(self) -> list[str]:
        return self._beyond(self.model.report.data_range)

    def _beyond(self, ranges: dict[str, tuple[float, float]]) -> list[str]:
        """The signals that leave their ranges. An input counts as it reaches the plant, with its load."""
        run = self.trajectories
        loads = by_name(self.scenario.offsets, [*run.inputs, *run.outputs], "signal")
        reaching = np.transpose(list(run.inputs.values())) + table(loads, list(run.inputs), len(run.time))
        signals = dict(zip(run.inputs, reaching.T, strict=True)) | run.outputs
        return [
            name
            for name, (low, high) in ranges.items()
            if name in signals and (np.min(signals[name]) < low or np.max(signals[name]) > high)
        ]
