"""Successive halving: candidates train in rounds, and only the best go on to the next, longer one.

A round is a whole cycle of the learning rate, from where the last one ended. A candidate whose
validation error a round did not improve stops there, and keeps its best weights.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from steadyplant.base.arrays import Array, Weights
from steadyplant.families.family import Architecture
from steadyplant.identification.descent import Descent
from steadyplant.identification.learner import Learner
from steadyplant.identification.marquardt import Marquardt
from steadyplant.identification.monitor import Journal, in_parallel
from steadyplant.identification.validation import Validation

_LOOKS = (0.3, 0.6, 0.85, 1.0)
"""The shares of a round after which a candidate is validated."""
_MARQUARDT_STEPS = 60


@dataclass(frozen=True)
class Allowance:
    """What one cycle may take. It ends when either runs out."""

    steps: int
    seconds: float = math.inf
    progress: float = 0.0
    """The share of the whole training that it stands for."""


@dataclass(frozen=True)
class Snapshot:
    """A candidate on one fold, at one moment."""

    architecture: Architecture
    parameters: Array
    weights: Weights
    validation: Validation


@dataclass(eq=False)
class Trial:
    """A candidate, trained once on each fold."""

    learner: Learner
    number: int
    start: Weights | None = None
    best: list[Snapshot] = field(default_factory=list)
    steps: int = 0
    seconds: float = 0.0
    stopped: bool = False

    @property
    def error(self) -> float:
        return Validation.error([snapshot.validation for snapshot in self.best])

    @property
    def constrained(self) -> bool:
        return self.learner.goal.stability != "none"

    def snapshot(self, fold: int, parameters: Array, secure: bool = True) -> Snapshot:
        learner = self.learner
        weights = learner.parametrisation.weights(parameters)
        if secure and not learner.recipe.surely_certified:
            weights = learner.secured(weights)
        validation = learner.validate(weights, learner.study.parts.folds[fold])
        return Snapshot(learner.architecture, parameters, weights, validation)

    def begin(self) -> None:
        """Validates the starting weights, which for some recipes are the whole fit."""
        learner, started = self.learner, time.monotonic()
        for fold, part in enumerate(learner.study.parts.folds):
            fresh = self.start is None or learner.optimiser is None
            # Folds that start apart have a better mean. A least-squares fit is redone from its one seed.
            seed = self.number + (1000 * fold if learner.optimiser else 0)
            weights = learner.initial(fold, seed) if fresh or self.start is None else self.start
            if learner.optimiser is None:
                weights = weights if learner.recipe.surely_certified else learner.secured(weights)
                self.best.append(
                    Snapshot(learner.architecture, np.empty(0), weights, learner.validate(weights, part))
                )
            else:
                self.best.append(self.snapshot(fold, learner.parameters(weights)))
        self.stopped = learner.optimiser is None
        self.seconds = time.monotonic() - started


def cycle(
    make_stepper: Callable[[Array], Descent | Marquardt],
    parameters: Array,
    allowance: Allowance,
    journal: Journal,
    key: str,
) -> Iterator[tuple[Array, int]]:
    """Runs one cycle, and yields the parameters and the steps taken at each of _LOOKS.

    What the journal has under `key` from a lost attempt is not done again.
    """
    kept = journal.recall(key)
    resumed, steps = float(kept.get("done", 0.0)), int(kept.get("steps", 0))
    stepper = make_stepper(kept.get("parameters", parameters))
    limit = min(allowance.steps, _MARQUARDT_STEPS) if isinstance(stepper, Marquardt) else allowance.steps
    started = kept_at = time.monotonic()
    done = resumed
    journal.advance(done * allowance.progress, steps)
    for index, look in enumerate(_LOOKS):
        while done < look and not stepper.converged:
            loss = stepper.step(done)
            steps, now = steps + 1, time.monotonic()
            journal.training_loss = loss if math.isfinite(loss) else None
            before, done = done, min(max(steps / limit, resumed + (now - started) / allowance.seconds), 1.0)
            journal.advance((done - before) * allowance.progress, 1)
            if now > kept_at + 1 or done >= look:
                kept_at = now
                seen = {f"look{index}": stepper.parameters} if done >= look else {}
                journal.keep(
                    key,
                    {"done": np.array(done), "steps": np.array(steps), "parameters": stepper.parameters}
                    | seen,
                )
        yield kept.get(f"look{index}", stepper.parameters).copy(), steps
    journal.advance((1 - done) * allowance.progress)


def run_round(
    trials: Sequence[Trial], allowances: Sequence[Allowance], number: int, journal: Journal, threads: int
) -> None:
    """One cycle for each trial on each fold. Each then keeps its best moment over all folds together."""
    runs = sum(len(trial.best) for trial in trials)

    def run(trial: Trial, fold: int, allowance: Allowance) -> tuple[list[Snapshot], int, float]:
        learner, started = trial.learner, time.monotonic()
        rng = np.random.default_rng([learner.study.spec.training.seed, trial.number, fold, number])
        records = learner.study.parts.folds[fold].training
        make = partial(learner.stepper, records, rng=rng, pace=0.7**number, threads=max(threads // runs, 1))
        snapshots, key = [trial.best[fold]], f"{number}/{trial.number}/{fold}"
        looks = list(cycle(make, snapshots[0].parameters, allowance, journal, key))
        for parameters, _ in looks:
            same = np.array_equal(parameters, snapshots[-1].parameters)
            snapshots.append(snapshots[-1] if same else trial.snapshot(fold, parameters))
            if len(trial.best) == 1:
                note_validation(journal, Validation.error([snapshots[-1].validation]))
        return snapshots, looks[-1][1], time.monotonic() - started

    jobs = [
        partial(run, t, fold, a)
        for t, a in zip(trials, allowances, strict=True)
        for fold in range(len(t.best))
    ]
    results = iter(in_parallel(jobs, threads))
    for trial in trials:
        histories, steps, seconds = zip(*(next(results) for _ in trial.best), strict=True)
        before = trial.error
        trial.best = list(
            min(
                zip(*histories, strict=True),
                key=lambda moment: Validation.error([s.validation for s in moment]),
            )
        )
        trial.steps, trial.seconds = trial.steps + max(steps), trial.seconds + sum(seconds)
        trial.stopped = trial.error > (1 - trial.learner.study.tie / 10) * before and number > 0
        note_validation(journal, trial.error)


def note_validation(journal: Journal, error: float) -> None:
    if error < (journal.validation_loss or math.inf):
        journal.validation_loss = error
