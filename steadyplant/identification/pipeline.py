"""The course of one training: survey, race, refit, certificate, report."""

import numpy as np
from threadpoolctl import threadpool_limits

from steadyplant.errors import TrainingError
from steadyplant.families.family import Continuous
from steadyplant.identification import continuous
from steadyplant.identification.groundwork import lay
from steadyplant.identification.learner import Learner
from steadyplant.identification.monitor import Journal, Monitor
from steadyplant.identification.problem import Problem
from steadyplant.identification.race import Trial, in_parallel, note_validation, run_round
from steadyplant.identification.refit import refit
from steadyplant.identification.result import Result, assemble
from steadyplant.identification.schedule import Schedule, stages
from steadyplant.identification.selection import entrants, survivors, variants, winner
from steadyplant.identification.spec import Auto
from steadyplant.identification.standings import Standings
from steadyplant.identification.study import Study
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition


@np.errstate(all="ignore")
def train(problem: Problem, monitor: Monitor | None = None) -> ModelCore:
    """The best model on validation data, certified if the problem asks for that."""
    monitor = monitor or Monitor()
    journal = Journal(monitor)
    # The matrices are small, and the cores are better spent on candidates.
    with threadpool_limits(1):
        journal.begin("surveying the log", 0.0)
        if isinstance(problem.template.architecture, Continuous):
            trials = _enter(
                problem, continuous.study_of(problem), problem.template, continuous.ContinuousLearner
            )
            return continuous.assemble(_race(problem, trials, journal, monitor.threads))
        groundwork = lay(problem, monitor.threads)
        trials = _enter(problem, groundwork.study, groundwork.template, Learner)
        return assemble(
            Result(**vars(_race(problem, trials, journal, monitor.threads)), groundwork=groundwork)
        )


def _race(problem: Problem, trials: list[Trial], journal: Journal, threads: int) -> Standings:
    in_parallel([trial.begin for trial in trials], threads)
    for trial in trials:
        note_validation(journal, trial.error)
    study = trials[0].learner.study
    plan = stages(sum(not trial.stopped for trial in trials), problem.spec.training.refit)
    schedule = Schedule(study, plan, journal, threads)
    running = trials
    for number, stage in enumerate(plan[:-1]):
        if running := survivors(running, problem.goal, stage.places):
            journal.begin(stage.name, 0.03)
            run_round(
                running, schedule.allowances(stage, running, len(study.parts.folds)), number, journal, threads
            )
    chosen = winner(trials, problem.goal)
    if not chosen.error < 1e6:
        raise TrainingError("Every candidate diverged. Ask for stability, or lower training.learning_rate.")
    journal.begin(plan[-1].name, 0.0)
    definition, weights = refit(chosen, plan[-1], schedule, journal, threads)
    journal.begin("certifying", 0.95)
    return Standings(problem, trials, chosen, definition, weights, journal)


def _enter(problem: Problem, study: Study, template: Definition, kind: type[Learner]) -> list[Trial]:
    goal = problem.goal
    if problem.parent is not None:
        return [Trial(kind(study, template, goal), 0, start=problem.parent.weights)]
    if isinstance(problem.spec.architecture, Auto):
        learners = entrants(study, template, goal)
    else:
        learners = variants(study, template, goal, problem.spec.architecture, kind)
    # A lone candidate races itself from other random weights, which the second core has time for.
    lone = len(learners) == len(study.parts.folds) == 1 and learners[0].optimiser == "soap"
    learners *= 2 if lone and not problem.spec.training.batch else 1
    return [Trial(learner, number) for number, learner in enumerate(learners)]
