"""Which paths there are, and what order and curves each needs: whatever has the greatest evidence.

One section is revised at a time. The others are linearised and integrated out meanwhile, so they give way
as far as the log lets them, and inputs that move together do not trap the search.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from steadyplant.base.arrays import Array, Mask
from steadyplant.families.process.response import (
    BENDS,
    DELAY,
    GAIN,
    LEAD,
    LOG_TIME,
    PARAMETERS,
    SHAPE,
    bend_basis,
    respond,
)
from steadyplant.identification.process.estimate import Estimate
from steadyplant.identification.process.newton import Quadratic, improbability, minimise, precision_at

ORDERS = _FIRST_ORDER, _SECOND_ORDER, _WITH_LEAD = np.arange(PARAMETERS) <= np.c_[[DELAY, SHAPE, LEAD]]
LOG_ODDS = np.array([0, 0, 0, 0, -1.5, -0.5, -0.5, -1, -1])
"""Before the log is seen, that a section needs each parameter if it needs those before."""
SECOND_SECTION = -3.0
BEND_COUNTS = (0, 1, 2, 4)
_SCANNED_SHAPES = (0.0, 0.3, 0.7)
_DOUBTED = 36.0
"""The square of a gain over its standard error, below which a section may be an artefact of the noise."""
_SPIKE = -5.0
"""The log probability of a row that is left out."""


class Candidate(NamedTuple):
    log_odds: float
    """Against no section at all."""
    section: Array
    free: Mask
    hessian: Array = np.empty(0)


def log_probability(estimate: Estimate) -> float:
    """Of the log and of this structure."""
    seconds = len(estimate.inputs) - len(set(estimate.inputs))
    spikes = (estimate.rows.measured & ~estimate.trusted).sum()
    bends = LOG_ODDS[BENDS][: len(estimate.outer) - 1].sum() + _SPIKE * spikes
    return (
        estimate.quadratic.evidence
        + (estimate.free @ LOG_ODDS).sum()
        + seconds * SECOND_SECTION
        + bends
        + (len(estimate.inputs) - seconds) * estimate.prior.presence
    )


class Place:
    """For one section on one input, where `index` is the section that now stands there, if any."""

    def __init__(self, estimate: Estimate, input: int, index: int | None) -> None:
        self.estimate, self.input = estimate, input
        self.others = np.arange(len(estimate.inputs)) != index
        kept = np.r_[np.repeat(self.others, estimate.free.sum(axis=1)), np.ones(len(estimate.outer), bool)]
        self._J = np.hstack([estimate.jacobian[:, kept], estimate.noise_effects])
        z = np.r_[estimate.standardised[kept], np.zeros(estimate.noise_effects.shape[1])]
        self._covariance = np.linalg.inv(self._J.T @ self._J + np.diag(precision_at(z)))
        self._pull = precision_at(z) * z
        self._target = estimate.innovations
        if index is not None:
            self._target = self._target + estimate.effects(estimate.parts[:, index, None])[:, 0]
        self._bounds = estimate.prior.bounds(estimate.rows.signs[[input]])[:, 0]
        slope = self._target @ self._J - self._pull
        self._unexplained = self._target - self._J @ (self._covariance @ slope)
        self._empty = (self._target @ self._target - slope @ self._covariance @ slope) / 2

    def _expand(self, z: Array, free: Mask) -> Quadratic:
        columns = self.estimate.linearised(self.input, self._section(z, free), free)
        columns[:, 0] = self._target - columns[:, 0]
        shared = self._J.T @ columns
        shared[:, 0] -= self._pull
        gram = columns.T @ columns - shared.T @ self._covariance @ shared
        return Quadratic.with_prior(z, gram[0, 0] / 2 - self._empty, -gram[0, 1:], gram[1:, 1:])

    def _section(self, z: Array, free: Mask) -> Array:
        section, prior = np.zeros(PARAMETERS), self.estimate.prior
        section[free] = prior.centre[free] + prior.width[free] * z
        return section

    def fitted(self, start: Array, free: Mask, steps: int = 12) -> Candidate:
        z = self.estimate.prior.standardised(start)[free]
        found = minimise(lambda z: self._expand(z, free), z, self._bounds[:, free], steps)
        return Candidate(found.evidence + LOG_ODDS @ free, self._section(found.z, free), free, found.hessian)

    def present(self) -> float:
        """The log odds of the section that stands here."""
        [section], [free] = self.estimate.sections[~self.others], self.estimate.free[~self.others]
        return self.fitted(section, free, steps=0).log_odds

    def with_curve(self, linear: Candidate) -> Candidate:
        free = linear.free.copy()
        free[BENDS] = True
        count = _best_bends(self._expand(self.estimate.prior.standardised(linear.section)[free], free))
        free[BENDS] = np.arange(len(free[BENDS])) < count
        return linear if (free == linear.free).all() else self.fitted(linear.section, free)

    def scan(self) -> list[Candidate]:
        """The best start of each order, over a grid of time scales and shapes and over every dead time."""
        estimate, prior = self.estimate, self.estimate.prior
        times = np.arange(0.0, np.log(max(prior.longest / 3, 2)), 0.55)
        grid = np.zeros((len(times) * len(_SCANNED_SHAPES), PARAMETERS))
        grid[:, GAIN], grid[:, LOG_TIME] = 1.0, np.tile(times, len(_SCANNED_SHAPES))
        grid[:, SHAPE] = np.repeat(_SCANNED_SHAPES, len(times))
        inputs = np.full(len(grid), self.input)
        effects = estimate.effects(estimate.responses(inputs, grid))
        # A dead time hardly changes the size of a response, only how well it matches.
        matches = self._matches(grid)
        late = improbability(np.arange(len(matches)) / prior.width[DELAY])[:, None]
        plain = matches**2 / (2 * np.einsum("kg,kg->g", effects, effects) + 1e-30) - late
        moves = effects[1:] - effects[:-1]
        led = plain[:-1] + np.diff(matches, axis=0) ** 2 / (2 * np.einsum("kg,kg->g", moves, moves) + 1e-30)
        doubled = grid[:, SHAPE] == _SCANNED_SHAPES[1]
        simple = self._with_gains(_delayed(grid, plain, prior.delay), _SECOND_ORDER)
        with_lead = self._with_gains(_delayed(grid[doubled], led[:, doubled], prior.delay), _WITH_LEAD)
        groups = ([c for c in simple if bool(c.section[SHAPE]) == second] for second in (False, True))
        first, *others = (
            max(group, key=lambda candidate: candidate.log_odds) for group in (*groups, with_lead)
        )
        return [first._replace(free=_FIRST_ORDER), *others]

    def _matches(self, grid: Array) -> Array:
        """(dead times, grid) the product of each delayed response with what the others leave unexplained."""
        estimate, rows = self.estimate, self.estimate.rows
        weights = estimate.whitening.transposed(self._unexplained)
        if estimate.noise.integrating:
            weights = np.cumsum(weights[::-1])[::-1] / estimate.prior.unit_time
        u, size = rows.table[self.input, :, 0], next_fast_len(2 * len(rows), real=True)
        product = rfft(weights * estimate.curve[1], size) * rfft(u - u[rows.firsts], size).conj()
        backwards = np.r_[0.0, irfft(product, size)[: estimate.prior.longest][::-1]]
        starts = np.arange(len(backwards)) == 0
        filtered = respond(grid, np.outer(backwards, np.ones(len(grid))), starts, rows.feedthrough)
        return filtered[::-1][: estimate.prior.longest_delay + 2]

    def _with_gains(self, grid: Array, free: Mask) -> list[Candidate]:
        """Each with the gain, and if free the lead, that fit best."""
        estimate, width = self.estimate, self.estimate.prior.width[GAIN]
        x = width * estimate.responses(np.full(len(grid), self.input), grid)
        slopes = [np.diff(x, axis=0, prepend=x[:1]) * np.exp(grid[:, LOG_TIME])] if free[LEAD] else []
        effects = np.stack([estimate.effects(columns).T for columns in (x, *slopes)], axis=1)
        shared = effects @ self._J
        gram = effects @ effects.mT - shared @ self._covariance @ shared.mT + np.eye(1 + len(slopes))
        matches = effects @ self._unexplained
        weights = np.linalg.solve(gram, matches[..., None])[..., 0]
        grid = grid.copy()
        grid[:, GAIN] = width * weights[:, 0]
        grid[:, LEAD] = weights[:, -1] / (weights[:, 0] + 1e-30) if slopes else 0.0
        odds = ((matches * weights).sum(axis=1) - np.linalg.slogdet(gram)[1]) / 2
        odds -= improbability(estimate.prior.standardised(grid))[:, [LOG_TIME, DELAY]].sum(axis=1)
        odds[grid[:, GAIN] * estimate.rows.signs[self.input] < 0] -= 1e9
        return [Candidate(odd, section, free) for odd, section in zip(odds, grid, strict=True)]


def _delayed(grid: Array, scores: Array, usual: float) -> Array:
    """Each with its best dead time by scores (dead times, grid), and if that is long with its best short one.

    After regular steps, half a period's delay with the other sign matches all but the first edge.
    """
    best = scores.argmax(axis=0)
    short = np.where(np.arange(len(scores))[:, None] <= best // 3, scores, -np.inf).argmax(axis=0)
    sections = np.vstack([grid, grid[best > usual]])
    sections[:, DELAY] = np.r_[best, short[best > usual]]
    return sections


def _best_bends(quadratic: Quadratic) -> int:
    """How many to keep of the bends, which are its last parameters."""
    odds, places = LOG_ODDS[BENDS], np.arange(-len(quadratic.z), 0)
    return max(
        BEND_COUNTS, key=lambda n: quadratic.without(places >= n - len(odds)).evidence + odds[:n].sum()
    )


def _reordered(section: Array, free: Mask, order: Mask) -> tuple[Array, Mask]:
    """A start of another order, with the same curve."""
    free, section = np.r_[order[: BENDS.start], free[BENDS]], section.copy()
    if free[SHAPE] and not section[SHAPE]:
        time = np.exp(section[LOG_TIME])
        section[[LOG_TIME, DELAY, SHAPE]] = np.log(1.25 * time), max(section[DELAY] - 0.1 * time, 0), 0.22
    return section * free, free


def rivals(place: Place, starts: list[Candidate]) -> list[Candidate]:
    """The best sections of each order: near the one that stands there, and near these starts."""
    if place.others.all():
        return [place.fitted(start.section, start.free) for start in starts]
    [now], [free] = place.estimate.sections[~place.others], place.estimate.free[~place.others]
    candidates = [place.fitted(*_reordered(now, free, order)) for order in ORDERS]
    for start, near in zip(starts, list(candidates), strict=True):
        if np.abs(start.section - near.section)[[LOG_TIME, DELAY]] @ [2, 0.5] > 1.5:
            candidates.append(place.fitted(np.r_[start.section[: BENDS.start], now[BENDS]], near.free))
    # A slow tail behind a quick response is no small change of any of those.
    tail, time = candidates[0].section.copy(), np.exp(candidates[0].section[LOG_TIME])
    tail[[GAIN, LOG_TIME, SHAPE, LEAD]] = 1.25 * tail[GAIN], np.log(7 * time), 2 / 7, 3.2 / 7
    return [*candidates, place.fitted(tail, candidates[2].free)]


def revised(estimate: Estimate, input: int, index: int | None, curves: bool) -> Estimate:
    """With the best section in that place, or none."""
    place = Place(estimate, input, index)
    bar = -SECOND_SECTION if input in estimate.inputs[place.others] else -estimate.prior.presence
    starts = place.scan()
    # The scan's odds leave out most of the price of a time and a dead time, so they err on the high side.
    if index is None and not (starts := [start for start in starts if start.log_odds > bar + 1]):
        return estimate
    best = max(rivals(place, starts), key=lambda candidate: candidate.log_odds)
    if curves:
        best = max(best, place.with_curve(best), key=lambda candidate: candidate.log_odds)
        if np.isfinite(estimate.rows.signs[input]) and not _rises(best.section[BENDS]):
            best = place.fitted(
                best.section, np.r_[best.free[: BENDS.start], np.zeros_like(best.free[BENDS])]
            )
    inputs, sections, frees = (a[place.others] for a in (estimate.inputs, estimate.sections, estimate.free))
    # A gain that is within its own error explains nothing, however likely a path was beforehand.
    z = best.section[GAIN] / estimate.prior.width[GAIN]
    if best.log_odds <= bar or (best.log_odds < 0 and z**2 < 2 * np.linalg.inv(best.hessian)[0, 0]):
        return estimate if index is None else estimate.changed(inputs=inputs, sections=sections, free=frees)
    return estimate.changed(
        inputs=np.r_[inputs, input],
        sections=np.vstack([sections, best.section]),
        free=np.vstack([frees, best.free]),
    )


def _rises(bends: Array) -> bool:
    return bool((bend_basis(np.linspace(-1, 1, 41), -1.0, 1.0)[1] @ bends > -0.98).all())


def with_bends(estimate: Estimate, count: int) -> Estimate:
    """With at least that many bends in the output's curve, the new ones 0."""
    total = estimate.parts.sum(axis=1)
    if count < len(estimate.outer) or np.ptp(total) < 1e-3:
        return estimate
    span = estimate.span if len(estimate.outer) > 1 else (total.min(), total.max())
    return estimate.changed(outer=np.r_[estimate.outer[0], estimate.bends[:count]], span=span)


