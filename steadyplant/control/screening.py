"""Which values of a step to believe: sensors fail, and so do the links that carry them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from steadyplant.control.spec import Doubt

PERSISTS = 3
"""Samples on end after which a surprising value is taken to be real."""
ABSURD = 20
"""Spans. A value so far off is a code for a fault."""
_NOTICEABLE = 0.02
"""Of a span: a working sensor shows a change of this size."""
_UNLIKELY = math.log(1e-9)
_REMEMBERED = 50
"""Samples over which the share of repeated readings is taken."""


class Tolerance(NamedTuple):
    """Of one output, in its own unit."""

    span: float
    noise: float
    surprise: float
    """The largest that is acted on at once."""
    max_missed: float
    delay: float
    """Samples by which the plant may well respond later than the model."""


@dataclass(slots=True)
class Sensor:
    """What is remembered of one output's readings."""

    reading: float = math.nan
    modelled: float = math.nan
    """The model's output when that reading first came."""
    repeats: float = 0
    steadiness: float = 1.0
    """The share of readings that have hardly differed from the one before. Noise keeps it near 0."""
    surprise: float = 0.0
    surprises: float = 0
    """How many readings on end have been too far off, and alike in that."""
    missed: float = math.inf
    """Samples since a reading was used."""
    interval: float = 1.0
    """The longest of the recent gaps between new readings."""

    def is_lost(self, tolerance: Tolerance) -> bool:
        """An analyser is given two of its usual intervals more, and a still reading time to respond."""
        patience = tolerance.max_missed + 2 * (self.interval - 1) + (tolerance.delay if self.repeats else 0)
        return self.missed > patience

    def take(self, reading: float, modelled: float, surprise: float, tolerance: Tolerance) -> Doubt | None:
        """Why this reading is not to be used, if it is not. `surprise` is the reading less its prediction."""
        held = self.repeats
        doubt = "missing" if math.isnan(reading) else self._doubt(reading, modelled, surprise, tolerance)
        if doubt:
            self.missed += 1
            return doubt
        if math.isfinite(self.missed) and not self.repeats:
            self.interval = max(self.missed + 1, held + 1, (self.interval + 1) / 2)
        self.missed = 0
        return None

    def _doubt(self, reading: float, modelled: float, surprise: float, tolerance: Tolerance) -> Doubt | None:
        if reading == self.reading:
            self.repeats += 1
        else:
            still = self.repeats + (abs(reading - self.reading) < 0.01 * tolerance.noise)
            self.steadiness = 1 - (1 - self.steadiness) * (1 - 1 / _REMEMBERED) ** still
            self.steadiness *= 1 - 1 / _REMEMBERED
            self.reading, self.modelled, self.repeats = reading, modelled, 0
        noisy = self.steadiness < 0.3

        before, self.surprise = self.surprise, surprise
        # A surprise that has grown by degrees is a load, or the model's error.
        if abs(surprise) <= tolerance.surprise or (
            not self.missed and abs(surprise - before) <= tolerance.surprise
        ):
            self.surprises = 0
        else:
            alike = abs(surprise - before) <= max(tolerance.surprise, 0.6 * max(abs(surprise), abs(before)))
            self.surprises = self.surprises + 1 if alike else 1
            # A real upset is as noisy as the sensor has always been. A fault code repeats exactly.
            dead = self.repeats and (noisy or reading == 0 or abs(surprise) > ABSURD * tolerance.span)
            if dead:
                self.surprises = 1
            if self.surprises < PERSISTS:
                return "implausible"

        unmoved = abs(modelled - self.modelled) > max(4 * tolerance.noise, _NOTICEABLE * tolerance.span)
        improbable = noisy and self.repeats * math.log(max(self.steadiness, 0.01)) < _UNLIKELY
        return "frozen" if self.repeats and (unmoved or improbable) else None


@dataclass(slots=True)
class Feed:
    """What is remembered of one input's values that were not believed."""

    value: float = math.nan
    count: float = 0

    def take(self, value: float, expected: float, plausible: bool, span: float) -> Doubt | None:
        """Why this value is not to be used, if it is not. One that is not plausible is once it persists."""
        if math.isnan(value):
            return "missing"
        alike = abs(value - self.value) <= 0.5 * abs(value - expected)
        self.value, self.count = value, 0 if plausible else self.count + 1 if alike else 1
        real = plausible or (self.count >= PERSISTS and abs(value - expected) <= ABSURD * span)
        return None if real else "implausible"
