"""Whether a model is stable, and whether it is right."""

import polars as pl

from steadyplant.identification.evaluation import change_in, evaluate
from steadyplant.logs import Log
from steadyplant.models import certificate, report
from steadyplant.models.core import ModelCore
from steadyplant.plots.chart import Chart, View
from steadyplant.plots.fit import Comparison, fit_chart
from steadyplant.plots.wording import counted, duration, names, number, percent, rate, span, words
from steadyplant.results.result import Plotted, Result, verdict_notes
from steadyplant.results.summary import Summary
from steadyplant.results.upkeep import Change


class Certificate(Result, certificate.Certificate):
    """What is proved about the model's stability, for which inputs, and the witness that proves it."""

    def headline(self) -> str:
        """The strongest claim, in a few words."""
        if self.delta_iss.certified:
            return "incrementally stable"
        if self.integrating and self.integrating.certified:
            return f"incrementally stable in the rate of change of {names(self.integrating.outputs)}"
        return "input-to-state stable only" if self.iss.certified else "not certified"

    def _summary(self) -> Summary:
        proof, claim = self.of_rates, self.claim
        levels = self.integrating.outputs if self.integrating else []
        of_what = " of the rates" if levels else ""
        rows = [
            (name + of_what, f"certified, by {one.condition}" if one.certified else "NOT certified")
            for name, one in (("Incremental ISS", claim), ("ISS", proof.iss))
        ]
        if proof.iss.certified:
            ranges = (f"{name} {span(ends, 'inward')}" for name, ends in proof.input_range.items())
            rows.append(("For inputs", "any" if proof.any_input else ", ".join(ranges)))
        if claim.gain and claim.rate is not None:
            rows.append(("Rate", f"{rate(claim.rate)} a sample"))
            reached = f" (a search reached {duration(proof.found.settling_time)})" if proof.found else ""
            rows.append(("Settles within", duration(claim.settling_time, "up") + reached))
            for output, gains in claim.gain.items():
                found = proof.found.gain[output] if proof.found else {}
                bounds = [
                    f"{number(gain, 3, 'up')} from {name}"
                    + (f" (reached {number(found[name], 3)})" if found else "")
                    for name, gain in gains.items()
                ]
                per_sample = ", a sample" if output in levels else ""
                rows.append((f"Gain bound of {output}{per_sample}", names(bounds, 6)))
        if self.pid:
            rows.append(("PID loops", f"{counted(len(self.pid), 'tuning')} certified"))
        rows.append(("Model", f"sha256 {self.model_sha256[:16]}"))
        return Summary(f"Certificate: {self.headline()}", rows, notes=[claim.reason] if claim.reason else [])


class Scores(Result, report.ModelScores):
    """Of free runs, on the rows that trained the model, that chose it, and that did neither."""

    def _summary(self) -> Summary:
        parts = {part: scores for part, scores in self if scores is not None}
        outputs = dict.fromkeys(name for scores in parts.values() for name in scores.outputs)
        rows = [
            (name, *(percent(s.outputs[name].fit if name in s.outputs else None) for s in parts.values()))
            for name in outputs
        ]
        return Summary("FIT", rows, ("", *map(words, parts))) if parts else Summary("No scores")


class Fitness(Result, report.Fitness):
    """Whether the model is good enough to control with, and if not, why."""

    def _summary(self) -> Summary:
        return Summary(f"Fitness for use: {self.verdict}", notes=self.reasons)


class Evaluation(Plotted, report.Scores):
    """The scores of a free run over a log, and any `change` of the plant. `plot()` shows the run."""

    change: Change | None = None
    _log: Log

    @classmethod
    def on(cls, model: ModelCore, log: Log) -> "Evaluation":
        found = change_in(model, log)
        change = None if found is None else Change.of(found)
        return cls.of(evaluate(model, log), model=model, log=log).model_copy(update={"change": change})

    def _summary(self) -> Summary:
        rows = [
            (self._labelled(name), percent(scores.fit), number(scores.rmse, 3), f"{scores.rows:,}")
            for name, scores in self.outputs.items()
        ]
        notes = [*verdict_notes(self._model), *(self.change.reasons if self.change else [])]
        if levels := self._model.definition.integrating:
            notes.append(f"A free run of {names(levels)} sums every unmeasured flow, so a low FIT is usual.")
        return Summary(f"Free run: FIT {percent(self.fit)}", rows, ("", "FIT", "RMSE", "Rows"), notes)

    def to_frame(self) -> pl.DataFrame:
        """A row for each output."""
        return pl.DataFrame(
            [
                {"output": name, "fit": s.fit, "rmse": s.rmse, "rows": s.rows}
                for name, s in self.outputs.items()
            ]
        )

    def _chart(self) -> Chart:
        return fit_chart(self._model, Comparison.on(self._model, self._log), View(), self)


def model_summary(model: ModelCore, proof: Certificate) -> Summary:
    """The verdict comes first."""
    definition, found = model.definition, model.report
    rows = [
        ("Fitness for use", found.fitness.verdict),
        ("Certificate", proof.headline()),
        ("Family", definition.architecture.family),
        ("Sample time", duration(definition.sample_time)),
    ]
    if scores := found.scores.test or found.scores.validation:
        fits = [f"{name} {percent(output.fit)}" for name, output in scores.outputs.items()]
        rows.append((f"FIT on {'test' if found.scores.test else 'validation'} rows", names(fits, 6)))
    title = f"Model of {names(definition.outputs, 6)} from {names(definition.inputs, 6)}"
    return Summary(title, rows, notes=found.fitness.reasons)
