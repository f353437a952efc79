"""The rows on which a trained model is shown against its log."""

from steadyplant.analysis.split import Stretch
from steadyplant.families.family import Continuous
from steadyplant.identification.event_log import prepare_events
from steadyplant.logs import Log, Selection, prepare
from steadyplant.models.core import ModelCore
from steadyplant.plots.fit import Comparison


def comparison_on(model: ModelCore, log: Log, selection: Selection) -> Comparison:
    """On the test rows that the model records, which must be of this log, or else on all selected."""
    definition, architecture = model.definition, model.definition.architecture
    if isinstance(architecture, Continuous):
        records = prepare_events(log, definition.inputs, definition.outputs, selection, architecture).records
    else:
        selection = selection.model_copy(update={"sample_time": definition.sample_time})
        records = prepare(log, definition.inputs, definition.outputs, selection).records
    tested = [
        Stretch.of(
            record,
            int(record.time.searchsorted(span.start)),
            int(record.time.searchsorted(span.end, "right")),
        )
        for span in (model.report.split.test if model.report.split else [])
        for record in records
        if record.run == span.run and record.time[0] <= span.start <= record.time[-1]
    ]
    return Comparison.of(model, tested or list(map(Stretch.of, records)), log.summary, bool(tested))
