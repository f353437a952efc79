"""A closed-loop run: the outputs against their references, and the inputs against their limits."""

import numpy as np

from steadyplant.control.demand import zones
from steadyplant.control.design import Design
from steadyplant.control.trial import Scenario, Trajectories
from steadyplant.plots.chart import Chart, Panel, Role, Shape, Trace, View, levels
from steadyplant.plots.thinning import thinned
from steadyplant.plots.timeline import elapsed


def loop_chart(
    design: Design, scenario: Scenario, run: Trajectories, units: dict[str, str | None], view: View
) -> Chart:
    x, axis = elapsed(np.array(run.time))
    extent, wanted = (x[0], x[-1]), zones(scenario.reference, design.outputs, len(x))
    by_pi = run.baseline.inputs | run.baseline.outputs if run.baseline else {}

    def baseline(name: str, shape: Shape) -> list[Trace]:
        shown = name in by_pi and name in design.inputs + design.outputs
        return [thinned("PI", "baseline", x, np.array(by_pi[name]), view, shape)] if shown else []

    panels = []
    for name, low, high in zip(design.outputs, wanted.low.T, wanted.high.T, strict=True):
        ends = {"Set point": low} if np.array_equal(low, high) else {"Zone from": low, "Zone to": high}
        measured = {"Measured": run.measurements[name]} if run.measurements[name] != run.outputs[name] else {}
        traces = [
            levels("limit", extent, *design.output_limits.get(name, ())),
            *(thinned(label, "measured", x, np.array(y), view) for label, y in measured.items()),
            *(
                thinned(label, "reference", x, y, view, "steps")
                for label, y in ends.items()
                if np.isfinite(y[0])
            ),
            *baseline(name, "line"),
            thinned("Output", "model", x, np.array(run.outputs[name]), view),
        ]
        panels.append(Panel(name, traces, units.get(name)))
    for name, u in run.inputs.items():
        traces = [
            levels("limit", extent, *design.input_limits.get(name, ())),
            *baseline(name, "steps"),
            thinned(name, "input", x, np.array(u), view, "steps"),
        ]
        remark = "" if name in design.inputs else "disturbance"
        panels.append(Panel(name, traces, units.get(name), remark, minor=True))
    legend: dict[Role, str] = {
        "model": "Output",
        "reference": "Reference",
        "input": "Input",
        "limit": "Limits",
    }
    if run.measurements != run.outputs:
        legend = {"measured": "Measured", **legend}
    if by_pi:
        legend["baseline"] = "PI"
    return Chart(axis, panels, legend)
