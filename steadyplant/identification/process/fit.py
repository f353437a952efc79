"""A process model of all the outputs, from the search for its structure to its weights and its posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from steadyplant.analysis.posterior import Posterior
from steadyplant.base.arrays import Array, Mask, Weights
from steadyplant.base.record import Record
from steadyplant.families.family import as_part
from steadyplant.families.process.equations import Process, Section
from steadyplant.families.process.response import (
    BENDS,
    DELAY,
    GAIN,
    LOG_TIME,
    PARAMETERS,
    coefficients,
    polynomial,
)
from steadyplant.identification.monitor import in_parallel
from steadyplant.identification.process.estimate import OUTPUT_ERROR, Estimate
from steadyplant.identification.process.leftover import leaks, ramps
from steadyplant.identification.process.rows import Prior, Rows, working_set
from steadyplant.identification.process.sampling import sample
from steadyplant.identification.process.structure import (
    log_probability,
    swept,
    with_bends,
    with_noise_revised,
)

_SWEEPS = 3
_LEVEL_ODDS = -3.0
"""The log odds that an output integrates, before the log is seen."""
_BEATEN = 40.0
"""A lead in log probability after which a level is no longer considered."""


@dataclass(frozen=True)
class Task:
    """All signals are normalised."""

    ranges: Array
    """(2, inputs) of the curves."""
    signs: Array
    """(outputs, inputs), as in `Rows`."""
    feedthrough: bool
    feedback: bool
    curves: bool
    threads: int
    tick: Callable[[], bool]
    """Called often. It says whether there is time left, and may raise to end the fit."""

    def rows(self, records: Sequence[Record]) -> list[Rows]:
        return Rows.of(records, self.ranges, self.signs, self.feedthrough)

    def swept(self, estimate: Estimate, number: int) -> Estimate:
        """Curves come in with the second sweep, and a stable output's second sections with the third."""
        return swept(
            estimate, self.curves and number > 0, number > 1 and not estimate.noise.integrating, self.tick
        )

    def each(self, work: Callable[..., object], *items: Sequence[object]) -> list:
        return in_parallel([partial(work, *own) for own in zip(*items, strict=True)], self.threads)