def with_output_curve(estimate: Estimate) -> Estimate:
    straight, trial = estimate.changed(outer=estimate.outer[:1]), with_bends(estimate, BEND_COUNTS[-1])
    if len(trial.outer) <= BEND_COUNTS[-1]:
        return straight
    if (count := _best_bends(trial.quadratic)) != len(estimate.outer) - 1:
        estimate = trial.changed(outer=trial.outer[: 1 + count]).refined()
    known_signs = (np.abs(estimate.rows.signs) == 1).any()
    return straight if known_signs and not _rises(estimate.bends) else estimate


def with_noise_revised(estimate: Estimate, tick: Callable[[], bool]) -> Estimate:
    """And without the sections that stand out only against a noise model fitted with them in place."""
    if not tick():
        return estimate
    estimate = estimate.without_spikes().with_noise_fitted().refined()
    strengths = estimate.sections[:, GAIN] ** 2 / estimate.variances[:, GAIN]
    for index in np.flatnonzero(strengths < _DOUBTED)[::-1]:
        kept = np.arange(len(estimate.inputs)) != index
        if tick() and Place(estimate, estimate.inputs[index], index).present() < _DOUBTED / 2:
            fewer = estimate.changed(
                inputs=estimate.inputs[kept], sections=estimate.sections[kept], free=estimate.free[kept]
            )
            estimate = max(
                estimate,
                fewer.refined(3).with_noise_fitted(6, both_peaks=False).refined(3),
                key=log_probability,
            )
    return estimate


def swept(estimate: Estimate, curves: bool, second_sections: bool, tick: Callable[[], bool]) -> Estimate:
    """After one revision of every path under the present noise model, as far as `tick` leaves time."""
    if curves and tick():
        estimate = with_output_curve(estimate)
    for input in np.flatnonzero(estimate.rows.signs != 0).tolist():
        for _ in range(max((estimate.inputs == input).sum(), 1)):
            if not tick():
                return estimate
            # A revised section goes last, so the first of this input is always the next.
            own = np.flatnonzero(estimate.inputs == input)
            estimate = revised(estimate, input, own[0] if len(own) else None, curves)
    estimate = estimate.refined()
    for input in np.flatnonzero(np.isnan(estimate.rows.signs) & second_sections).tolist():
        if (estimate.inputs == input).sum() == 1 and tick():
            longer = revised(estimate, input, None, curves=False)
            if longer is not estimate:
                estimate = max(estimate, longer.refined(), key=log_probability)
    return estimate
