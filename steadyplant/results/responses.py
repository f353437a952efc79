"""How the outputs answer the inputs around an operating point."""

from typing import TYPE_CHECKING, Literal

import polars as pl

from steadyplant.analysis import gains, linearization
from steadyplant.errors import InputError
from steadyplant.plots.responses import frequency_chart, range_chart, responses_chart
from steadyplant.plots.wording import NOTHING, counted, duration, names, number, signed, span
from steadyplant.results.result import Result, drawn, path_frame
from steadyplant.results.summary import Summary

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def _at(inputs: dict[str, float]) -> str:
    return names([f"{name} = {number(level)}" for name, level in inputs.items()], 6)


class Gains(Result, gains.Gains):
    """`gains[OUTPUT][INPUT]` describes each path.

    `plot()` shows the step responses, `plot("magnitude")` and `plot("phase")` the frequency responses, and
    `plot("range")` how each gain changes over its input's range.
    """

    def _summary(self) -> Summary:
        def row(output: str, name: str, path: gains.Gain) -> tuple[str, ...]:
            level = output in self.integrating
            gain, spread = (path.ramp_rate, path.ramp_rate_spread) if level else (path.gain, path.gain_spread)
            times = map(duration, (path.dead_time, path.time_constant))
            return (
                f"{name} to {output}",
                signed(gain) + " /s" * level,
                span(spread),
                *times,
                path.grade or NOTHING,
            )

        rows = [row(output, *pair) for output, paths in self.gains.items() for pair in paths.items()]
        interval = "95 % interval" if self.spread_over == "posterior" else "Spread"
        header = ("", "Gain", interval, "Dead time", "Time constant", "Grade")
        return Summary(f"Gains at {_at(self.operating_point)}", rows, header, self._cautions())

    def to_frame(self) -> pl.DataFrame:
        """A row for each path, with its single numbers, and each interval as `_low` and `_high`."""
        return path_frame(self.gains)

    def plot(self, what: Literal["steps", "magnitude", "phase", "range"] = "steps") -> "Figure":
        if what == "steps":
            return drawn(responses_chart(self, self._model.definition.units))
        if what in ("magnitude", "phase"):
            return drawn(frequency_chart(self, what))
        if what != "range":
            raise InputError(f"There is no plot {what!r}. Choose from: steps, magnitude, phase, range.")
        if (chart := range_chart(self)) is None:
            raise InputError(
                "This model's gains are the same over the whole range, so there is nothing to draw."
            )
        return drawn(chart)


class Linearization(Result, linearization.Linearization):
    """dx+ = A dx + B du, dy = C dx + D du around an equilibrium, in the plant's units."""

    def _summary(self) -> Summary:
        slopes = self.steady_gain | self.ramp_gain
        rows = [
            (
                self._labelled(name),
                number(level),
                *(signed(g) + " /sample" * (name in self.ramp) for g in slopes[name].values()),
            )
            for name, level in self.outputs.items()
        ]
        header = ("", "At rest", *(f"Gain from {name}" for name in self.inputs))
        size = f"{counted(len(self.state), 'state')}, spectral radius {number(self.spectral_radius, 6)}"
        return Summary(f"Linearisation at {_at(self.inputs)}: {size}", rows, header, self._cautions())
