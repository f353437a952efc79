"""What a verification saw over its horizon, against its bounds and the safe set."""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.models.core import ModelCore
from steadyplant.plots.chart import Chart, Panel, Role, View, band, levels
from steadyplant.plots.thinning import thinned
from steadyplant.plots.timeline import elapsed
from steadyplant.verification.results import Case, Mismatch, ReachableSet, Robustness


def envelope_chart(model: ModelCore, result: ReachableSet | Robustness | Mismatch) -> Chart:
    definition, envelope = model.definition, result.envelope
    edges, axis = elapsed(np.r_[envelope.step, result.horizon] * definition.sample_time)
    # Each value holds up to the next step listed.
    x, extent = edges.repeat(2)[1:-1], (edges[0], edges[-1])
    safe_set = result.spec.safe_set if isinstance(result, ReachableSet) else {}
    panels = [
        Panel(
            name,
            [
                band("", x, np.repeat(envelope.low[name], 2), np.repeat(envelope.high[name], 2)),
                levels("model", extent, *result.bounds[name]),
                levels("limit", extent, *safe_set.get(name, ())),
            ],
            definition.units.get(name),
        )
        for name in definition.outputs
    ]
    seen = "windows" if isinstance(result, Mismatch) else "scenarios"
    legend: dict[Role, str] = {"band": f"Envelope of the {seen}", "model": "Bounds"}
    if not isinstance(result, Mismatch):
        # The search can leave the safe set where no random scenario does, and then decides the verdict.
        worst = _outputs(model, result.worst_found)
        times = np.linspace(*extent, result.horizon, endpoint=False)
        for panel in panels:
            panel.traces.append(thinned("Worst run", "worst", times, worst[panel.title], View()))
        legend["worst"] = "Worst run found"
    if safe_set:
        legend["limit"] = "Safe limits"
    return Chart(axis, panels, legend)


def _outputs(model: ModelCore, case: Case) -> dict[str, Array]:
    """Of the case's run or, if it has a perturbed one, the difference between the two."""
    outputs = model.simulate(case.simulate.inputs, case.simulate.state).outputs
    if case.perturbed is None:
        return {name: np.array(values) for name, values in outputs.items()}
    perturbed = model.simulate(case.perturbed.inputs, case.perturbed.state).outputs
    return {name: np.subtract(perturbed[name], values) for name, values in outputs.items()}
