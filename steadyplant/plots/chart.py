"""A chart is panels that share an x axis; a panel is traces that share a y axis."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic_core import to_json

from steadyplant.base.arrays import Array

Role = Literal[
    "signal",
    "measured",
    "model",
    "input",
    "reference",
    "worst",
    "limit",
    "band",
    "gap",
    "run",
    "other",
    "third",
    "baseline",
    "left_out",
]
"""What a trace stands for, which settles its colour on every page."""
Shape = Literal["line", "dots", "steps", "bars", "area"]
Numbers = Array | list[float] | list[float | None]


@dataclass(frozen=True)
class Trace:
    name: str
    role: Role
    x: Numbers
    y: Numbers
    """NaN or None breaks the line."""
    shape: Shape = "line"


@dataclass(frozen=True)
class Panel:
    title: str
    traces: list[Trace] = field(default_factory=list)
    unit: str | None = None
    remark: str = ""
    minor: bool = False
    """Drawn lower than the others."""
    range: tuple[float, float] | None = None
    """Of y. By default whatever is drawn."""


@dataclass(frozen=True)
class Axis:
    title: str
    dates: bool = False
    """If so, x counts milliseconds from 1970 on the clock that the title names."""
    range: tuple[float, float] | None = None
    logarithmic: bool = False
    labels: list[str] | None = None
    """The names of x = 0, 1, 2, ..., if x is no quantity."""


@dataclass(frozen=True)
class Chart:
    axis: Axis
    panels: list[Panel]
    legend: dict[Role, str] = field(default_factory=dict)
    logarithmic: bool = False
    source: str | None = None
    """Where to fetch the panels in more detail."""
    columns: int = 1
    """The panels fill a grid of this width, row by row."""


@dataclass(frozen=True)
class View:
    """The part of a chart that a browser shows."""

    panels: list[int] | None = None
    start: float = -np.inf
    end: float = np.inf

    def shows(self, panel: int) -> bool:
        return self.panels is None or panel in self.panels


def as_json(content: Chart | list[Panel]) -> str:
    """Safe inside a script element too, which `</script>` in a name would otherwise end."""
    return to_json(content, inf_nan_mode="null", fallback=np.ndarray.tolist).decode().replace("<", "\\u003c")


def band(name: str, x: Array, low: Array, high: Array, role: Role = "band") -> Trace:
    return Trace(name, role, np.r_[x, x[::-1]], np.r_[low, high[::-1]], "area")


def levels(role: Role, x: tuple[float, float], *heights: float | None) -> Trace:
    """Horizontal lines, at those heights that are given."""
    given = [height for height in heights if height is not None]
    return Trace("", role, np.tile([*x, x[1]], len(given)), np.outer(given, [1, 1, np.nan]).ravel())
