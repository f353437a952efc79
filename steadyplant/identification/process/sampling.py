"""Draws from the posterior of one output's sections, their orders and their presence included.

Chains run side by side. A step proposes another section for one place, from the Laplace approximations of
its rivals or from the prior, and accepts it by Metropolis-Hastings with all the gains integrated out.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.families.process.response import BENDS, GAIN, PARAMETERS
from steadyplant.identification.process.estimate import Estimate
from steadyplant.identification.process.newton import FREEDOM, precision_at
from steadyplant.identification.process.structure import (
    BEND_COUNTS,
    LOG_ODDS,
    ORDERS,
    SECOND_SECTION,
    Place,
    rivals,
)

DRAWS = 192
_TEMPER = 0.6
"""The power of the likelihood. No plant is quite a process model, and the noise model is only estimated; with
this power, 95 % intervals held 95 % of the gains of the plants that the method was developed on."""
_WORK = 4e8
"""Multiplications for one output, beyond which there are fewer chains and sweeps."""


class Draws(NamedTuple):
    inputs: Indices
    """(places,): the estimate's sections, and then one place for each input that has none."""
    sections: Array
    """(draws, places, parameters), with a gain of 0 where a draw has no section."""
    outer: Array


def _log_t(squares: Array, size: Array | int) -> Array:
    """The log density of Student's t in that many dimensions, at these squared lengths."""
    scale = gammaln((FREEDOM + size) / 2) - gammaln(FREEDOM / 2) - size / 2 * np.log(FREEDOM * np.pi)
    return scale - (FREEDOM + size) / 2 * np.log1p(squares / FREEDOM)


class _Proposal:
    """A mixture over one place's states: a mask of free parameters, empty for no section, and their
    standardised values z, the gain aside. Its components are no section, the prior, and the rivals."""

    def __init__(self, estimate: Estimate, input: int, index: int | None, curves: bool, search: bool) -> None:
        prior, found = estimate.prior, []
        bends = np.arange(PARAMETERS)[BENDS] < BENDS.start + np.array(BEND_COUNTS if curves else [0])[:, None]
        if index is not None and search:
            place = Place(estimate, input, index)
            found = rivals(place, place.scan())
            best = max(found, key=lambda candidate: candidate.log_odds)
            curved = (np.r_[best.free[: BENDS.start], own] for own in bends[:3])
            found += [place.fitted(best.section * m, m, 6) for m in curved if (m != best.free).any()]
        masks = np.array([np.r_[order[: BENDS.start], own] for order in ORDERS for own in bends])
        odds = SECOND_SECTION if input in estimate.inputs[: index or 0] else prior.presence
        self._log_odds = odds - logsumexp(masks @ LOG_ODDS)
        # Laplace's odds are rough, so they are tempered, and the prior always keeps a share.
        likely = np.array([0.0, *(candidate.log_odds for candidate in found)]) / 2
        likely = np.exp(likely - logsumexp(likely)) * bool(found)
        by_prior = 0.05 * np.exp(np.r_[0.0, masks @ LOG_ODDS + self._log_odds])
        shares = np.r_[likely[0] + by_prior[0], by_prior[1:], likely[1:]]
        self._shares = shares / shares.sum()
        self._free = np.vstack([np.zeros(PARAMETERS, bool), masks, *(candidate.free for candidate in found)])
        self._centres = np.zeros(self._free.shape)
        self._roots = np.tile(np.eye(PARAMETERS), (len(self._free), 1, 1))
        for k, candidate in enumerate(found, len(by_prior)):
            own = np.flatnonzero(candidate.free)[1:]
            self._centres[k, own] = prior.standardised(candidate.section)[own]
            self._roots[k][np.ix_(own, own)] = _root(np.linalg.inv(candidate.hessian)[1:, 1:] / _TEMPER)
        self._inverses, self._logdets = np.linalg.inv(self._roots), np.linalg.slogdet(self._roots)[1]
        self.bounds = prior.bounds(np.full(1, np.nan))[:, 0]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Mask]:
        k = rng.choice(len(self._shares), count, p=self._shares)
        t = rng.normal(size=(count, PARAMETERS, 1)) / np.sqrt(rng.chisquare(FREEDOM, (count, 1, 1)) / FREEDOM)
        z = (self._centres[k] + (self._roots[k] @ t)[..., 0]) * self._free[k]
        z[:, GAIN] = 0.0
        return z, self._free[k]

    def log_weight(self, z: Array, free: Mask) -> Array:
        """The log of the prior's density over the proposal's."""
        t = (self._inverses @ (z[:, None] - self._centres)[..., None])[..., 0]
        densities = _log_t((t * t).sum(axis=2), self._free[:, 1:].sum(axis=1)) - self._logdets
        same = (free[:, None] == self._free).all(axis=2)
        proposal = np.log((self._shares * same * np.exp(densities)).sum(axis=1) + 1e-300)
        prior = (_log_t(z * z, 1) * free)[:, 1:].sum(axis=1) + free @ LOG_ODDS
        # Dead times are positive, which doubles their density.
        prior += free[:, GAIN] * (np.log(2) + self._log_odds)
        inside = ((z >= self.bounds[0]) & (z <= self.bounds[1]) | ~free).all(axis=1)
        return np.where(inside, prior - proposal, -np.inf)


