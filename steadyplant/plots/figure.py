"""A chart as a Plotly figure, for notebooks and scripts."""

from html import escape
from math import ceil
from typing import Any

import numpy as np
from plotly.graph_objects import Figure
from plotly.subplots import make_subplots

from steadyplant.plots.chart import Chart, Panel, Role, Trace

_COLOURS: dict[Role, str] = {
    "signal": "#1f5fbf",
    "model": "#1f5fbf",
    "measured": "#adb5c0",
    "input": "#3d8b85",
    "reference": "#1b2430",
    "worst": "#d9822b",
    "limit": "#c8453d",
    "band": "rgba(31, 95, 191, 0.14)",
    "gap": "rgba(232, 168, 56, 0.3)",
    "run": "#b8c0ca",
    "other": "#d9822b",
    "third": "#8a4fbf",
    "baseline": "#5f6b7a",
    "left_out": "rgba(95, 107, 122, 0.2)",
}
_DASHED = ("reference", "limit", "run", "baseline")
_FULL_HEIGHT = ("gap", "run", "left_out")
"""Their y runs from 0 at the floor of the panel to 1 at its ceiling."""
_DECADES = {"type": "log", "dtick": 1, "exponentformat": "power"}
_HEIGHT, _MINOR_HEIGHT, _SPACE = 190, 100, 46
"""In pixels."""


def figure(chart: Chart) -> Figure:
    """The panels share their x axis, so that zooming one zooms all."""
    columns, rows = chart.columns, ceil(len(chart.panels) / chart.columns)
    heights = [_MINOR_HEIGHT if panel.minor else _HEIGHT for panel in chart.panels[::columns]]
    height = sum(heights) + _SPACE * (rows - 1)
    drawn = make_subplots(
        rows,
        columns,
        shared_xaxes="all",
        row_heights=heights,
        vertical_spacing=_SPACE / height,
        subplot_titles=[_title(panel) for panel in chart.panels],
    )
    unlisted = dict(chart.legend)
    for index, panel in enumerate(chart.panels):
        place = {"row": index // columns + 1, "col": index % columns + 1}
        for trace in panel.traces:
            label = unlisted.pop(trace.role, None) if len(trace.x) else None
            drawn.add_trace(_trace(trace, panel, label, chart.axis.dates), **place)
        drawn.update_yaxes(range=panel.range, **place)
    drawn.update_xaxes(title_text=_text(chart.axis.title), row=rows)
    if chart.axis.logarithmic:
        drawn.update_xaxes(**_DECADES)
    if chart.logarithmic:
        drawn.update_yaxes(**_DECADES)
    if labels := chart.axis.labels:
        drawn.update_xaxes(tickvals=list(range(len(labels))), ticktext=list(map(_text, labels)))
    drawn.update_annotations(font_size=12)
    return drawn.update_layout(
        template="plotly_white",
        height=height + 130,
        margin={"l": 50, "r": 20, "t": 80, "b": 50},
        legend={"orientation": "h", "yref": "container", "y": 1, "yanchor": "top"},
    )


def _text(text: str) -> str:
    """Plotly reads some HTML in its labels, and a signal may have any name."""
    return escape(text, quote=False)


def _title(panel: Panel) -> str:
    unit = f" ({_text(panel.unit)})" if panel.unit else ""
    remark = f"<br><sup>{_text(panel.remark)}</sup>" if panel.remark else ""
    return f"<b>{_text(panel.title)}</b>{unit}{remark}"


def _trace(trace: Trace, panel: Panel, label: str | None, dates: bool) -> dict[str, Any]:
    x, y, colour = np.array(trace.x, float), np.array(trace.y, float), _COLOURS[trace.role]
    if trace.role in _FULL_HEIGHT:
        low, high = _extent(panel)
        y = low + y * (high - low)
    common = {
        "x": x.astype("datetime64[ms]") if dates else x,
        "y": y,
        "name": _text(label or trace.name),
        "legendgroup": trace.role,
        "showlegend": label is not None,
        "hoverinfo": "x+y+name" if trace.name else "skip",
    }
    if trace.shape == "bars":
        return common | {"type": "bar", "marker_color": colour}
    if trace.shape == "area":
        return common | {"type": "scatter", "mode": "none", "fill": "toself", "fillcolor": colour}
    line = {
        "color": colour,
        "width": 2.2 if trace.role == "measured" else 1.4,
        "shape": "hv" if trace.shape == "steps" else "linear",
        "dash": "dash" if trace.role in _DASHED else "solid",
    }
    # A value with no neighbour has no line to be seen on.
    absent = np.r_[True, np.isnan(y), True]
    marked = ~absent[1:-1] & ((absent[:-2] & absent[2:]) | (trace.shape == "dots"))
    dots = {"mode": "lines+markers", "marker": {"color": colour, "size": 5 * marked, "line_width": 0}}
    return common | {"type": "scatter", "mode": "lines", "line": line} | (dots if marked.any() else {})


def _extent(panel: Panel) -> tuple[float, float]:
    y = np.concatenate([[], *(np.array(t.y, float) for t in panel.traces if t.role not in _FULL_HEIGHT)])
    y = y[np.isfinite(y)]
    return panel.range or ((y.min(), y.max()) if len(y) else (0.0, 1.0))
