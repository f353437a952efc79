"""One output's sections, curve and noise model, and how they are fitted for a given structure.

The criterion is the likelihood of the prediction errors. Drift costs it little to explain as noise, and so
cannot pull on the gains; nor does feedback bias it (Ljung, System Identification, section 13.4).
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
from scipy.special import ndtri

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.estimation.noise import NoiseModel, Whitening
from steadyplant.families.process.response import (
    DELAY,
    GAIN,
    PARAMETERS,
    bend_basis,
    poles,
    respond,
)
from steadyplant.identification.process.newton import Quadratic, minimise
from steadyplant.identification.process.rows import Prior, Rows

_NUDGE = 1e-6
"""Of a parameter, for its finite difference."""
_NOISE_CENTRE, _NOISE_WIDTH = np.array([-2.5, -2.5, -2.5, -2.5, 1.5, -0.3]), np.array([3, 3, 3, 3, 2, 1])
_NOISE_BOUNDS = np.array([[np.log(5e-4), -14, -14, -10, -2, -4], [2, 4, 4, 2, 6, 2]])
_COARSE = 0.03
"""The white noise that the search assumes at least. In a cleaner log, whitening would weigh most the fine
detail that no low-order model has, and give up the gain for it."""
OUTPUT_ERROR = 0.3
"""The white noise that a fit of the free run assumes, which is the most error that it may leave."""
_MOST_SPIKES = 0.02
"""As a share of the measurements."""


T = TypeVar("T")


class kept(Generic[T]):
    """`functools.cached_property`, which before Python 3.12 lets only one thread compute at a time."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, _: type) -> T:
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


