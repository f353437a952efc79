"""What differs when a continuous-time model is trained: its rows are events, and its runs start from
measured states. The race, the optimisers and the certificate are those of every other family."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from steadyplant.analysis.scores import score
from steadyplant.analysis.split import Fold, Stretch, measured_rows
from steadyplant.base.arrays import Array, Weights
from steadyplant.base.record import Record
from steadyplant.engine import LANES, Program, Simulator
from steadyplant.families.family import Architecture
from steadyplant.families.recipe import Goal, Survey
from steadyplant.identification.learner import Learner
from steadyplant.identification.objective import Objective
from steadyplant.identification.problem import Problem
from steadyplant.identification.race import Trial
from steadyplant.identification.standings import Standings
from steadyplant.identification.study import Study
from steadyplant.identification.validation import Validation
from steadyplant.identification.windows import Batching
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition
from steadyplant.models.events import event_graph, first_start, normalised, with_states
from steadyplant.models.flow import FlowFunction
from steadyplant.models.initial_state import StatePrior
from steadyplant.models.report import Fitness, ModelScores, Restart, Scores

_WINDOW = 128
_GOOD_FIT = 70.0
_RESTARTED_RUNS = 50


def study_of(problem: Problem) -> Study:
    definition = problem.template
    offset, scale = definition.scaling(definition.outputs)

    def convert(record: Record) -> Record:
        return replace(
            record, inputs=normalised(definition, record.inputs), outputs=(record.outputs - offset) / scale
        )

    parts = problem.parts.converted(convert)
    return Study(
        problem.spec, definition, parts, Survey(measured_rows(parts.folds[0].training), _WINDOW, np.empty(0))
    )


class _EventObjective(Objective):
    def __init__(self, definition: Definition) -> None:
        self.ny, self.program = len(definition.outputs), Program(event_graph(definition))

    def own_weights(self) -> Weights:
        return {}

    def table(self, record: Record) -> tuple[Array, Array]:
        return with_states(record.inputs, record.outputs), record.outputs


class ContinuousLearner(Learner):
    def __init__(self, study: Study, architecture: Architecture, goal: Goal) -> None:
        super().__init__(study, architecture, goal)
        settings = study.spec.training
        window = min(settings.window or _WINDOW, max(map(len, study.parts.records)))
        self.batching = Batching(window, 0, settings.batch or LANES, "measured")

    @cached_property
    def objective(self) -> Objective:
        return _EventObjective(self.definition)

    def validate(self, weights: Weights, fold: Fold) -> Validation:
        program = self.objective.program
        simulator = Simulator(program, program.graph.coefficients(weights))
        records = from_starts(fold.validation)
        simulated = [
            simulator.run(self.objective.table(r)[0], np.zeros(simulator.nx)).outputs for r in records
        ]
        errors = np.concatenate([record.outputs - y for record, y in zip(records, simulated, strict=True)])
        return Validation(simulated, errors)


def from_starts(stretches: Sequence[Stretch]) -> list[Record]:
    """Each stretch from its first fully measured state on."""
    records = (stretch.record[first_start(stretch.record.outputs) :] for stretch in stretches)
    return [record for record in records if len(record) > 1]


def score_flow(definition: Definition, weights: Weights, stretches: Sequence[Stretch]) -> Scores | None:
    """Of following each stretch from its first state, over the later rows that have a measurement."""
    flow, read, simulated = FlowFunction(definition, weights), [], []
    for record in from_starts(stretches):
        rows = 1 + np.flatnonzero(np.isfinite(record.outputs[1:]).any(axis=1))
        read.append(
            Record(record.time[rows], record.inputs[rows, : len(definition.inputs)], record.outputs[rows])
        )
        simulated.append(flow.follow(record.inputs, record.outputs[0])[rows])
    return score(definition, read, simulated) if measured_rows(read) else None


def assemble(standings: Standings) -> ModelCore:
    parts, weights = standings.problem.parts, standings.weights
    definition = standings.definition

    def validation(trial: Trial) -> Scores | None:
        return score_flow(trial.learner.definition, trial.best[-1].weights, parts.folds[-1].validation)

    validations = {trial: validation(trial) for trial in standings.trials}
    prior = StatePrior.vague(len(definition.graph().states), definition.scaling(definition.outputs)[1])
    model = standings.model(
        prior, {trial: scores.fit if scores else None for trial, scores in validations.items()}
    )
    scores = ModelScores(
        training=score_flow(definition, weights, [Stretch.of(record) for record in parts.records]),
        validation=validations[standings.chosen],
        test=score_flow(definition, weights, parts.test),
    )
    drift = restart(definition, weights, parts.test or parts.folds[-1].validation)
    update = {"scores": scores, "fitness": verdict(scores.validation), "restart": drift}
    return replace(model, report=model.report.model_copy(update=update))


def restart(definition: Definition, weights: Weights, stretches: Sequence[Stretch]) -> Restart | None:
    """A true flow that is started again from its own state half way goes on exactly as it would have."""
    flow, gaps = FlowFunction(definition, weights), []
    for record in from_starts(stretches)[:_RESTARTED_RUNS]:
        if len(completions := np.flatnonzero(record.inputs[:-1, -1])):
            middle = completions[len(completions) // 2]
            through = flow.follow(record.inputs, record.outputs[0])
            table = record.inputs[middle:].copy()
            table[0] = np.r_[table[1, :-2], 0.0, 0.0]
            gaps.append(flow.follow(table, through[middle]) - through[middle:])
    if not gaps:
        return None
    gap = np.abs(np.concatenate(gaps))
    rms, largest = (
        dict(zip(definition.outputs, x.tolist(), strict=True))
        for x in (np.sqrt((gap**2).mean(0)), gap.max(0))
    )
    return Restart(rms=rms, largest=largest)


def verdict(validation: Scores | None) -> Fitness:
    fit = validation.fit if validation else None
    if fit is None or fit <= 0:
        return Fitness(verdict="unfit", reasons=["On held-out runs it is no better than the states' mean."])
    reason = f"From their first states it follows held-out runs with a FIT of {fit:.1f}."
    if fit < _GOOD_FIT:
        return Fitness(verdict="doubtful", reasons=[f"{reason} Train for longer, or log more runs."])
    return Fitness(verdict="fit", reasons=[reason])
