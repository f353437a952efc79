"""What each input does to each output, as a matrix with a row for each output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from steadyplant.analysis.gains import Gain, Gains
from steadyplant.base.arrays import Array
from steadyplant.plots.chart import Axis, Chart, Panel, Role, Trace, band
from steadyplant.plots.timeline import elapsed
from steadyplant.plots.wording import duration, signed, span

MOST_PANELS = 96
_MOST_COLUMNS = 6

Units = Mapping[str, str | None] | None
Values = Sequence[float] | None


def responses_chart(gains: Gains, units: Units = None) -> Chart:
    """Step responses. The panels of an output share their scale, so that a small effect looks small."""
    x, axis = elapsed(np.array(gains.time))
    scales = {output: _scale(list(paths.values())) for output, paths in gains.gains.items()}

    def panel(output: str, name: str, path: Gain) -> Panel:
        return Panel(
            f"{output} after {signed(gains.step[name])} in {name}",
            _banded("Change", x, path.response, path.response_low, path.response_high),
            (units or {}).get(output),
            _timing(path, output in gains.integrating),
            range=scales[output],
        )

    return _matrix(gains, axis, panel, "Change of the output")


def frequency_chart(gains: Gains, part: Literal["magnitude", "phase"] = "magnitude") -> Chart:
    """One half of a Bode plot. A path with no effect has an empty panel."""
    x, logarithmic = np.array(gains.frequencies), part == "magnitude"

    def panel(output: str, name: str, path: Gain) -> Panel:
        if not any(path.magnitude or ()):
            return Panel(f"{name} to {output}", remark="no effect")
        values, low, high = (getattr(path, part + end) for end in ("", "_low", "_high"))
        if logarithmic and low:
            # An interval that reaches 0 has no end on this scale.
            low = np.maximum(low, 0.01 * np.array(values)).tolist()
        traces = _banded(part.capitalize(), x, values, low, high)
        return Panel(f"{name} to {output}", traces, None if logarithmic else "degrees")

    axis = Axis("Frequency (rad/s)", logarithmic=True)
    return replace(_matrix(gains, axis, panel, part.capitalize()), logarithmic=logarithmic)


def range_chart(gains: Gains) -> Chart | None:
    """Each gain as its input goes through its range. None if no gain changes."""
    if not any(path.gain_over_range for paths in gains.gains.values() for path in paths.values()):
        return None

    def panel(output: str, name: str, path: Gain) -> Panel:
        levels, level = np.array(gains.input_levels[name]), output in gains.integrating
        y = path.gain_over_range or [(path.ramp_rate if level else path.gain) or 0.0] * len(levels)
        trace = Trace("Gain", "model", 100 * (levels - levels[0]) / (np.ptp(levels) or 1), y)
        remark = f"{name} from {span((levels[0], levels[-1]))}"
        return Panel(
            f"{name} to {output}", [trace], "per second" if level else None, remark, range=_from_zero(y)
        )

    chart = _matrix(gains, Axis("The input, in % of its range", range=(0, 100)), panel, "Gain")
    return replace(chart, legend={"model": "Gain"})


def _matrix(gains: Gains, axis: Axis, panel: Callable[[str, str, Gain], Panel], label: str) -> Chart:
    inputs = len(gains.step)
    rows = list(gains.gains.items())[: MOST_PANELS // inputs]
    legend: dict[Role, str] = {"model": label}
    if len(rows) < len(gains.gains):
        legend["model"] += f", for the first {len(rows)} of {len(gains.gains)} outputs"
    if gains.spread_over:
        posterior = gains.spread_over == "posterior"
        legend["band"] = "95 % interval" if posterior else f"Spread over {gains.spread_over}"
    panels = [panel(output, name, path) for output, paths in rows for name, path in paths.items()]
    return Chart(axis, panels, legend, columns=inputs if inputs <= _MOST_COLUMNS else 4)


def _banded(name: str, x: Array, values: Sequence[float], low: Values, high: Values) -> list[Trace]:
    bands = [band("", x, np.array(low), np.array(high))] if low and high else []
    return [*bands, Trace(name, "model", x, list(values))]


def _scale(paths: Sequence[Gain]) -> tuple[float, float] | None:
    lines = (line for path in paths for line in (path.response, path.response_low, path.response_high))
    return _from_zero([y for line in lines for y in line or ()])


def _from_zero(values: Sequence[float]) -> tuple[float, float] | None:
    low, high = min(*values, 0.0), max(*values, 0.0)
    return (low - 0.05 * (high - low), high + 0.05 * (high - low)) if low < high else None


def _timing(path: Gain, level: bool) -> str:
    parts = [f"grade {path.grade}"] if path.grade else []
    if path.dead_time is None:
        return ", ".join([*parts, "no effect"])
    if path.dead_time:
        parts.append(f"dead time {duration(path.dead_time)}")
    if level:
        parts.append("ramps")
    elif path.settling_time is None:
        parts.append("still moving")
    else:
        parts.append(f"within 5 % in {duration(path.settling_time)}")
    return ", ".join(parts)
