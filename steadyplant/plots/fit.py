"""Measured against simulated outputs, and what is left between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from steadyplant.analysis.scores import free_run
from steadyplant.analysis.split import Stretch
from steadyplant.base.arrays import Array
from steadyplant.base.record import Record
from steadyplant.families.family import Continuous
from steadyplant.identification.continuous import from_starts
from steadyplant.identification.evaluation import stretches_of
from steadyplant.logs import Log, LogSummary
from steadyplant.models.core import ModelCore
from steadyplant.models.report import OutputScores, Scores
from steadyplant.plots.chart import Axis, Chart, Panel, Role, Shape, Trace, View, band
from steadyplant.plots.thinning import thinned
from steadyplant.plots.timeline import Timeline, timeline
from steadyplant.plots.wording import percent


@dataclass(frozen=True)
class Comparison:
    """The scored rows of some stretches of a log, one after the other."""

    tested: bool
    """Whether they are test rows. A short log has none to spare."""
    line: Timeline
    inputs: Array
    measured: Array
    simulated: Array

    @classmethod
    def of(cls, model: ModelCore, stretches: list[Stretch], log: LogSummary, tested: bool) -> "Comparison":
        follow = _flow_runs if isinstance(model.definition.architecture, Continuous) else _free_runs
        records, simulated = zip(*follow(model, stretches), strict=True)
        runs = {run.name: run for run in log.runs}
        step = None if log.sample_time is None else model.definition.sample_time
        return cls(
            tested,
            timeline([(runs[record.run], record.time) for record in records], step),
            np.concatenate([record.inputs for record in records]),
            np.concatenate([record.outputs for record in records]),
            np.concatenate(simulated),
        )

    @classmethod
    def on(cls, model: ModelCore, log: Log) -> "Comparison":
        """Of a whole log, as an evaluation scores it."""
        return cls.of(model, stretches_of(model, log), log.summary, tested=True)


def _free_runs(model: ModelCore, stretches: list[Stretch]) -> Iterator[tuple[Record, Array]]:
    return ((stretch.scored, free_run(model, stretch)) for stretch in stretches if len(stretch.scored))


def _flow_runs(model: ModelCore, stretches: list[Stretch]) -> Iterator[tuple[Record, Array]]:
    """The records of a model in continuous time are tables of events, from which the inputs are taken."""
    for record in from_starts(stretches):
        # A row that completes a period has that period's inputs, and the next row those that follow.
        acting = np.minimum(np.arange(len(record)) + (record.inputs[:, -1] > 0), len(record) - 1)
        inputs = record.inputs[acting, : len(model.definition.inputs)]
        yield replace(record, inputs=inputs), model.flow_function.follow(record.inputs, record.outputs[0])


def fit_chart(model: ModelCore, comparison: Comparison, view: View, scores: Scores | None = None) -> Chart:
    """A panel for each output, and a lower one for each input. `scores` are by default those of the test."""
    definition, line = model.definition, comparison.line
    scores = scores or model.report.scores.test

    def trace(name: str, role: Role, values: Array, shape: Shape = "line") -> Trace:
        rows = np.flatnonzero(np.isfinite(values))
        # Only real measurements are drawn, so a lab value is a dot and a dropout is a hole.
        breaks = np.append((np.diff(rows) > 1) | (np.diff(line.pieces[rows]) > 0), False)
        breaks |= role == "measured" and isinstance(definition.architecture, Continuous)
        return thinned(name, role, line.x[rows], values[rows], view, shape, breaks)

    def fit_of(name: str) -> str:
        fit = scores.outputs[name].fit if scores and name in scores.outputs else None
        return "" if fit is None else f"FIT {percent(fit)}"

    outputs = [
        Panel(
            name,
            [*line.dividers(), trace("Measured", "measured", y), trace("Simulated", "model", simulated)],
            definition.units.get(name),
            fit_of(name),
        )
        for name, y, simulated in zip(
            definition.outputs, comparison.measured.T, comparison.simulated.T, strict=True
        )
    ]
    inputs = [
        Panel(
            name, [*line.dividers(), trace(name, "input", u, "steps")], definition.units.get(name), minor=True
        )
        for name, u in zip(definition.inputs, comparison.inputs.T, strict=True)
    ]
    return Chart(
        line.axis, outputs + inputs, {"measured": "Measured", "model": "Simulated", "input": "Input"}
    )


def residual_chart(scores: Scores) -> Chart:
    """For each output, the residual's correlation with its own past and with the input that shows most."""
    panels = []
    for name, output in scores.outputs.items():
        source, across = max(
            output.input_correlation.items(), key=lambda pair: np.abs(pair[1]).max(initial=0)
        )
        panels.append(_correlations(f"{name} with its own past", output.autocorrelation, 1, output))
        panels.append(_correlations(f"{name} with {source}", across, 0, output))
    return Chart(Axis("Lag (samples)"), panels, {"model": "Correlation", "band": "99 % of white noise"})


def _correlations(title: str, values: list[float], first_lag: int, scores: OutputScores) -> Panel:
    lags, limit = first_lag + np.arange(len(values), dtype=float), np.full(2, scores.correlation_limit)
    beyond = int(np.sum(np.abs(values) > scores.correlation_limit))
    edges = np.array([-0.5, first_lag + len(values) - 0.5])
    traces = [band("", edges, -limit, limit), Trace("Correlation", "model", lags, values, "bars")]
    return Panel(title, traces, remark=f"{beyond or 'none'} of {len(values)} outside", minor=True)
