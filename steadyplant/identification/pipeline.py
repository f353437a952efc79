"""One training: the process model, a race of other families if the log asks for one, and the report."""

from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from steadyplant.errors import TrainingError
from steadyplant.families.family import Continuous
from steadyplant.identification import continuous
from steadyplant.identification.diagnosis.fitness import judge
from steadyplant.identification.learner import Learner
from steadyplant.identification.monitor import Journal, Monitor, in_parallel
from steadyplant.identification.preliminaries import preliminaries_of
from steadyplant.identification.problem import Problem
from steadyplant.identification.race import Trial, note_validation, run_round
from steadyplant.identification.refit import refit
from steadyplant.identification.result import Result, assemble
from steadyplant.identification.schedule import Schedule, stages
from steadyplant.identification.selection import eligible, entrants, survivors, variants, winner
from steadyplant.identification.spec import Auto
from steadyplant.identification.standings import Standings
from steadyplant.identification.states import without_ramps
from steadyplant.identification.study import Study
from steadyplant.models.core import ModelCore


@np.errstate(all="ignore")
def train(problem: Problem, monitor: Monitor | None = None) -> ModelCore:
    """The best model on validation data, certified if the problem asks for that."""
    monitor = monitor or Monitor()
    journal, threads = Journal(monitor, problem.spec.training.max_seconds), monitor.threads
    # The matrices are small, and the cores are better spent on candidates.
    with threadpool_limits(1):
        journal.begin("surveying the log", 0.0)
        if isinstance(problem.template.architecture, Continuous):
            trials = _enter(problem, continuous.study_of(problem), continuous.ContinuousLearner)
            standings = _race(problem, trials, None, journal, threads)
            assert standings is not None
            return continuous.assemble(standings)
        preliminaries = preliminaries_of(problem, journal, threads)
        process = preliminaries.process.trial(preliminaries.study)
        auto = isinstance(problem.spec.architecture, Auto)
        incumbent = process if auto and not problem.spec.inequalities else None
        trials, standings = [], None
        if preliminaries.races and (incumbent is None or journal.in_time(0.45)):
            trials = _enter(problem, preliminaries.study, Learner)
            standings = _race(problem, trials, incumbent, journal, threads)
        if standings is None:
            journal.training_loss, journal.validation_loss = None, process.error
            standings = Standings(problem, trials, process, *preliminaries.process.final(), journal)
        journal.begin("certifying", 0.95)
        league = [trial for trial in trials if trial.best] + [process] * (auto or not trials)
        result = Result(
            **vars(replace(standings, trials=league)), preliminaries=preliminaries, process=process
        )
        return judge(assemble(result), result)


def _race(
    problem: Problem, trials: list[Trial], incumbent: Trial | None, journal: Journal, threads: int
) -> Standings | None:
    """None if no trial is better than the incumbent by more than chance."""
    goal, reserve = problem.goal, journal.elapsed

    def begin(trial: Trial) -> None:
        if (trial is trials[0] and incumbent is None) or journal.in_time(0.6):
            trial.begin()
            note_validation(journal, trial.error)

    in_parallel([partial(begin, trial) for trial in trials], threads)
    running = trials = [trial for trial in trials if trial.best]
    if not eligible(trials, goal):
        return None
    study = trials[0].learner.study
    plan = stages(sum(not trial.stopped for trial in trials), problem.spec.training.refit)
    schedule = Schedule(study, plan, journal, threads, reserve)
    for number, stage in enumerate(plan[:-1]):
        if running := survivors(running, goal, stage.places):
            journal.begin(stage.name, 0.03)
            allowances = schedule.allowances(stage, running, len(study.parts.folds))
            run_round(running, allowances, number, journal, threads)
        if incumbent and incumbent.error < min(trial.error for trial in eligible(trials, goal)):
            break
    journal.starved |= schedule.starves(trials)
    if (chosen := winner(trials, goal, incumbent)) is incumbent:
        return None
    if not chosen.error < 1e6:
        raise TrainingError("Every candidate diverged. Ask for stability, or lower training.learning_rate.")
    journal.begin(plan[-1].name, 0.0)
    definition, weights = refit(chosen, plan[-1], schedule, journal, threads)
    journal.validation_loss = chosen.error
    definition = without_ramps(study.whole(definition.architecture), weights, problem.logged)
    return Standings(problem, trials, chosen, definition, weights, journal)


def _enter(problem: Problem, study: Study, kind: type[Learner]) -> list[Trial]:
    goal, architecture = problem.goal, problem.spec.architecture
    if problem.parent is not None:
        return [Trial(kind(study, study.template.architecture, goal), 0, start=problem.parent.weights)]
    learners = (
        entrants(study, goal) if isinstance(architecture, Auto) else variants(study, goal, architecture, kind)
    )
    # A lone candidate races itself from other random weights, which the second core has time for.
    lone = len(learners) == len(study.parts.folds) == 1 and learners[0].optimiser == "soap"
    learners *= 2 if lone and not problem.spec.training.batch else 1
    return [Trial(learner, number) for number, learner in enumerate(learners)]
