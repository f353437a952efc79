"""The outputs of a simulation or a prediction, above the inputs that caused them."""

from collections.abc import Mapping, Sequence

import numpy as np

from steadyplant.base.record import Record
from steadyplant.models.definition import Definition
from steadyplant.plots.chart import Chart, Panel, Role, View, band
from steadyplant.plots.thinning import COLUMNS, thinned
from steadyplant.plots.timeline import elapsed

Signals = Mapping[str, Sequence[float]]


def forecast_chart(
    definition: Definition, rows: Record, outputs: Signals, interval: tuple[Signals, Signals] | None = None
) -> Chart:
    """`rows` has the inputs, and whichever outputs were measured."""
    (x, axis), view = elapsed(rows.time), View()
    legend: dict[Role, str] = {"model": "Model", "input": "Input"}
    panels = []
    for name, measured in zip(definition.outputs, rows.outputs.T, strict=True):
        traces = []
        if interval is not None:
            shown = slice(None, None, len(x) // COLUMNS + 1)
            low, high = (np.array(ends[name])[shown] for ends in interval)
            traces.append(band("", x[shown], low, high))
            legend["band"] = "Interval"
        if len(known := np.flatnonzero(np.isfinite(measured))):
            breaks = np.append(np.diff(known) > 1, False)
            traces.append(thinned("Measured", "measured", x[known], measured[known], view, breaks=breaks))
            legend["measured"] = "Measured"
        traces.append(thinned("Model", "model", x, np.array(outputs[name]), view))
        panels.append(Panel(name, traces, definition.units.get(name)))
    for name, u in zip(definition.inputs, rows.inputs.T, strict=True):
        trace = thinned(name, "input", x, u, view, "steps")
        panels.append(Panel(name, [trace], definition.units.get(name), minor=True))
    return Chart(axis, panels, legend)