def _root(covariance: Array) -> Array:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 1e-14))


class _Chains:
    """Each has a whitened column for every place, then the columns that all share, and last the target."""

    def __init__(
        self,
        estimate: Estimate,
        curves: bool,
        inputs: Indices,
        count: int,
        seed: int,
        tick: Callable[[], bool],
    ) -> None:
        self.estimate, self.inputs, self.rng = estimate, inputs, np.random.default_rng(seed)
        n, m, self._tick = len(estimate.inputs), len(inputs), tick
        self.proposals = [
            _Proposal(estimate, j, s if s < n else None, curves, tick()) for s, j in enumerate(inputs)
        ]
        self.free, self.z = np.zeros((m, count, PARAMETERS), bool), np.zeros((m, count, PARAMETERS))
        root = _root(np.linalg.inv(estimate.quadratic.hessian) / _TEMPER)
        starts = estimate.standardised[:, None] + root @ self.rng.normal(size=(len(root), count))
        self.free[:n] = estimate.free[:, None]
        self.z[:n].transpose(0, 2, 1)[estimate.free] = starts[: estimate.free.sum()]
        self.z = self.z.clip(*self.proposals[0].bounds) * self.free
        self.z[..., GAIN] = 0.0
        self.weights = np.array([p.log_weight(self.z[s], self.free[s]) for s, p in enumerate(self.proposals)])
        explained = estimate.outer_effects @ estimate.standardised[-len(estimate.outer) :]
        target = estimate.innovations + estimate.effects(estimate.parts).sum(axis=1) + explained
        shared = np.column_stack([estimate.outer_effects, estimate.noise_effects, target]).T
        self.columns = np.empty((count, m + len(shared), len(target)))
        self.columns[:, m:] = shared
        for s in range(m):
            self.columns[:, s] = self._column(s, self.z[s], self.free[s])
        self.gram = _TEMPER * (self.columns @ self.columns.mT)
        self.precision = np.ones(self.gram.shape[:2])
        self.precision[:, :n] = precision_at(estimate.prior.standardised(estimate.sections)[:, GAIN])

    def _sections(self, z: Array, free: Mask) -> Array:
        """With gains of one width of their prior."""
        values = self.estimate.prior.centre + self.estimate.prior.width * z.clip(*self.proposals[0].bounds)
        values[..., GAIN] = self.estimate.prior.width[GAIN]
        return np.where(free, values, 0.0)

    def _column(self, place: int, z: Array, free: Mask) -> Array:
        responses = self.estimate.responses(np.full(len(z), self.inputs[place]), self._sections(z, free))
        return self.estimate.effects(responses).T

    def _factor(self, gram: Array) -> tuple[Array, Array]:
        """The log evidence of each chain, and the Cholesky factor that gives it."""
        diagonal = self.precision + 1e-12 * gram.diagonal(axis1=1, axis2=2)
        L = np.linalg.cholesky(gram + diagonal[:, None] * np.eye(gram.shape[1]))
        pivots = L.diagonal(axis1=1, axis2=2)
        return -(pivots[:, -1] ** 2) / 2 - np.log(pivots[:, :-1]).sum(axis=1), L

    def sweep(self) -> None:
        now, count = self._factor(self.gram)[0], len(self.gram)
        for s, proposal in enumerate(self.proposals):
            if not self._tick():
                return
            z, free = proposal.draw(count, self.rng)
            column, gram = self._column(s, z, free), self.gram.copy()
            gram[:, s] = gram[:, :, s] = _TEMPER * (self.columns @ column[..., None])[..., 0]
            gram[:, s, s] = _TEMPER * np.einsum("ck,ck->c", column, column)
            then, weight = self._factor(gram)[0], proposal.log_weight(z, free)
            taken = then + weight - now - self.weights[s] > np.log(self.rng.random(count))
            self.z[s, taken], self.free[s, taken] = z[taken], free[taken]
            self.columns[taken, s], self.gram[taken] = column[taken], gram[taken]
            self.weights[s, taken], now[taken] = weight[taken], then[taken]

    def draw(self) -> tuple[Array, Array]:
        """Each chain's sections and `outer`, with gains drawn. Student's prior then gets its Gibbs step."""
        L, m, estimate = self._factor(self.gram)[1], len(self.inputs), self.estimate
        scattered = L[:, -1, :-1] + self.rng.normal(size=(len(L), L.shape[1] - 1))
        linear = np.linalg.solve(L[:, :-1, :-1].mT, scattered[..., None])[..., 0]
        self.precision[:, :m] = self.rng.chisquare(FREEDOM + 1, (len(L), m)) / (FREEDOM + linear[:, :m] ** 2)
        sections = self._sections(self.z, self.free).transpose(1, 0, 2)
        sections[..., GAIN] *= np.where(
            linear[:, :m] * estimate.rows.signs[self.inputs] < 0, 0, linear[:, :m]
        )
        bends = len(estimate.outer)
        return sections, linear[:, m : m + bends] * estimate.prior.outer_width[:bends]


