"""The spectrum of what disturbs each output, which decides how quick a test's moves should be."""

from collections.abc import Callable, Mapping

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.signals import by_name
from steadyplant.estimation.calibration import correctors_of
from steadyplant.monitoring.paths import Paths

Spectrum = Callable[[Array], Array]
"""From z = exp(i omega) (frequencies,) to power (frequencies, ny). White noise has its variance."""

_NOISE = 0.02
"""Of what the strongest input can do to an output from the middle of its range."""
_DRIFT = 3.0
"""Over a settling time, in deviations of the noise."""


def guessed(paths: Paths, noise: Mapping[str, float], drift: Mapping[str, float]) -> Spectrum:
    """White noise and a random walk. A level's load is one too, so it wanders as a walk's sum."""
    names, levels = paths.model.definition.outputs, paths.model.definition.levels
    settling = (paths.dead_times + 4 * paths.lags).max(axis=1)
    sums = np.where(np.isin(np.arange(len(names)), levels), 2, 1)
    effect = (paths.strongest * paths.reach)[:, 0] * settling ** (sums - 1)
    noise, drift = (by_name(given, names, "output") for given in (noise, drift))
    white = np.array(
        [noise.get(name, _NOISE * size or 1.0) for name, size in zip(names, effect, strict=True)]
    )
    wander = np.array([drift.get(name, _DRIFT * size) for name, size in zip(names, white, strict=True)])
    steps = wander**2 / np.where(sums == 2, settling**3 / 3, settling)
    return lambda z: white**2 + steps / np.abs(1 - z[:, None]) ** (2 * sums)


def learned(paths: Paths) -> Spectrum:
    """The model's own noise, or a guess for weights that were trained elsewhere."""
    definition, correctors = paths.model.definition, correctors_of(paths.model)
    if any(corrector.factors is None for corrector in correctors):
        return guessed(paths, {}, {})

    def spectrum(z: Array) -> Array:
        powers = []
        for A, C, Q, R in (corrector.disturbance.state_space() for corrector in correctors):
            rows = np.linalg.solve(z[:, None, None] * np.eye(len(A)) - A.T, C[:, None])[..., 0]
            powers.append(((rows @ Q) * rows.conj()).sum(axis=1).real + R)
        return np.transpose(powers) * definition.scaling(definition.outputs)[1] ** 2

    return spectrum
