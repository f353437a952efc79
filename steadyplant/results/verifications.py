"""Bounds on what a model does, and on how far the plant is from it."""

import polars as pl

from steadyplant.models.core import ModelCore
from steadyplant.plots.chart import Chart
from steadyplant.plots.envelope import envelope_chart
from steadyplant.plots.wording import span, words
from steadyplant.results.result import Plotted
from steadyplant.results.summary import Summary
from steadyplant.verification import results


class Verification(Plotted, results.Verification):
    """`bounds` for each output, and a `statement` of exactly what is guaranteed of them."""

    def summary(self) -> Summary:
        assert isinstance(self, ReachableSet | Robustness | Mismatch)
        title, columns = words(self.kind), {"Bounds": {n: span(b, "outward") for n, b in self.bounds.items()}}
        if isinstance(self, ReachableSet) and self.verdict:
            title += f": {'safe, ' if self.safe else ''}{self.verdict}"
            columns["Safe set"] = {name: span(self.spec.safe_set.get(name)) for name in self.bounds}
        rows = [
            (self._labelled(name), *(column[name] for column in columns.values())) for name in self.bounds
        ]
        return Summary(title, rows, ("", *columns), [*self._cautions(), self.statement])

    def to_frame(self) -> pl.DataFrame:
        """The bounds, with a row for each output."""
        return pl.DataFrame(
            [{"output": n, "low": low, "high": high} for n, (low, high) in self.bounds.items()]
        )

    def chart(self) -> Chart:
        assert isinstance(self, ReachableSet | Robustness | Mismatch)
        return envelope_chart(self._model, self)


class ReachableSet(Verification, results.ReachableSet):
    """Where the outputs stay, and whether that is `safe`."""


class Robustness(Verification, results.Robustness):
    """How far the outputs move when the inputs are perturbed."""


class Mismatch(Verification, results.Mismatch):
    """How far the plant is from the model."""


AnyKind = ReachableSet | Robustness | Mismatch


def shown(found: results.ReachableSet | results.Robustness | results.Mismatch, model: ModelCore) -> AnyKind:
    if isinstance(found, results.ReachableSet):
        return ReachableSet.of(found, model=model)
    return (
        Robustness.of(found, model=model)
        if isinstance(found, results.Robustness)
        else Mismatch.of(found, model=model)
    )
