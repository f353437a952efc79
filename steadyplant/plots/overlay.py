"""Several models' step responses, or several closed-loop runs, in one chart."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from steadyplant.analysis.gains import Gains, GainsRequest, gains
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.plots.chart import Chart, Panel, Role, Trace, band
from steadyplant.plots.responses import MOST_PANELS
from steadyplant.plots.timeline import elapsed
from steadyplant.plots.wording import signed, time_unit

_ROLES: tuple[Role, ...] = ("model", "other", "third")
_SHARED: tuple[Role, ...] = ("limit", "reference", "baseline")
MOST_LAID_OVER = len(_ROLES)


def responses_alike(models: Sequence[ModelCore]) -> list[Gains]:
    """Each model's gains, at the first one's operating point and for its steps."""
    first = gains(models[0])

    def alike(model: ModelCore) -> Gains:
        shared = first.step.keys() & set(model.definition.inputs)
        point, step = (
            {name: given[name] for name in shared} for given in (first.operating_point, first.step)
        )
        return gains(model, GainsRequest(operating_point=point, step=step))

    return [first, *map(alike, models[1:])]


def overlaid_responses(
    names: Sequence[str], found: Sequence[Gains], units: Mapping[str, str | None]
) -> Chart:
    """The paths that all the models have, with the first one's band."""
    outputs = [name for name in found[0].gains if all(name in other.gains for other in found)]
    inputs = [name for name in found[0].step if all(name in other.step for other in found)]
    if not (inputs and outputs):
        raise InputError(
            "These models share no input and output, so there is nothing to lay over each other."
        )
    longest = max(one.time[-1] for one in found)
    (_, size), (_, axis) = time_unit(longest), elapsed(np.array([0, longest]))
    legend: dict[Role, str] = dict(zip(_ROLES, names, strict=False))
    panels = []
    for output in outputs[: MOST_PANELS // len(inputs)]:
        for name in inputs:
            paths = [(np.array(one.time) / size, one.gains[output][name]) for one in found]
            traces = [
                Trace(label, role, x, path.response)
                for label, role, (x, path) in zip(names, _ROLES, paths, strict=False)
            ]
            x, path = paths[0]
            if path.response_low and path.response_high:
                traces.insert(0, band("", x, np.array(path.response_low), np.array(path.response_high)))
                legend["band"] = f"Uncertainty of {names[0]}"
            panels.append(
                Panel(f"{output} after {signed(found[0].step[name])} in {name}", traces, units.get(output))
            )
    return Chart(axis, panels, legend, columns=min(len(inputs), 4))


def overlaid_runs(names: Sequence[str], charts: Sequence[Chart], lengths: Sequence[float]) -> Chart:
    """Of the charts of closed-loop runs, which last so many seconds. What they share is the first run's."""
    first, (_, size), (_, axis) = charts[0], time_unit(max(lengths)), elapsed(np.array([0, max(lengths)]))

    def traces(run: int, title: str, roles: Sequence[Role]) -> list[Trace]:
        own = (trace for panel in charts[run].panels if panel.title == title for trace in panel.traces)
        scale = time_unit(lengths[run])[1] / size
        return [replace(trace, x=scale * np.array(trace.x)) for trace in own if trace.role in roles]

    def laid_over(title: str) -> list[Trace]:
        return [
            replace(trace, name=name, role=_ROLES[run])
            for run, name in enumerate(names)
            for trace in traces(run, title, ("model", "input"))
        ]

    panels = [replace(p, traces=traces(0, p.title, _SHARED) + laid_over(p.title)) for p in first.panels]
    legend: dict[Role, str] = dict(zip(_ROLES, names, strict=False))
    return Chart(
        axis, panels, legend | {role: text for role, text in first.legend.items() if role in _SHARED}
    )