@dataclass(frozen=True)
class ProcessFit:
    task: Task
    estimates: list[Estimate]
    """One for each output."""
    block: int = 1
    """How many samples each of their rows is the mean of."""

    @classmethod
    def search(
        cls, task: Task, records: Sequence[Record], may_integrate: Mask, must: Mask
    ) -> tuple[Self, Mask]:
        """The fit, and which outputs look like levels. Those stay stable that may not integrate."""
        records, block = working_set(records)
        first = Prior.of(records)
        rivals = [
            [Estimate.empty(rows, first, kind) for kind in ([True] if level else [False, True])]
            for rows, level in zip(task.rows(records), must, strict=True)
        ]

        def sweep(number: int, own: list[Estimate]) -> list[Estimate]:
            if number == 0 and task.tick():
                # All is noise until shown otherwise, or the first sections would be fitted to the drift.
                own = [e.without_spikes().with_noise_fitted() for e in own]
            own = [with_noise_revised(task.swept(estimate, number), task.tick) for estimate in own]
            # A stable model that hardly settles within the log is no case against a level.
            best = max(map(_log_odds, own)) if own[0].memory < first.longest / 10 else -np.inf
            return [e for e in own if _log_odds(e) > best - _BEATEN or not e.noise.integrating]

        for number in range(_SWEEPS):
            rivals = task.each(partial(sweep, number), rivals)
            likeliest = [max(own, key=_log_odds) for own in rivals]
            if number + 1 < _SWEEPS:
                priors = {kind: _learned(first, likeliest, kind) for kind in (False, True)}
                rivals = [[_under(priors[e.noise.integrating], e) for e in own] for own in rivals]
        settled = task.each(partial(_settled, task, first), rivals, list(may_integrate))
        return cls(task, [chosen for chosen, _ in settled], block), np.array([level for _, level in settled])

    @property
    def integrating(self) -> Mask:
        return np.array([estimate.noise.integrating for estimate in self.estimates])

    @property
    def by_output_error(self) -> Mask:
        return np.array([estimate.least_noise == OUTPUT_ERROR for estimate in self.estimates])

    @property
    def unit_time(self) -> float:
        """The samples over which a level changes by what its sections give."""
        return self.estimates[0].prior.unit_time * self.block

    @property
    def memories(self) -> Array:
        """(outputs,) how many samples each one takes to respond."""
        return self.block * np.array([estimate.memory for estimate in self.estimates])

    def on(self, records: Sequence[Record], steps: int) -> Self:
        """The same structure and noise model, with the parameters fitted to these records."""

        def moved(estimate: Estimate, rows: Rows) -> Estimate:
            prior, sections = estimate.prior.finer(self.block), _finer(estimate.sections, self.block)
            estimate = replace(estimate, rows=rows, trusted=rows.measured, prior=prior, sections=sections)
            if self.block > 1 and estimate.least_noise < OUTPUT_ERROR:
                estimate = replace(
                    estimate, noise=Estimate.empty(rows, prior, estimate.noise.integrating).noise
                )
                estimate = estimate.with_noise_fitted()
            estimate = replace(
                estimate, noise=replace(estimate.noise, settling=estimate.noise.settling * self.block)
            )
            return estimate.without_spikes().refined(steps * self.task.tick())

        return type(self)(self.task, self.task.each(moved, self.estimates, self.task.rows(records)))

    def with_residuals(self, records: Sequence[Record]) -> Self:
        """As if the plant were this model plus the outputs of these records, which another model has left."""
        records, _ = working_set(records, self.block)

        def changed(estimate: Estimate, own: Rows) -> Estimate:
            estimate = replace(estimate, rows=own, trusted=own.measured)
            rows = replace(own, output=2 * own.output - estimate.residual)
            return (
                replace(estimate, rows=rows, least_noise=0.0).without_spikes().with_noise_fitted().refined(5)
            )

        return replace(self, estimates=self.task.each(changed, self.estimates, self.task.rows(records)))

    def equations(self, asked: Process) -> tuple[Process, Weights]:
        """For normalised signals, with a level's rate in its deviations per `unit_time`."""
        outputs = np.repeat(np.arange(len(self.estimates)), [len(e.inputs) for e in self.estimates])
        inputs = np.concatenate([e.inputs for e in self.estimates])
        sections = _finer(np.concatenate([e.sections for e in self.estimates]), self.block)
        if not len(sections):
            outputs, inputs, sections = np.zeros(1, int), np.zeros(1, int), np.zeros((1, PARAMETERS))
        order = np.lexsort((sections[:, DELAY], inputs, outputs))
        outputs, inputs, sections = outputs[order], inputs[order], sections[order]
        (lags, fraction), curved = (
            np.divmod(sections[:, DELAY], 1),
            np.abs(sections[:, BENDS]).sum(axis=1) > 0,
        )
        bent = [i for i, estimate in enumerate(self.estimates) if len(estimate.outer) > 1]
        weights = dict(zip(("damping", "stiffness", "lead"), coefficients(sections), strict=True))
        weights |= {"gain": sections[:, GAIN], "fraction": fraction}
        weights["offset"] = np.array([estimate.offset for estimate in self.estimates])
        weights |= as_part(_curves(sections[curved, BENDS], self.task.ranges.T[inputs[curved]]), "input")
        bends, spans = [self.estimates[i].bends for i in bent], [self.estimates[i].span for i in bent]
        weights |= as_part(_curves(np.array(bends), np.array(spans)), "output")
        places = zip(outputs.tolist(), inputs.tolist(), lags.tolist(), curved.tolist(), strict=True)
        found = [Section(output=i, input=j, lag=int(lag), curved=c) for i, j, lag, c in places]
        return asked.model_copy(update={"sections": found, "curved_outputs": bent or None}), weights

    def posterior(self, shares: Array, seed: int) -> Posterior:
        """`shares` (outputs,) of each response are taken to be beyond the family, and scatter its gains."""
        task, rng = self.task, np.random.default_rng(seed)
        # A curve that the log does not show may yet be there, the more so if it shows others.
        bent = any(e.sections[:, BENDS].any() or e.bends.any() for e in self.estimates)
        estimates = [
            with_bends(e.changed(prior=e.prior.cautious), task.curves * (1 + bent)) for e in self.estimates
        ]
        draws = task.each(lambda estimate: sample(estimate, task.curves, seed, task.tick), estimates)
        sections, bends = [], []
        for estimate, own, share in zip(estimates, draws, shares, strict=True):
            centre = np.pad(estimate.sections, ((0, len(own.inputs) - len(estimate.inputs)), (0, 0)))
            own.sections[..., GAIN] *= 1 + np.hypot(share, 1e-3) * rng.normal(size=own.sections.shape[:2])
            sections.append(_finer(np.concatenate([centre[None], own.sections]), self.block))
            outer = np.vstack([estimate.outer, own.outer])[:, 1:]
            bends.append(np.pad(outer, ((0, 0), (0, len(estimate.bends) - outer.shape[1]))))
        return Posterior(
            places=np.array([(i, j) for i, own in enumerate(draws) for j in own.inputs], float).reshape(
                -1, 2
            ),
            sections=np.concatenate(sections, axis=1),
            bends=np.stack(bends, axis=1),
            ranges=task.ranges,
            spans=np.array([estimate.span for estimate in estimates]).T,
            scales=np.where(self.integrating, 1 / self.unit_time, 1.0)[:, None] * np.ones(task.signs.shape),
        )


