"""From the winner of a race to a model, with its certificate and its report."""

from dataclasses import dataclass, replace

import numpy as np

from steadyplant.analysis.scores import free_run, score, score_on
from steadyplant.analysis.split import Stretch
from steadyplant.engine import Simulator
from steadyplant.identification.diagnosis.fitness import judge
from steadyplant.identification.groundwork import Groundwork
from steadyplant.identification.habits import observe
from steadyplant.identification.problem import Problem
from steadyplant.identification.race import Trial
from steadyplant.identification.standings import Standings
from steadyplant.models.core import ModelCore
from steadyplant.models.report import ModelScores, Scores, Violation

_MOST_SCORED_ROWS = 100_000
"""Of the training rows. The validation and test rows are scored in full."""


@dataclass(frozen=True)
class Result(Standings):
    groundwork: Groundwork

    def validation_scores(self, trial: Trial) -> Scores:
        """Each fold's model on that fold's held-out rows."""
        template = self.problem.template
        offset, scale = template.scaling(template.outputs)
        records = [stretch.scored for fold in self.problem.parts.folds for stretch in fold.validation]
        simulated = [y * scale + offset for snapshot in trial.best for y in snapshot.validation.simulated]
        return score(template, records, simulated)


def assemble(result: Result) -> ModelCore:
    problem, groundwork, baseline = result.problem, result.groundwork, result.groundwork.baseline
    definition = result.definition.model_copy(update={"delay": groundwork.delay})
    memory = groundwork.study.survey.memory + int(definition.delays.max())
    simulator = Simulator.of(definition.graph(), result.weights)
    prior, _ = observe(simulator, problem.parts.records, memory, definition.scaling(definition.outputs)[1])
    raced = any(trial.learner.definition == baseline.learner.definition for trial in result.trials)
    league = result.trials if raced else [*result.trials, baseline]
    model = result.model(definition, prior, {trial: result.validation_scores(trial).fit for trial in league})
    share = min(_MOST_SCORED_ROWS / sum(map(len, problem.parts.records)), 1.0)
    training = [Stretch.of(record[: int(share * len(record)) + 1]) for record in problem.parts.records]
    scores = ModelScores(
        training=score_on(model, training),
        validation=result.validation_scores(result.chosen),
        test=score_on(model, problem.parts.test),
    )
    update = {"scores": scores, "violations": _violations(model, problem, problem.parts.test or training)}
    return judge(replace(model, report=model.report.model_copy(update=update)), result)


def _violations(model: ModelCore, problem: Problem, stretches: list[Stretch]) -> list[Violation]:
    if not problem.spec.inequalities:
        return []
    outputs = np.concatenate([free_run(model, stretch) for stretch in stretches])
    excesses = (
        np.nan_to_num(outputs @ i.row(model.definition.outputs) - i.at_most)
        for i in problem.spec.inequalities
    )
    return [
        Violation(largest=max(excess.max(), 0.0), share_of_rows=np.mean(excess > 0)) for excess in excesses
    ]
