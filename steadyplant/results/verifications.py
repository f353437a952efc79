"""Bounds on what a model does, and on how far the plant is from it."""

from collections.abc import Mapping, Sequence
from os import cpu_count
from typing import Any

import polars as pl

from steadyplant.base.keywords import spec_of
from steadyplant.base.names import match_names
from steadyplant.base.progress import interruptible
from steadyplant.errors import InputError
from steadyplant.logs import Log
from steadyplant.models.core import ModelCore
from steadyplant.plots.chart import Chart
from steadyplant.plots.envelope import envelope_chart
from steadyplant.plots.wording import span, words
from steadyplant.report import sentences
from steadyplant.results.result import Plotted
from steadyplant.results.summary import Summary
from steadyplant.verification import results, verify
from steadyplant.verification.spec import MismatchSpec, ReachableSetSpec, RobustnessSpec, Spec
from steadyplant.verification.unseen import Rows


class Verification(Plotted, results.Verification):
    """`bounds` for each output, and a `statement` of exactly what is guaranteed of them."""

    def _summary(self) -> Summary:
        assert isinstance(self, ReachableSet | Robustness | Mismatch)
        title, columns = words(self.kind), {"Bounds": {n: span(b, "outward") for n, b in self.bounds.items()}}
        if isinstance(self, ReachableSet) and self.verdict:
            title += f": {'safe, ' if self.safe else ''}{self.verdict}"
            columns["Safe set"] = {name: span(self.spec.safe_set.get(name)) for name in self.bounds}
        rows = [
            (self._labelled(name), *(column[name] for column in columns.values())) for name in self.bounds
        ]
        plain = sentences.verification(self._model, self), sentences.contradiction(self._model, self)
        return Summary(title, rows, ("", *columns), [*self._cautions(), *filter(None, plain), self.statement])

    def to_frame(self) -> pl.DataFrame:
        """The bounds, with a row for each output."""
        return pl.DataFrame(
            [{"output": n, "low": low, "high": high} for n, (low, high) in self.bounds.items()]
        )

    def _chart(self) -> Chart:
        assert isinstance(self, ReachableSet | Robustness | Mismatch)
        return envelope_chart(self._model, self)


class ReachableSet(Verification, results.ReachableSet):
    """Where the outputs stay, and whether that is `safe`."""


class Robustness(Verification, results.Robustness):
    """How far the outputs move when the inputs are perturbed."""


class Mismatch(Verification, results.Mismatch):
    """How far the plant is from the model."""


AnyKind = ReachableSet | Robustness | Mismatch


_KINDS: dict[str, tuple[type[Spec], type[AnyKind]]] = {
    "reachable_set": (ReachableSetSpec, ReachableSet),
    "robustness": (RobustnessSpec, Robustness),
    "mismatch": (MismatchSpec, Mismatch),
}


def verified(
    model: ModelCore,
    kind: str,
    keywords: Mapping[str, Any],
    log: Log | None,
    seen: Sequence[Rows],
    mismatch: results.Mismatch | None,
    progress: bool,
) -> AnyKind:
    [kind] = match_names([kind], list(_KINDS), "kind of verification")
    if (log is not None and kind != "mismatch") or (mismatch is not None and kind != "reachable_set"):
        raise InputError("Only a mismatch takes `data`, and only a reachable_set takes a `mismatch`.")
    schema, result = _KINDS[kind]
    spec, bound = spec_of(schema, keywords), bound_of(mismatch, model)
    with interruptible(progress) as advance:
        return result.of(verify(model, spec, bound, log, seen, cpu_count() or 1, advance), model=model)


def bound_of(mismatch: results.Mismatch | None, model: ModelCore) -> results.MismatchBound | None:
    if mismatch is None:
        return None
    if not isinstance(mismatch, results.Mismatch) or mismatch.model_sha256 != model.certificate.model_sha256:
        raise InputError('`mismatch` must be what verify("mismatch", data) gave for this same model.')
    return mismatch.bound