@dataclass(frozen=True)
class Estimate:
    rows: Rows
    prior: Prior
    noise: NoiseModel
    trusted: Mask
    """The measured rows that are not spikes."""
    inputs: Indices = field(default_factory=lambda: np.empty(0, int))
    sections: Array = field(default_factory=lambda: np.empty((0, PARAMETERS)))
    free: Mask = field(default_factory=lambda: np.empty((0, PARAMETERS), bool))
    """The other parameters of the sections are 0."""
    outer: Array = field(default_factory=lambda: np.zeros(1))
    """The offset, and then as many bends as the output's curve has."""
    span: tuple[float, float] = (-1.0, 1.0)
    """Of the sum of the sections, over which that curve bends."""
    least_noise: float = _COARSE

    @classmethod
    def empty(cls, rows: Rows, prior: Prior, integrating: bool) -> Self:
        """No input acts, and the noise is white on top of a random walk."""
        measured, span = rows.output[rows.measured & rows.logged], round(3 * prior.time)
        # A level can ramp far beyond what any step does to it, so its deviation is no measure of detail.
        least = (
            _COARSE * np.clip((measured[span:] - measured[:-span]).std(), 0.02, 1)
            if measured[2 * span :].size
            else _COARSE
        )
        moves = np.diff(measured)
        white = np.log(max(np.median(np.abs(moves)), 0.3 * moves.std(), least))
        colour = white + np.array([-3, -3] if integrating else [1, 0])
        noise = NoiseModel(np.array([white, *colour, -2, 2, 0]), integrating, prior.time)
        return cls(rows, prior, noise, rows.measured, least_noise=least)

    @classmethod
    def by_output_error(cls, rows: Rows, prior: Prior, integrating: bool) -> Self:
        """The same with noise that is white, and so large that fitting it leaves it white."""
        noise = NoiseModel(np.array([np.log(OUTPUT_ERROR), -9, -9, -1, 0, 0]), integrating, prior.time)
        return cls(rows, prior, noise, rows.measured, least_noise=OUTPUT_ERROR)

    @kept
    def whitening(self) -> Whitening:
        return self.noise.whitening(self.rows.starts, self.trusted)

    def responses(self, inputs: Indices, sections: Array) -> Array:
        """(rows, sections)."""
        return self.filtered(sections, self.rows.curved(inputs, sections))

    def filtered(self, sections: Array, signals: Array) -> Array:
        return respond(sections, signals, self.rows.starts, self.rows.feedthrough)

    @kept
    def parts(self) -> Array:
        return self.responses(self.inputs, self.sections)

    @kept
    def curve(self) -> tuple[Array, Array]:
        """(rows, len(outer)) what each of `outer` multiplies, and (rows,) the slope of the output's curve."""
        ones, bends = np.ones(len(self.rows)), len(self.outer) - 1
        if not bends:
            return ones[:, None], ones
        values, slopes = bend_basis(self.parts.sum(axis=1), *self.span)
        return np.column_stack([ones, values[:, :bends]]), 1 + slopes[:, :bends] @ self.outer[1:]

    def summed(self, rates: Array) -> Array:
        """For a level the sections give its change over the prior's time."""
        return self.rows.cumulative(rates) / self.prior.unit_time if self.noise.integrating else rates

    @kept
    def residual(self) -> Array:
        """(rows,) of the free run. Rows with no measurement hold any finite number."""
        return self.rows.output - self.summed(self.parts.sum(axis=1) + self.curve[0] @ self.outer)

    @kept
    def innovations(self) -> Array:
        return self.whitening(self.residual)

    def effects(self, columns: Array) -> Array:
        """The whitened change of the output for small additions (rows, n) to the sum of the sections."""
        return self.whitening(
            self.summed(columns * self.curve[1][:, None] if self.outer[1:].any() else columns)
        )

    @kept
    def outer_effects(self) -> Array:
        return self.whitening(self.summed(self.curve[0] * self.prior.outer_width[: len(self.outer)]))

    def linearised(self, input: int, section: Array, free: Mask) -> Array:
        """(rows, 1 + free) one section's effect, and its derivatives in units of the prior."""
        nudged = np.vstack([section, section + _NUDGE * np.diag(self.prior.width)[free]])
        effects = self.effects(self.responses(np.full(len(nudged), input), nudged))
        effects[:, 1:] = (effects[:, 1:] - effects[:, :1]) / _NUDGE
        return effects

    @kept
    def jacobian(self) -> Array:
        """(rows, parameters) in the order of `standardised`."""
        own = zip(self.inputs, self.sections, self.free, strict=True)
        return np.hstack([*(self.linearised(*each)[:, 1:] for each in own), self.outer_effects])

    @property
    def standardised(self) -> Array:
        """The free parameters, section by section and then `outer`, in units of the prior."""
        outer = self.outer / self.prior.outer_width[: len(self.outer)]
        return np.r_[self.prior.standardised(self.sections)[self.free], outer]

    def at(self, z: Array) -> Self:
        sections, count = np.zeros_like(self.sections), len(self.outer)
        sections[self.free] = z[:-count]
        sections = np.where(self.free, self.prior.centre + self.prior.width * sections, 0.0)
        return self.changed(sections=sections, outer=z[-count:] * self.prior.outer_width[:count])

    def changed(self, **fields: object) -> Self:
        """With the same noise model, whose filter is kept."""
        changed = replace(self, **fields)  # type: ignore[arg-type]
        vars(changed)["whitening"] = self.whitening
        return changed

    @kept
    def quadratic(self) -> Quadratic:
        e, J = self.innovations, self.jacobian
        value = e @ e / 2 + self.whitening.log_determinant
        return Quadratic.with_prior(self.standardised, value, -e @ J, J.T @ J)

    def refined(self, steps: int = 20) -> Self:
        """With the likeliest parameters under the present noise model."""
        own = self.prior.bounds(self.rows.signs[self.inputs])[:, self.free]
        bounds = np.hstack([own, np.outer([-np.inf, np.inf], np.ones(len(self.outer)))])
        return self.at(minimise(lambda z: self.at(z).quadratic, self.standardised, bounds, steps).z)

    def with_noise_fitted(self, steps: int = 20, both_peaks: bool = True) -> Self:
        """By Fisher scoring, with the gains and the offset integrated out.

        Plain maximum likelihood would overlook the drift that the gains have taken up, and overrate them.
        """
        unit, used = self.sections.copy(), self.trusted & self.rows.logged
        unit[:, GAIN] = self.prior.width[GAIN]
        gains = self.responses(self.inputs, unit) * self.curve[1][:, None]
        linear = self.summed(np.column_stack([gains, np.full(len(gains), self.prior.outer_width[0])]))
        columns = np.column_stack([self.residual, linear])
        settling = -1 / poles(self.sections)[0].real.max() if len(unit) else self.prior.time

        def noise(z: Array) -> NoiseModel:
            return NoiseModel(_NOISE_CENTRE + _NOISE_WIDTH * z, self.noise.integrating, settling)

        def measure(z: Array) -> tuple[float, Array, Array]:
            whitening = noise(z).whitening(self.rows.starts, used)
            white = whitening(columns)
            gram = white.T @ white
            precision = gram[1:, 1:] + np.eye(len(gram) - 1)
            shift = np.linalg.solve(precision, gram[0, 1:])
            e, weights = (white @ np.r_[1, -shift])[used], whitening.gains[used, 6]
            value = (e @ e + shift @ shift + np.linalg.slogdet(precision)[1]) / 2 - np.log(weights).sum()
            return value, e / weights, weights

        def expand(z: Array) -> Quadratic:
            value, errors, weights = measure(z)
            values, others, their = map(np.array, zip(*map(measure, z + 1e-5 * np.eye(len(z))), strict=True))
            J = np.hstack([(others - errors) * weights, np.sqrt(2) * np.log(their / weights)]) / 1e-5
            return Quadratic.with_prior(z, value, (values - value) / 1e-5, J @ J.T)

        # The likelihood often has two peaks: slow colour alone, or drift that passes through a lag.
        white, colour, drift, transient = self.noise.parameters[:4]
        slow = np.logaddexp(2 * colour, 2 * drift) / 2
        lagged = np.array(
            [white, slow - 2.5, slow + 0.5, max(transient, 0.0), np.arctanh(np.exp(-3 / settling)), 0]
        )
        *starts, bounds = (
            (p - _NOISE_CENTRE) / _NOISE_WIDTH for p in (self.noise.parameters, lagged, _NOISE_BOUNDS)
        )
        bounds[0, 0] = max(bounds[0, 0], (np.log(self.least_noise) - _NOISE_CENTRE[0]) / _NOISE_WIDTH[0])
        best = min(
            (minimise(expand, start, bounds, steps) for start in starts[: 1 + both_peaks]),
            key=lambda found: found.value,
        )
        return replace(self, noise=noise(best.z))

    def sharpened(self) -> Self | None:
        """Under as little noise as the log has. None if that moves the parameters by more than they were in
        doubt (Hausman's test): the log is then clean, and has detail beyond this model."""
        if self.noise.parameters[0] > np.log(self.least_noise) + 0.05:
            return self
        finer = replace(self, least_noise=0.0).with_noise_fitted().refined().with_noise_fitted().refined()
        shift = finer.standardised - self.standardised
        return finer if shift @ self.quadratic.hessian @ shift < 2 * len(shift) else None

    @kept
    def noise_effects(self) -> Array:
        """(rows, n) the ways in which a slightly different noise model would change the innovations.

        Under feedback the inputs follow those too, so whatever is said of the paths must allow for them.
        """
        e, weights = self.innovations, self.whitening.gains[:, 6]
        changes, scales = [], []
        for nudge in 1e-5 * np.diag(_NOISE_WIDTH):
            nudged = replace(
                self, noise=replace(self.noise, parameters=self.noise.parameters + nudge)
            ).whitening
            ratio = np.divide(weights, nudged.gains[:, 6], out=np.ones(len(e)), where=self.trusted)
            changes.append(nudged(self.residual) * ratio - e)
            scales.append(np.log(ratio))
        E, S = np.array(changes) / 1e-5, np.array(scales) / 1e-5
        E -= np.outer(E @ e, e) / (e @ e + 1e-300)
        return np.linalg.solve(np.linalg.cholesky(2 * S @ S.T + np.eye(len(S))), E).T

    def without_spikes(self) -> Self:
        """Leaves out rows that the rows on both sides contradict by more than any would once in 100 logs."""
        trusted, count = self.rows.measured.copy(), self.rows.measured.sum()
        while trusted.sum() > (1 - _MOST_SPIKES) * count:
            whitening = self.noise.whitening(self.rows.starts, trusted)
            surprise = np.abs(whitening.transposed(whitening(self.residual))[trusted])
            padded = np.pad(surprise, 1)
            # A spike makes its neighbours look wrong too.
            peaks = (surprise >= padded[:-2]) & (surprise >= padded[2:])
            spikes = peaks & (
                surprise > -ndtri(0.005 / count) * np.sqrt(np.mean(surprise[self.rows.logged[trusted]] ** 2))
            )
            if not spikes.any():
                break
            trusted[np.flatnonzero(trusted)[spikes]] = False
        return replace(self, trusted=trusted)

    @property
    def offset(self) -> float:
        """That centres a stable free run on the log, after the transient. The likelihood hardly tells the
        offset from the drift."""
        rows = self.rows
        age = np.arange(len(rows)) - rows.firsts
        used = self.trusted & rows.logged & (age >= min(4 * self.memory, age.max() / 2))
        return float(
            self.outer[0] + (self.residual[used].mean() if used.any() and not self.noise.integrating else 0)
        )

    @property
    def bends(self) -> Array:
        """Of the output's curve, with zeros for those that it lacks."""
        return np.pad(self.outer, (0, len(self.prior.outer_width) - len(self.outer)))[1:]

    @property
    def variances(self) -> Array:
        """(sections, parameters) by Laplace's approximation."""
        variances = np.zeros(self.free.shape)
        variances[self.free] = np.linalg.inv(self.quadratic.hessian).diagonal()[: self.free.sum()]
        return variances * self.prior.width**2

    @property
    def memory(self) -> float:
        """The paths' dead times plus the decay times of their poles, weighted by their gains."""
        decays = -(1 / np.real(poles(self.sections))).sum(axis=0)
        times = np.r_[decays + self.sections[:, DELAY], self.prior.time]
        return float(np.average(times, weights=np.r_[np.abs(self.sections[:, GAIN]), 1e-9]))
