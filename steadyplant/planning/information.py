"""What a test would leave unknown of the plant, and how that changes with its inputs.

Each path has a few unknown relative changes theta: those of `Paths`, a slower and a quicker part of its
response, and two bends of its static curve. With F their frequency responses times the input's transform, and
Phi the noise's spectrum, an output's theta has the covariance (Ljung, System Identification, 13.4)

    C = inverse(prior information + sum over frequencies of 2 Re(F* F) / (samples Phi))

The cost is log(the step responses' expected squared error) + log(that of the gains G, times inverse(G)) / 2.
The second term asks for large moves in the directions in which an ill-conditioned plant hardly answers.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.monitoring.paths import GAIN, Paths
from steadyplant.planning.noise import Spectrum

_SOURCES = np.array([0, 0, 0, 0, 0, 1, 2])
"""For each unknown of a path, which power of the input it acts on, less one."""
_UNKNOWN, _SHAPE = 0.5, 0.15
"""Deviations before any test: of gains, lags and dead times, and of the rest."""
MATTERS = 0.25
"""The share of its output's strongest path below which a path is judged against that share."""
_WEAKEST = 0.02
"""A direction weaker than this share of the strongest is of no use for control."""


@dataclass(frozen=True)
class Knowledge:
    """What is known before the test, and what matters. Each output's unknowns are (nu, 7), flattened."""

    paths: Paths
    bends: float
    """How much the bends matter, from 0 to 1."""
    moving: Mask
    """(nu,) the inputs that the test may move. Only their paths count."""

    @cached_property
    def basis(self) -> Array:
        """(rows, ny, nu, 7): what each unknown adds to the step responses, with time for the slow part."""
        basis = self.paths.basis
        basis = np.pad(basis, ((0, len(basis)), (0, 0), (0, 0), (0, 0)), mode="edge")
        c, shares = basis[..., GAIN, None], -np.expm1(-1 / (self.paths.lags[..., None] * [3, 0.25]))
        lowpassed = shares * c
        for k in range(1, len(c)):
            lowpassed[k] += (1 - shares) * lowpassed[k - 1]
        return np.concatenate([basis, lowpassed - c, c, c], axis=3)

    @cached_property
    def prior(self) -> Array:
        """(ny, 7 nu, 7 nu) information."""
        (ny, nu), known = self.paths.lags.shape, self.paths.covariance
        own = np.tile(np.eye(3 * nu) * _UNKNOWN**2, (ny, 1, 1)) if known is None else known
        gains = np.einsum("ipp->ip", own)[:, GAIN::3, None]
        covariance = np.zeros((ny, nu, 7, nu, 7))
        covariance[:, :, :3, :, :3] = own.reshape(ny, nu, 3, nu, 3)
        rest = np.where(np.arange(7) < 3, 0.0, np.minimum(gains, _SHAPE**2)) + 1e-6
        return np.linalg.inv(covariance.reshape(ny, 7 * nu, -1) + np.eye(7 * nu) * rest.reshape(ny, 1, -1))

    @cached_property
    def _scaled(self) -> Array:
        """The basis, in shares of each output's strongest path."""
        strongest = self.paths.strongest
        return self.moving[:, None] * self.basis / np.where(strongest > 0, strongest, 1.0)[..., None]

    @cached_property
    def weights(self) -> Array:
        """(2, ny, 7 nu, 7 nu): each term of the cost is the log of the sum of these times C."""
        (ny, nu), scaled = self.paths.lags.shape, self._scaled[: len(self.paths.responses)]
        squares = np.einsum("kijp,kijq->ijpq", scaled, scaled) / len(scaled)
        squares *= np.where(_SOURCES[:, None] == _SOURCES, np.where(_SOURCES, self.bends, 1.0), 0.0)
        steps = np.einsum("ijpq,jk->ijpkq", squares, np.eye(nu))
        G = scaled[-1, :, :, GAIN] * self.paths.present
        _, sizes, directions = np.linalg.svd(G, full_matrices=False)
        inverse = directions.T / (sizes**2 + (_WEAKEST * sizes[0]) ** 2 + 1e-12) @ directions
        gains, inverses = scaled[-1, :, :, GAIN], np.zeros_like(steps)
        inverses[:, :, GAIN, :, GAIN] = gains[:, :, None] * inverse * gains[:, None, :]
        return np.reshape([steps, inverses], (2, ny, 7 * nu, -1))

    def path_errors(self, information: Array) -> Array:
        """(ny, nu) each step response's relative error at 95 %, which gives its grade."""
        (ny, nu), basis = self.paths.lags.shape, self.basis[: int(self.paths.settling) + 2, ..., :5]
        C = np.linalg.inv(self.prior + information).reshape(ny, nu, 7, nu, 7)
        squares = np.einsum("kijp,kijq->ijpq", basis, basis) * self.paths.reach[:, None, None] ** 2
        errors = np.einsum("ijpq,ijpjq->ij", squares, C[:, :, :5, :, :5])
        sizes = squares[..., GAIN, GAIN] * self.paths.present
        sizes = np.maximum(sizes, MATTERS**2 * sizes.max(axis=1, keepdims=True))
        return 1.96 * np.sqrt(errors / (sizes + 1e-300))

    def gain_deviations(self, information: Array) -> Array:
        """(ny, nu) in the plant's units, after a test with this information."""
        variances = np.einsum("ipp->ip", np.linalg.inv(self.prior + information))[:, GAIN::7]
        return np.sqrt(variances) * np.abs(self.basis[-1, :, :, GAIN])


