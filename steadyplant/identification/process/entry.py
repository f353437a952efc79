"""The process model of a problem: as a candidate among the others, and as what they all learn from."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from steadyplant.analysis.posterior import Posterior
from steadyplant.analysis.split import Fold, Parts
from steadyplant.base.arrays import Array, Mask, Weights
from steadyplant.base.record import Record
from steadyplant.engine import Simulator
from steadyplant.estimation.disturbance import Disturbance
from steadyplant.families.process.equations import Process
from steadyplant.identification.learner import Learner
from steadyplant.identification.monitor import Journal
from steadyplant.identification.problem import Problem, as_seen_by, with_levels
from steadyplant.identification.process.fit import ProcessFit, Task
from steadyplant.identification.process.leftover import Leftover, leftover, persistence, reactions
from steadyplant.identification.race import Snapshot, Trial
from steadyplant.identification.sign_penalty import DIRECTIONS
from steadyplant.identification.states import without_ramps
from steadyplant.identification.study import Study, Weighting
from steadyplant.identification.validation import validate
from steadyplant.models.definition import Definition

_CERTAIN = 4.2
"""Standard errors."""
_WELL_EXPLAINED = 0.05


class ProcessEntry:
    def __init__(
        self, problem: Problem, template: Definition, feedback: bool, journal: Journal, threads: int
    ) -> None:
        """The template has its feedthrough settled."""
        spec, started = problem.spec, journal.elapsed
        self._problem, self._journal = problem, journal
        self._parts = as_seen_by(template, problem.parts, rates=False)
        self._asked = spec.architecture if isinstance(spec.architecture, Process) else Process()
        offset, scale = template.scaling(template.inputs)
        ranges = (np.array([problem.data_range[name] for name in template.inputs]).T - offset) / scale
        signs = [
            [DIRECTIONS.get(spec.gain_signs.get(output, {}).get(name), np.nan) for name in template.inputs]  # type: ignore[arg-type]
            for output in template.outputs
        ]
        curves, tick = self._asked.curves is not False, lambda: journal.in_time(0.5)
        task = Task(ranges, np.array(signs), template.feedthrough, feedback, curves, threads, tick)
        self._searched = self._parts.records if self._parts.folds[1:] else self._parts.folds[0].training
        self.fit, self.look_like_levels = ProcessFit.search(task, self._searched, *_levels_allowed(problem))
        self.template = with_levels(template, self.fit.integrating, problem)
        self._seconds = journal.elapsed - started

    @cached_property
    def _leftovers(self) -> list[Leftover]:
        task, seed = self.fit.task, self._problem.spec.training.seed
        return task.each(
            lambda e: leftover(e, seed) if task.tick() else Leftover(0.0, e.residual), self.fit.estimates
        )

    @property
    def shares(self) -> Array:
        """(ny,) of each output's response, what the log shows to be beyond this model."""
        errors = [estimate.residual[estimate.trusted].std() for estimate in self.fit.estimates]
        return np.where(self.fit.by_output_error, errors, [own.share for own in self._leftovers])

    @cached_property
    def reacting(self) -> Mask:
        """(nu,) the inputs that later move against the noise of an output."""
        # What a model misses of the plant would look like noise that the inputs follow.
        pairs = zip(self.fit.estimates, self.shares, strict=True)
        # What a model misses of the plant would look like noise that the inputs follow.
        pairs = zip(self.fit.estimates, self.shares, strict=True)
        return (
            np.max([reactions(estimate) * (share < _WELL_EXPLAINED) for estimate, share in pairs], axis=0)
            > _CERTAIN
        )

    @cached_property
    def _persistence(self) -> Array:
        pairs = zip(self.fit.estimates, self._leftovers, strict=True)
        return np.array(
            [persistence(np.where(e.trusted, own.residual, np.nan), e.memory) for e, own in pairs]
        )

    @property
    def drifts(self) -> bool:
        return bool(self._persistence[~self.fit.integrating].any())

    @property
    def weighting(self) -> Weighting | None:
        levels, memories = self.fit.integrating, self.fit.memories
        if not (self.drifts or levels.any()):
            return None
        poles = np.exp(-1 / np.where(levels, 4 * memories, memories))
        return Weighting(poles, np.where(levels, -poles, self._persistence * (1 - poles)))

    def undisturbed(self) -> Parts:
        """The problem's parts, in which each output is this model's free run plus its innovations."""
        offset, scale = self.template.scaling(self.template.outputs)

        def convert(record: Record) -> Record:
            [seen] = as_seen_by(self.template, Parts([record], [], []), rates=False).records
            outputs = seen.outputs.copy()
            for i, (estimate, rows) in enumerate(
                zip(self._fine.estimates, self.fit.task.rows([seen]), strict=True)
            ):
                own = replace(estimate, rows=rows, trusted=rows.measured)
                outputs[:, i] += own.innovations / own.whitening.gains[:, 6] - own.residual
            return replace(record, outputs=outputs * scale + offset)

        return self._problem.parts.converted(convert)

    @cached_property
    def _fine(self) -> ProcessFit:
        """On all the rows that the search was for, which of a long log it saw only in part."""
        whole = len(self.fit.estimates[0].rows) == sum(map(len, self._searched))
        return self.fit if whole else self.fit.on(self._searched, 10)

    def _equations(self, fit: ProcessFit) -> tuple[Definition, Weights]:
        """With each level's rate in the template's units."""
        architecture, weights = fit.equations(self._asked)
        definition, levels = self.template.model_copy(update={"architecture": architecture}), fit.integrating
        offset, scale = definition.of_rates().scaling(definition.outputs)
        factors = np.where(levels, definition.scaling(definition.outputs)[1] / (scale * fit.unit_time), 1.0)
        weights["offset"] = factors * weights["offset"] - levels * offset / scale
        if curved := architecture.curved_outputs:
            weights["output.curve"], factors[curved] = weights["output.curve"] * factors[curved], 1.0
        for name in ("gain", "lead"):
            weights[name] = weights[name] * factors[[s.output for s in architecture.size("sections")]]
        return definition, weights

    def trial(self, study: Study) -> Trial:
        """Validated like any other. Over folds only the parameters are fitted again, not the structure."""
        own = replace(study, template=self.template, parts=as_seen_by(self.template, self._problem.parts))
        folds, started = self._parts.folds, self._journal.elapsed
        fits = [self._fine.on(fold.training, 4) for fold in folds] if folds[1:] else [self._fine]
        snapshots = []
        for fit, fold in zip(fits, own.parts.folds, strict=True):
            definition, weights = self._equations(fit)
            bare = own.bare(definition.architecture).model_copy(update={"scalers": {}, "constraints": []})
            simulator = Simulator.of(bare.core_graph(), weights)
            validation = validate(own, simulator, _tapped(fold, bare))
            snapshots.append(Snapshot(definition.architecture, np.empty(0), weights, validation))
        learner = Learner(own, self._equations(self._fine)[0].architecture, self._problem.goal)
        seconds = self._seconds + self._journal.elapsed - started
        return Trial(learner, -1, best=snapshots, seconds=seconds, stopped=True)

    def final(self) -> tuple[Definition, Weights]:
        refit = self._problem.spec.training.refit and not self._parts.folds[1:]
        definition, weights = self._equations(
            self._late(self._fine).on(self._parts.records, 10) if refit else self._fine
        )
        return without_ramps(definition, weights, self._problem.logged), weights

    def under(self, residuals: list[Array]) -> ProcessFit:
        """The fit under the noise that another model leaves in the problem's records."""
        records = [replace(r, outputs=own) for r, own in zip(self._parts.records, residuals, strict=True)]
        return self.fit.with_residuals(records)

    def noise(self, fit: ProcessFit) -> list[Disturbance]:
        """Sample by sample, whatever blocks the fit was made on."""
        estimates = (fit if fit.block == 1 else self._fine).estimates
        if self._journal.in_time(0.8, needed=False):
            estimates = fit.task.each(
                lambda e: replace(e, least_noise=0.0).with_noise_fitted(8, False), estimates
            )
        return [estimate.noise.disturbance(len(estimate.rows)) for estimate in estimates]

    def posterior(self, better: ProcessFit | None) -> Posterior:
        """Of this model with what it is seen to miss, or else under the noise that a better one leaves."""
        shares = self.shares * (better is None)
        return self._late(better or self.fit).posterior(shares, self._problem.spec.training.seed)

    def _late(self, fit: ProcessFit) -> ProcessFit:
        """For work after the race, which a time limit may cut short without starving the model."""
        return replace(fit, task=replace(fit.task, tick=lambda: self._journal.in_time(0.9, needed=False)))


def _levels_allowed(problem: Problem) -> tuple[Mask, Mask]:
    """(ny,) each: the outputs that may be taken for levels, and those that must."""
    spec = problem.spec
    named = np.isin(spec.outputs, spec.integrating or [])
    if spec.integrating is not None or spec.stability in ("delta_iss", "iss"):
        return named, named
    bound = [name for constraint in spec.constraints for name in constraint.outputs]
    # A subsystem's outputs feed others, and an increment model is a sum already.
    return ~np.isin(spec.outputs, bound) & (spec.architecture.family not in ("network", "increment")), named


def _tapped(fold: Fold, definition: Definition) -> Fold:
    taps = definition.taps
    return Parts([], [fold], []).converted(lambda r: replace(r, inputs=taps.read(r.inputs))).folds[0]