def _settled(task: Task, prior: Prior, rivals: list[Estimate], may_integrate: bool) -> tuple[Estimate, bool]:
    """One output's estimate, and whether it looks like a level. The first rival is stable if one may be.

    Where the residual of a clean log is the model's own misfit, whitening it trades the free run for detail.
    A fit of the free run is then preferred, if it leaves under half the error and little at all.
    """
    likeliest = max(rivals, key=_log_odds)
    chosen, level = likeliest if may_integrate else rivals[0], likeliest.noise.integrating
    if (sharper := chosen.sharpened() if task.tick() else chosen) is not None:
        return sharper, level
    if task.feedback or (level and rivals[1:]):
        return chosen, level
    blunt = [
        Estimate.by_output_error(chosen.rows, prior, kind)
        for kind in sorted({rivals[0].noise.integrating, True})
    ]
    blunt = [task.swept(task.swept(estimate, 0), 1) for estimate in blunt]
    best = min(blunt, key=_free_run_error)
    if _free_run_error(best) > min(_free_run_error(chosen) / 2, OUTPUT_ERROR):
        return chosen, level
    return (best if may_integrate else blunt[0]), best.noise.integrating


def _free_run_error(estimate: Estimate) -> float:
    """With each record's level, if it is one, set to fit."""
    rows, residual = estimate.rows, estimate.residual
    own = np.split(np.where(rows.measured, residual, np.nan), np.flatnonzero(rows.starts)[1:])
    errors = np.concatenate(
        [e - np.nanmean(e) if estimate.noise.integrating else e for e in own if np.isfinite(e).any()]
    )
    return float(np.nanstd(errors))


def _log_odds(estimate: Estimate) -> float:
    """An output that no input is seen to ramp is no level, however it wanders."""
    if estimate.noise.integrating and (not ramps(estimate) or leaks(estimate)):
        return log_probability(estimate) - 1e9
    return log_probability(estimate) + _LEVEL_ODDS * estimate.noise.integrating


def _learned(prior: Prior, estimates: Sequence[Estimate], integrating: bool) -> Prior:
    """From the outputs of the same kind, since a level's lags are short beside those of a temperature."""
    own = [estimate for estimate in estimates if estimate.noise.integrating == integrating]
    if not own:
        return prior
    present = np.concatenate([np.isin(np.arange(len(e.rows.signs)), e.inputs) for e in own])
    sections, variances = (
        np.concatenate([e.sections for e in own]),
        np.concatenate([e.variances for e in own]),
    )
    return prior.learned(sections, variances, present)


def _under(prior: Prior, estimate: Estimate) -> Estimate:
    """A slow output hardly follows quick inputs, so in deviations its gains can be very large."""
    gains = estimate.sections[:, GAIN]
    shown = np.abs(gains[gains**2 > 4 * estimate.variances[:, GAIN]]).max(initial=0.0)
    return estimate.changed(prior=replace(prior, gain=max(prior.gain, shown / 2)))


def _finer(sections: Array, block: int) -> Array:
    """From blocks of samples to samples."""
    sections = sections.copy()
    sections[..., LOG_TIME] += np.log(block)
    sections[..., DELAY] *= block
    return sections


def _curves(bends: Array, ranges: Array) -> Weights:
    if not len(bends):
        return {}
    curves = [polynomial(own, low, high) for own, (low, high) in zip(bends, ranges, strict=True)]
    return {"curve": np.array(curves).T.copy(), "low": ranges[:, 0].copy(), "high": ranges[:, 1].copy()}
