"""The circle criterion for PID loops around a sector system, on the whole unit circle. Part of the checker.

With w the delay of one sample, loop l obeys D(w) u = -N(w) y, where D has a further 1 - w for a level. The
plant gets c u + rho g with |dg| <= |du|, which covers every gain from 1 to the margin. That leaves

    F u = -N [Pye, rho Pyu] (e, g),      F = D + c N Pyu,      (v, u) = T (e, g)

If det F has no zero in the unit disc, T is stable. If also ||d T / d|| < 1 at every frequency, for one
positive diagonal d, then the difference of two runs has finite energy, and so goes to zero.
The frequencies are covered by intervals, and each is halved until a bound over all of it passes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.stability.impulses import Impulses, Inexact
from steadyplant.stability.rounding import EPS, LARGEST, SLACK, SMALLEST, Unproved, resolvent, up

_MOST_INTERVALS = 40_000
_MOST_WORK = 1e11
"""Multiplications, roughly."""
_BATCH = 2**20


@dataclass(frozen=True)
class Controllers:
    """(loops,) each, normalised: u = -gain (1 + reset / (1 - w) + lead (1 - w) / (1 - (1 - pace) w)) y."""

    gain: Array
    reset: Array
    lead: Array
    pace: Array
    levels: Mask
    """Where y is the sum of what the plant gives."""

    def polynomials(self, difference: Inexact) -> tuple[Inexact, Inexact]:
        """N and D, from 1 - w."""
        gain, reset, lead, pace = (Inexact.exact(x) for x in (self.gain, self.reset, self.lead, self.pace))
        lag = pace + Inexact(1 - self.pace, EPS * self.pace) * difference
        summed = Inexact(np.where(self.levels, difference.value, 1), self.levels * difference.error)
        return gain * ((difference + reset) * lag + lead * difference * difference), difference * lag * summed


@dataclass(frozen=True)
class ClosedLoop:
    plant: Impulses
    """From (e, u) to (v, y), with loop l between the l-th of u and of y."""
    controllers: Controllers

    def verify(self, margin: float, scaling: Array) -> None:
        """Raises Unproved unless the criterion holds for this gain margin and this d."""
        size = len(self.plant.error)
        if not (
            1 <= margin < 1e3
            and scaling.shape == (size,)
            and ((scaling > SMALLEST) & (scaling < LARGEST)).all()
        ):
            raise Unproved
        edges = np.r_[0.0, np.geomspace(1e-6, np.pi, 128)]
        low, high, done = edges[:-1], edges[1:], []
        left = min(
            _MOST_INTERVALS,
            _MOST_WORK / (4 * self.plant.steps.size + 100 * len(self.plant.steps) + 200 * size**3),
        )
        while len(low):
            if (left := left - len(low)) < 0:
                raise Unproved
            pieces = np.array_split(
                np.arange(len(low)), 1 + len(low) * (size**2 + len(self.plant.steps)) // _BATCH
            )
            phases = np.concatenate([self._phases(low[some], high[some], margin, scaling) for some in pieces])
            failed, middle = np.isnan(phases), (low + high) / 2
            done.append(np.array([middle, phases])[:, ~failed])
            low, high = np.r_[low[failed], middle[failed]], np.r_[middle[failed], high[failed]]
        # det F is real at both ends, and turns by pi between them for each zero in the disc.
        middle, phases = np.hstack(done)
        turned = np.unwrap(phases[np.argsort(middle)])
        if not abs(turned[-1] - turned[0]) < np.pi / 2:
            raise Unproved

    def _phases(self, low: Array, high: Array, margin: float, d: Array) -> Array:
        """The phase of det F to within 0.7 over each interval, or NaN where the bound is too wide."""
        F, B, C, D = self.matrices(low, high, margin)
        try:
            X = np.linalg.inv(F.value)
            size, identity = np.abs(X), np.eye(X.shape[-1])
            E = up(np.abs(identity - X @ F.value) + size @ F.error + SLACK * identity)
            # |log det(X F)| <= -log det(I - E), if the spectral radius of E is below 1.
            near = (np.abs(np.linalg.eigvals(E)).max(axis=-1) < 0.5) & (np.linalg.det(identity - E) > 0.5)
            U = -X @ B.value
            residual = np.abs(B.value + F.value @ U) + B.error + F.error @ np.abs(U)
            off = resolvent(E * near[:, None, None], up(size @ residual))
            T, error = D.value + C.value @ U, up(D.error + C.error @ np.abs(U) + C.size @ off)
            centre, radius = (up(np.linalg.norm(d[:, None] * M / d, 2, axis=(1, 2))) for M in (T, error))
        except np.linalg.LinAlgError:
            raise Unproved from None
        if (near & (centre - radius > 1)).any():
            raise Unproved
        return np.where(near & (up(centre + radius) < 1), -np.angle(np.linalg.slogdet(X).sign), np.nan)

    def matrices(self, low: Array, high: Array, margin: float) -> tuple[Inexact, Inexact, Inexact, Inexact]:
        """F, B, C, D over each interval of frequencies: F u + B s = 0 and (v, u) = C u + D s, for s = (e, g).

        Every product leaves SLACK in the errors, which covers the rounding of what is done with them next.
        """
        middle, half = (low + high) / 2, (high - low) / 2 + 4 * EPS * high
        P, loops = self._response(middle, half, low), len(self.controllers.gain)
        q, identity = len(self.plant.error) - loops, Inexact.exact(np.eye(loops))
        difference = Inexact(2j * np.sin(middle / 2) * np.exp(-0.5j * middle), half)
        N, D = (part[:, :, None] for part in self.controllers.polynomials(difference[:, None]))
        through_u = P[:, :, q:] * Inexact.exact(np.array((margin + 1) / 2))
        through_s = P * Inexact.exact(np.r_[np.ones(q), np.full(loops, (margin - 1) / 2)])

        def above(rows: Inexact, last: Array) -> Inexact:
            last = np.broadcast_to(last, (len(middle), *last.shape))
            return Inexact(np.hstack([rows.value, last]), np.hstack([rows.error, 0 * last]))

        C, direct = (
            above(through_u[:, :q], np.eye(loops)),
            above(through_s[:, :q], np.zeros((loops, q + loops))),
        )
        return D * identity + N * through_u[:, q:], N * through_s[:, q:], C, direct

    def _response(self, middle: Array, half: Array, low: Array) -> Inexact:
        h, (moment, variation, error) = self.plant.steps, self._bounds
        angles, flat = np.outer(middle, np.arange(len(h))), h.reshape(len(h), -1)
        value = (np.cos(angles) @ flat - 1j * (np.sin(angles) @ flat)).reshape(len(middle), *h.shape[1:])
        slope = np.fmin(moment, variation / (2 * np.sin(low / 2))[:, None, None])
        return Inexact(value, up(half[:, None, None] * slope + error))

    @cached_property
    def _bounds(self) -> tuple[Array, Array, Array]:
        """The response's slope by frequency is the transform of k h[k]. That is at most the sum of its sizes,
        and at most the sum of its changes over |1 - w|. The last is the response's own error."""
        h = self.plant.steps
        weighted = h * np.arange(len(h))[:, None, None]
        moment = 1.001 * np.abs(weighted).sum(axis=0)
        variation = 1.001 * np.abs(np.diff(weighted, axis=0, append=0.0)).sum(axis=0) + SLACK * moment
        return moment, variation, self.plant.error + (SLACK + 16 * len(h) * EPS) * self.plant.peak_gain