def sample(estimate: Estimate, curves: bool, seed: int, tick: Callable[[], bool]) -> Draws:
    """Once `tick` is false the chains stay where they are, which at first is Laplace's approximation."""
    inputs = np.r_[estimate.inputs, np.setdiff1d(np.flatnonzero(estimate.rows.signs != 0), estimate.inputs)]
    if not len(estimate.inputs) and not (len(inputs) and tick()):
        return Draws(estimate.inputs, np.empty((DRAWS, 0, PARAMETERS)), np.tile(estimate.outer, (DRAWS, 1)))
    affordable = _WORK / (len(estimate.rows) * len(inputs) * (len(inputs) + 40))
    count = 32 if affordable > 400 else 16 if affordable > 100 else 8
    chains, drawn = _Chains(estimate, curves, inputs, count, seed, tick), []
    sweeps, kept = int(np.clip(affordable / count, 4, 24)), DRAWS // count
    moments = np.linspace(sweeps // 3, sweeps - 1, kept).round()
    for sweep in range(sweeps):
        chains.sweep()
        draws = [chains.draw() for _ in range(max((moments == sweep).sum(), 1))]
        drawn += draws if sweep in moments else []
    sections, outer = (np.concatenate(part) for part in zip(*drawn, strict=True))
    return Draws(inputs, sections, outer)
