"""Scoring a finished model on another log."""

from steadyplant.analysis.scores import free_run, score
from steadyplant.analysis.split import Stretch, measured_rows
from steadyplant.errors import InputError
from steadyplant.estimation.scores import with_k_step
from steadyplant.families.family import Continuous
from steadyplant.identification.continuous import score_flow
from steadyplant.identification.event_log import prepare_events
from steadyplant.logs import Log, Selection, prepare
from steadyplant.models.core import ModelCore
from steadyplant.models.report import Scores
from steadyplant.monitoring import Change, change


def stretches_of(model: ModelCore, log: Log) -> list[Stretch]:
    """The log's records at the model's sample time. Each one's first 50 rows only give its initial state."""
    definition = model.definition
    asked = log, definition.inputs, definition.outputs, Selection(sample_time=definition.sample_time)
    if isinstance(definition.architecture, Continuous):
        return [Stretch.of(record) for record in prepare_events(*asked, definition.architecture).records]
    return [Stretch.of(record) for record in prepare(*asked).records]


def change_in(model: ModelCore, log: Log) -> Change | None:
    """Whether the log is of the same plant. None for a model in continuous time."""
    if isinstance(model.definition.architecture, Continuous):
        return None
    return change(model, [stretch.source for stretch in stretches_of(model, log)])


def evaluate(model: ModelCore, log: Log) -> Scores:
    """On any log that has the model's signals."""
    definition, stretches = model.definition, stretches_of(model, log)
    if isinstance(definition.architecture, Continuous):
        if (scores := score_flow(definition, model.weights, stretches)) is None:
            raise InputError("The dataset has no measured states to score, after each run's first.")
        return scores
    if not measured_rows(records := [stretch.scored for stretch in stretches]):
        raise InputError(
            "The dataset has no measured outputs to score, after the rows that give the initial state."
        )
    runs = [free_run(model, stretch) for stretch in stretches]
    return with_k_step(score(definition, records, runs), model, records, runs)
