"""How training reports its progress, and how it takes up where a lost attempt left off."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
from safetensors import numpy as safetensors

from steadyplant.base.arrays import Weights
from steadyplant.base.schema import Schema
from steadyplant.families.family import as_part, part_of

T = TypeVar("T")

_REPORT_SECONDS = 0.2
_SAVE_SECONDS = 3.0


class Progress(Schema):
    fraction: float
    stage: str
    step: int
    training_loss: float | None = None
    """The RMS error in standard deviations of each output, averaged over the outputs."""
    validation_loss: float | None = None
    """The same on held-out rows, of the best candidate so far."""


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Monitor:
    """The callbacks come from any thread, one at a time. An exception from one ends the training."""

    report: Callable[[Progress], None] | None = None
    save: Callable[[bytes], None] | None = None
    checkpoint: bytes | None = None
    """The last that `save` was given by an earlier attempt at the same problem."""
    threads: int = field(default_factory=_cores)


class Journal:
    """One training's dealings with its monitor."""

    def __init__(self, monitor: Monitor, max_seconds: float | None = None) -> None:
        self._monitor, self._max_seconds = monitor, max_seconds
        self._entries: Weights = safetensors.load(monitor.checkpoint) if monitor.checkpoint else {}
        self._lock = threading.Lock()
        self._reported = self._saved = time.monotonic()
        self._started = time.monotonic() - float(self._entries.get("elapsed", 0.0))
        self.fraction, self.stage, self.steps = 0.0, "", 0
        self.training_loss: float | None = None
        self.validation_loss: float | None = None
        self.starved = False
        """Whether the time limit has cut short something that the model needs."""

    @property
    def elapsed(self) -> float:
        """Seconds, those of earlier attempts included."""
        return time.monotonic() - self._started

    def in_time(self, share: float, needed: bool = True) -> bool:
        """Whether less than this share of any time limit is gone. The monitor may end the training here."""
        self.advance()
        late = self._max_seconds is not None and self.elapsed > share * self._max_seconds
        self.starved |= late and needed
        return not late

    def begin(self, stage: str, fraction: float) -> None:
        self.stage, self.fraction, self._reported = stage, max(fraction, self.fraction), 0.0
        self.advance()

    def advance(self, fraction: float = 0.0, steps: int = 0) -> None:
        with self._lock:
            self.fraction, self.steps = min(self.fraction + fraction, 1.0), self.steps + steps
            if self._monitor.report and time.monotonic() > self._reported + _REPORT_SECONDS:
                self._reported = time.monotonic()
                fields = {
                    name: getattr(self, name)
                    for name in ("fraction", "stage", "training_loss", "validation_loss")
                }
                self._monitor.report(Progress(step=self.steps, **fields))

    def recall(self, key: str) -> Weights:
        with self._lock:
            return part_of(self._entries, key)

    def keep(self, key: str, arrays: Weights) -> None:
        with self._lock:
            self._entries |= as_part({name: np.array(array) for name, array in arrays.items()}, key)
            if self._monitor.save and time.monotonic() > self._saved + _SAVE_SECONDS:
                self._saved = time.monotonic()
                self._monitor.save(safetensors.save(self._entries | {"elapsed": np.array(self.elapsed)}))


def in_parallel(jobs: Sequence[Callable[[], T]], threads: int) -> list[T]:
    """The engine releases the GIL, so threads are enough. Overflow in a losing candidate is no news."""
    with ThreadPoolExecutor(threads, initializer=partial(np.seterr, all="ignore")) as pool:
        try:
            return list(pool.map(lambda job: job(), jobs))
        finally:
            pool.shutdown(cancel_futures=True)
