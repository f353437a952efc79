"""Outputs over time."""

from collections.abc import Mapping, Sequence

import polars as pl

from steadyplant.base.record import Record
from steadyplant.base.signals import to_columns
from steadyplant.errors import InputError
from steadyplant.estimation import schemas
from steadyplant.models import core, flow
from steadyplant.plots.chart import Chart
from steadyplant.plots.forecast import forecast_chart
from steadyplant.plots.wording import counted, number, span
from steadyplant.results.result import Plotted, Result, timed_frame
from steadyplant.results.summary import Summary


def _extremes(result: Result, title: str, outputs: Mapping[str, Sequence[float]]) -> Summary:
    rows = [
        (result._labelled(name), number(y[0]), number(y[-1]), number(min(y)), number(max(y)))
        for name, y in outputs.items()
    ]
    return Summary(title, rows, ("", "First", "Last", "Least", "Most"), result._cautions())


class Simulation(Plotted, core.Simulation):
    """Free-run `outputs` by name, row for row with the inputs, and the `state` after the last row."""

    _rows: Record

    def _summary(self) -> Summary:
        return _extremes(self, f"Simulation of {counted(len(self._rows), 'row')}", self.outputs)

    def to_frame(self) -> pl.DataFrame:
        """The time in seconds, the inputs and the simulated outputs."""
        inputs = to_columns(self._rows.inputs, self._model.definition.inputs)
        return timed_frame(self._rows.time, inputs | self.outputs)

    def _chart(self) -> Chart:
        return forecast_chart(self._model.definition, self._rows, self.outputs)


class Prediction(Plotted, schemas.Prediction):
    """The `estimate` of the outputs now, and a forecast, `outputs`, between `low` and `high`."""

    _rows: Record

    def _summary(self) -> Summary:
        def last(name: str) -> tuple[str, str]:
            ends = (self.low[name][-1], self.high[name][-1]) if self.low and self.high else None
            return number(self.outputs[name][-1]), span(ends)

        intervals, planned = self.estimate_interval or {}, len(self._rows)
        rows = [
            (self._labelled(name), number(self.estimate.get(name)), span(intervals.get(name)))
            + (last(name) if planned else ())
            for name in self._model.definition.outputs
        ]
        interval = "Interval" if self.level is None else f"{100 * self.level:g} % interval"
        header = ("", "Now", interval, *([f"After {counted(planned, 'row')}", interval] if planned else []))
        return Summary("Prediction", rows, header, [*self._cautions(), *self.notes])

    def to_frame(self) -> pl.DataFrame:
        """The seconds since the first planned row, and each output with its `_low` and `_high`."""
        ends = {"low": self.low or {}, "high": self.high or {}}
        bands = {f"{name}_{end}": y for end, signals in ends.items() for name, y in signals.items()}
        return timed_frame(self._rows.time, self.outputs, bands)

    def _chart(self) -> Chart:
        if not len(self._rows):
            raise InputError("There is no forecast to draw. Give `predict` the planned inputs.")
        interval = (self.low, self.high) if self.low and self.high else None
        return forecast_chart(self._model.definition, self._rows, self.outputs, interval)


class Trajectory(Result, flow.FlowAnswer):
    """The `outputs` of a model in continuous time, at the times that were asked for."""

    _times: list[float]

    def _summary(self) -> Summary:
        return _extremes(self, f"Flow at {counted(len(self._times), 'time')}", self.outputs)

    def to_frame(self) -> pl.DataFrame:
        """The time in seconds, and the outputs."""
        return timed_frame(self._times, self.outputs)
