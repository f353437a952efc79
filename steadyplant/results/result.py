"""The base of all results."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import polars as pl
from pydantic import ConfigDict

from steadyplant.base.columns import unused_name
from steadyplant.base.schema import Schema
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.plots.chart import Chart
from steadyplant.results.summary import Shown

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Result(Shown, Schema):
    """A result has the fields of the HTTP API's reply, and `model_dump()` gives them as plain data.

    It prints as a few lines, and is a table in a notebook. `plot()` gives a Plotly figure, and `to_frame()` a
    polars frame.
    """

    model_config = ConfigDict(defer_build=True)

    _model: ModelCore

    @classmethod
    def of(cls, found: Schema, **context: Any) -> Self:
        result = cast(Self, cls.model_construct(**dict(found)))
        for name, value in context.items():
            setattr(result, f"_{name}", value)
        return result

    def __eq__(self, other: object) -> bool:
        """Equal fields are enough, so a result equals the plain schema that it was made of."""
        return isinstance(other, Schema) and dict(self) == dict(other)

    def _cautions(self) -> list[str]:
        """What is known against the model or this use of it."""
        notes = verdict_notes(self._model)
        if not getattr(self, "within_certificate", True):
            notes.append("The certificate does not cover this.")
        if not getattr(self, "within_data", True):
            notes.append("This leaves the range of the data that the model was trained on.")
        return notes

    def _labelled(self, signal: str) -> str:
        unit = self._model.definition.units.get(signal)
        return f"{signal} ({unit})" if unit else signal


class Plotted(Result):
    def _chart(self) -> Chart:
        raise NotImplementedError

    def plot(self) -> "Figure":
        """A Plotly figure. A notebook shows it; elsewhere call its `show()` or `write_html(path)`."""
        return drawn(self._chart())


def verdict_notes(model: ModelCore) -> list[str]:
    """A verdict other than `fit` goes with everything that is drawn from the model."""
    verdict, reasons = model.report.fitness.verdict, model.report.fitness.reasons
    return [] if verdict == "fit" else [" ".join([f"The model is {verdict}.", *reasons[:1]])]


def require_model(given: object) -> ModelCore:
    if not isinstance(given, ModelCore):
        raise InputError(f"A model is needed here, from `fit` or `load`, and not a {type(given).__name__}.")
    return given


def drawn(chart: Chart) -> "Figure":
    from steadyplant.plots.figure import figure  # Plotly is slow to load.

    return figure(chart)


def timed_frame(
    time: Any, signals: Mapping[str, Sequence[Any]], others: Mapping[str, Sequence[Any]] | None = None
) -> pl.DataFrame:
    """The signals keep their names, even one that is called `time`."""
    columns = {unused_name("time", signals): time, **signals}
    for name, values in (others or {}).items():
        columns[unused_name(name, columns)] = values
    return pl.DataFrame(columns)


def path_frame(paths: Mapping[str, Mapping[str, Schema | None]]) -> pl.DataFrame:
    """A row for each output and input, with its single values, and each interval as `_low` and `_high`."""
    rows = []
    for output, entries in paths.items():
        for name, entry in entries.items():
            row: dict[str, object] = {"output": output, "input": name}
            for field, value in entry or ():
                if isinstance(value, tuple):
                    stem = field.removesuffix("_spread")
                    row[f"{stem}_low"], row[f"{stem}_high"] = value
                elif isinstance(value, float | str):
                    row[field] = value
            rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)