class Information:
    """Of tests of one length, whose inputs are levels from -1 to 1 times `half` (nu,), and any constant."""

    def __init__(self, knowledge: Knowledge, noise: Spectrum, half: Array, samples: int, band: int) -> None:
        """Only the lowest `band` frequencies count, and never the constant, which an offset would explain."""
        self._knowledge, self._samples = knowledge, samples
        self._bins: Indices = np.arange(1, min(band, (samples - 1) // 2) + 1)
        z, levels = np.exp(2j * np.pi * self._bins / samples), knowledge.paths.model.definition.levels
        impulses = np.diff(knowledge.basis, axis=0, prepend=0.0)
        wraps = -(-len(impulses) // samples)
        responses = np.fft.rfft(impulses, wraps * samples, axis=0)[wraps * self._bins]
        responses[:, levels] /= (1 - 1 / z)[:, None, None, None]
        whitening = np.sqrt(2 / (samples * noise(z)))[..., None, None]
        self._responses = (responses * whitening * half[:, None]).transpose(1, 0, 2, 3).copy()

    def _signals(self, levels: Array) -> Array:
        """F (ny, frequencies, 7 nu). The bends are Legendre polynomials of unit size."""
        powers = np.stack([levels, (3 * levels**2 - 1) / 2, (5 * levels**3 - 3 * levels) / 2], axis=2)
        transforms = np.fft.rfft(powers, axis=0)[self._bins][..., _SOURCES]
        return (self._responses * transforms).reshape(*self._responses.shape[:2], -1)

    def of(self, levels: Array) -> Array:
        """(ny, 7 nu, 7 nu) from the levels (samples, nu)."""
        return _gram(self._signals(levels))

    def cost(self, levels: Array) -> tuple[float, Array]:
        """With its gradient (samples, nu)."""
        F, weights, shares = self._signals(levels), self._knowledge.weights, np.array([1.0, 0.5])
        C = np.linalg.inv(self._knowledge.prior + _gram(F))
        terms = (weights * C).sum(axis=(1, 2, 3)) + 1e-100
        d_information = -C @ np.tensordot(shares / terms, weights, 1) @ C
        d_F = (F @ d_information).reshape(self._responses.shape)
        spectra = np.zeros((self._samples // 2 + 1, levels.shape[1], 3), complex)
        spectra[self._bins] = (d_F * self._responses.conj()).sum(axis=0) @ np.eye(3)[_SOURCES]
        d = self._samples * np.fft.irfft(spectra, self._samples, axis=0)
        gradient = d[..., 0] + 3 * levels * d[..., 1] + (7.5 * levels**2 - 1.5) * d[..., 2]
        return float(shares @ np.log(terms)), gradient


def _gram(F: Array) -> Array:
    parts = np.concatenate([F.real, F.imag], axis=1)
    return parts.transpose(0, 2, 1) @ parts
