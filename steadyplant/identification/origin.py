"""Training in the calling process, on logs that are then kept with the model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from steadyplant.analysis.split import Stretch
from steadyplant.base.keywords import spec_of
from steadyplant.base.progress import interruptible, stage_with_loss
from steadyplant.identification import ModelSpec, Monitor, Problem, Progress, pose, train
from steadyplant.logs import Data, Log, ReadOptions, Selection, as_log
from steadyplant.models.core import ModelCore

Watcher = bool | Callable[[Progress], None]
"""Whether to show a bar, or a function to call in its place."""


def timed_log(data: Data, read: Mapping[str, Any] | None, sample_time: float | None) -> Log:
    """Rows that have no times of their own are `sample_time` apart."""
    options = spec_of(ReadOptions, read or {})
    log = as_log(data, options)
    if log.summary.sample_time is None and sample_time is not None:
        return as_log(data, options.model_copy(update={"sample_time": sample_time}))
    return log


@dataclass(frozen=True)
class Origin:
    """What a model was trained on. It lives as long as the process: no model file holds a plant's data."""

    problem: Problem
    log: Log
    validation: Log | None
    test: Log | None
    earlier: "Origin | None"
    """Of the model that was trained further."""

    @classmethod
    def of(
        cls,
        data: Data,
        spec: Mapping[str, Any],
        read: Mapping[str, Any] | None = None,
        validation: Data | None = None,
        test: Data | None = None,
        parent: ModelCore | None = None,
        earlier: "Origin | None" = None,
    ) -> "Origin":
        """Reads the logs and poses the problem, so that whatever is wrong with them shows at once."""
        asked = spec_of(ModelSpec, spec)
        step = asked.sample_time if parent is None else parent.definition.sample_time
        log = timed_log(data, read, step)
        validation, test = (None if one is None else timed_log(one, read, step) for one in (validation, test))
        return cls(pose(asked, log, validation, test, parent), log, validation, test, earlier)

    def train(self, progress: Watcher) -> ModelCore:
        with interruptible(progress is True) as advance:

            def report(now: Progress) -> None:
                advance(now.fraction, stage_with_loss(now.stage, now.validation_loss))
                if callable(progress):
                    progress(now)

            return train(self.problem, Monitor(report))

    def seen(self) -> Iterator[tuple[Log, Selection]]:
        """The rows that the model, or one that it came from, was trained or chosen on."""
        yield from ((log, self.problem.spec) for log in (self.log, self.validation) if log is not None)
        if self.earlier is not None:
            yield from self.earlier.seen()

    def to_show(self) -> tuple[list[Stretch], Log]:
        """The test rows; without any a validation log, or else all rows. With the log that they are of."""
        parts = self.problem.parts
        if parts.test:
            return parts.test, self.test or self.log
        if self.validation is not None:
            return parts.folds[0].validation, self.validation
        return [Stretch.of(record) for record in parts.records], self.log
