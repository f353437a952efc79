"""Before a model and after it: the plant test, a change of the plant, and a new model beside the old."""

from collections.abc import Mapping

import polars as pl

from steadyplant import monitoring, planning
from steadyplant.models.core import ModelCore
from steadyplant.plots.change import change_chart
from steadyplant.plots.chart import Chart
from steadyplant.plots.overlay import overlaid_responses, responses_alike
from steadyplant.plots.plan import plan_chart
from steadyplant.plots.wording import counted, duration, number, signed, span
from steadyplant.results.result import Plotted, path_frame, timed_frame
from steadyplant.results.summary import Summary


class PlantTest(Plotted, planning.PlantTest):
    """The `inputs` to apply at each `time`, and the `grades` to expect of a model of that test."""

    _units: Mapping[str, str | None]

    def _summary(self) -> Summary:
        rows = [(f"Grades of {output}", *grades.values()) for output, grades in self.grades.items()]
        title = f"Plant test of {counted(self.samples, 'sample')}, or {duration(self.duration)}"
        return Summary(title, rows, ("", *next(iter(self.grades.values()))), self.notes)

    def to_frame(self) -> pl.DataFrame:
        """The time in seconds, the inputs and the predicted outputs."""
        return timed_frame(self.time, self.inputs | self.outputs)

    def _chart(self) -> Chart:
        return plan_chart(self, self._units)


class Change(Plotted, monitoring.Change):
    """Whether the plant has changed since the model was fitted, with each gain's ratio to the model's."""

    def _summary(self) -> Summary:
        rows = [
            (f"{name} to {output}", number(found.ratio, 3), span(found.interval))
            for output, ratios in self.gain_ratios.items()
            for name, found in ratios.items()
            if found is not None
        ]
        header = ("", "Gain over the model's", "95 % interval") if rows else ()
        return Summary(f"Change: {self.verdict}", rows, header, self.reasons)

    def to_frame(self) -> pl.DataFrame:
        """A row for each path."""
        return path_frame(self.gain_ratios)

    def _chart(self) -> Chart:
        return change_chart(self)


class Comparison(Plotted, monitoring.Comparison):
    """A model's gains and verdict beside an older one's. `plot()` shows the step responses of both."""

    _old: ModelCore

    def _summary(self) -> Summary:
        rows = [
            (f"{name} to {output}", signed(gain.old), signed(gain.new), number(gain.ratio, 3))
            for output, gains in self.gains.items()
            for name, gain in gains.items()
        ]
        return Summary("Gains", rows, ("", "Old", "New", "Ratio"), [self.summary])

    def to_frame(self) -> pl.DataFrame:
        """A row for each path."""
        return path_frame(self.gains)

    def _chart(self) -> Chart:
        found = responses_alike([self._model, self._old])
        return overlaid_responses(["New", "Old"], found, self._model.definition.units)
