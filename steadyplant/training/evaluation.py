"""Scoring a finished model on another log."""

from steadyplant.errors import InputError
from steadyplant.logs import Log, Selection, prepare
from steadyplant.model import Model
from steadyplant.models.family import Continuous
from steadyplant.prediction.scores import with_k_step
from steadyplant.report import Scores
from steadyplant.training.continuous import score_flow
from steadyplant.training.event_log import prepare_events
from steadyplant.training.scores import free_run, score
from steadyplant.training.split import Stretch, measured_rows


def evaluate(model: Model, log: Log) -> Scores:
    """On any log that has the model's signals. Each record's first 50 rows only give its initial state."""
    definition = model.definition
    signals, selection = (
        (definition.inputs, definition.outputs),
        Selection(sample_time=definition.sample_time),
    )
    if isinstance(definition.architecture, Continuous):
        events = prepare_events(log, *signals, selection, definition.architecture).records
        if (
            scores := score_flow(definition, model.weights, [Stretch.of(record) for record in events])
        ) is None:
            raise InputError("The dataset has no measured states to score, after each run's first.")
        return scores
    prepared = prepare(log, *signals, selection)
    stretches = [Stretch.of(record) for record in prepared.records]
    if not measured_rows(records := [stretch.scored for stretch in stretches]):
        raise InputError(
            "The dataset has no measured outputs to score, after the rows that give the initial state."
        )
    runs = [free_run(model, stretch) for stretch in stretches]
    return with_k_step(score(definition, records, runs), model, records, runs)
