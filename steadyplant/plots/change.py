"""The plant's gains in a later log, over the model's."""

import numpy as np

from steadyplant.monitoring import Change
from steadyplant.plots.chart import Axis, Chart, Panel, Trace, band, levels

_HALF_WIDTH = 0.2


def change_chart(change: Change) -> Chart:
    """A panel for each output, with a bar for each input whose gain the log says something of."""
    inputs = list(next(iter(change.gain_ratios.values())))
    extent = (-0.5, len(inputs) - 0.5)
    panels = []
    for output, ratios in change.gain_ratios.items():
        traces = [levels("reference", extent, 1.0)]
        for place, (name, found) in enumerate(ratios.items()):
            if found is not None:
                x = np.array([place - _HALF_WIDTH, place + _HALF_WIDTH])
                low, high = (np.full(2, end) for end in found.interval)
                traces += [band("", x, low, high), Trace(name, "model", x, [found.ratio] * 2)]
        panels.append(Panel(f"Gains of {output}, over the model's", traces))
    axis = Axis("Input", range=extent, labels=inputs)
    return Chart(axis, panels, {"model": "Ratio", "band": "95 % interval", "reference": "Unchanged"})
