"""Step responses, as a grid of outputs by inputs."""

import numpy as np

from steadyplant.analysis.gains import Gain, Gains
from steadyplant.plots.chart import Chart, Panel, Role, Trace, band
from steadyplant.plots.timeline import elapsed
from steadyplant.plots.wording import duration, signed

MOST_PANELS = 96


def responses_chart(gains: Gains) -> Chart:
    """The panels of an output share their scale, so that a small effect looks small."""
    x, axis = elapsed(np.array(gains.time))
    panels = []
    for output, entries in list(gains.gains.items())[: MOST_PANELS // len(gains.step)]:
        ends = np.array([_envelope(entry) for entry in entries.values()])
        low, high = min(ends.min(), 0.0), max(ends.max(), 0.0)
        scale = (low - 0.05 * (high - low), high + 0.05 * (high - low)) if low < high else None
        for (name, entry), envelope in zip(entries.items(), ends, strict=True):
            traces = [band("", x, *envelope), Trace("Change", "model", x, entry.response)]
            title = f"{output} after {signed(gains.step[name])} in {name}"
            panels.append(Panel(title, traces, remark=_timing(entry), range=scale))
    legend: dict[Role, str] = {"model": "Change of the output"}
    if gains.spread_over:
        legend["band"] = f"Spread over {gains.spread_over}"
    return Chart(axis, panels, legend)


def _envelope(entry: Gain) -> tuple[list[float], list[float]]:
    return entry.response_low or entry.response, entry.response_high or entry.response


def _timing(entry: Gain) -> str:
    if entry.dead_time is None:
        return "no effect"
    settling = (
        "still moving" if entry.settling_time is None else f"settles in {duration(entry.settling_time)}"
    )
    return f"dead time {duration(entry.dead_time)}, {settling}" if entry.dead_time else settling
