"""A planned plant test: the inputs to apply, and the outputs to expect, against their limits."""

from collections.abc import Mapping

import numpy as np

from steadyplant.planning import PlantTest
from steadyplant.plots.chart import Chart, Panel, Role, View, levels
from steadyplant.plots.thinning import thinned
from steadyplant.plots.timeline import elapsed


def plan_chart(test: PlantTest, units: Mapping[str, str | None] | None = None) -> Chart:
    (x, axis), units = elapsed(np.array(test.time)), units or {}
    limits = {**test.input_limits, **test.output_limits}

    def panel(name: str, values: list[float], role: Role, remark: str = "") -> Panel:
        line = thinned(name, role, x, np.array(values), View(), "steps" if role == "input" else "line")
        return Panel(
            name, [levels("limit", (x[0], x[-1]), *limits.get(name, ())), line], units.get(name), remark
        )

    added = "added to the controller's moves" if test.under_control else ""
    panels = [panel(name, u, "input", added) for name, u in test.inputs.items()]
    panels += [panel(name, y, "model") for name, y in test.outputs.items()]
    return Chart(axis, panels, {"input": "To apply", "model": "Predicted", "limit": "Limits"})
