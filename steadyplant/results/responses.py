"""How the outputs answer the inputs around an operating point."""

import polars as pl

from steadyplant.analysis import gains, linearization
from steadyplant.plots.chart import Chart
from steadyplant.plots.responses import responses_chart
from steadyplant.plots.wording import counted, duration, number, signed, span
from steadyplant.results.result import Plotted, Result, path_frame
from steadyplant.results.summary import Summary


def _at(inputs: dict[str, float]) -> str:
    return ", ".join(f"{name} = {number(level)}" for name, level in inputs.items())


class Gains(Plotted, gains.Gains):
    """`gains[OUTPUT][INPUT]` describes each path. `plot()` shows the matrix of step responses."""

    def _summary(self) -> Summary:
        rows = [
            (
                f"{name} to {output}",
                signed(path.gain),
                span(path.gain_spread),
                duration(path.dead_time),
                duration(path.settling_time),
            )
            for output, paths in self.gains.items()
            for name, path in paths.items()
        ]
        header = ("", "Gain", "Interval", "Dead time", "Settles in")
        return Summary(f"Gains at {_at(self.operating_point)}", rows, header, self._cautions())

    def to_frame(self) -> pl.DataFrame:
        """A row for each path, with its single numbers, and each interval as `_low` and `_high`."""
        return path_frame(self.gains)

    def _chart(self) -> Chart:
        return responses_chart(self)


class Linearization(Result, linearization.Linearization):
    """dx+ = A dx + B du, dy = C dx + D du around an equilibrium, in the plant's units."""

    def _summary(self) -> Summary:
        rows = [
            (self._labelled(name), number(level), *map(signed, self.steady_gain[name].values()))
            for name, level in self.outputs.items()
        ]
        header = ("", "At rest", *(f"Gain from {name}" for name in self.inputs))
        size = f"{counted(len(self.state), 'state')}, spectral radius {number(self.spectral_radius, 6)}"
        return Summary(f"Linearisation at {_at(self.inputs)}: {size}", rows, header, self._cautions())
