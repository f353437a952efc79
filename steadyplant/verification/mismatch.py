"""A bound on plant minus model, from data that the model has not seen (Bonassi et al., section 4.2).

Each window of the data is one scenario: the model starts from the state that best explains the rows before
it, and runs freely under the logged inputs.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice

import numpy as np

from steadyplant import __version__
from steadyplant.base.arrays import Array
from steadyplant.base.record import Record, digest
from steadyplant.errors import InputError
from steadyplant.families.family import Continuous
from steadyplant.logs import Log, Selection, prepare
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box
from steadyplant.verification import unseen
from steadyplant.verification.counts import epsilon_supported, scenarios_needed
from steadyplant.verification.envelope import Thinned
from steadyplant.verification.results import Mismatch, Window
from steadyplant.verification.setting import as_ranges, outside_data, require_bounded
from steadyplant.verification.spec import MAX_WINDOWS, SCREENED, MismatchSpec
from steadyplant.verification.sweep import Progress
from steadyplant.verification.windows import Cut


@dataclass(frozen=True)
class Evidence:
    cut: Cut
    windows: list[Record]
    inputs: Box
    sha256: str


def free_parameters(model: ModelCore, spec: MismatchSpec) -> int:
    return 1 if spec.template == "box" else 2 * len(model.definition.outputs)


def gather(model: ModelCore, spec: MismatchSpec, log: Log, seen: Sequence[unseen.Rows] = ()) -> Evidence:
    """The windows of the log, once they are seen to be new and enough. `seen` is what training read."""
    definition = model.definition
    if isinstance(definition.architecture, Continuous):
        raise InputError(
            "A mismatch is bounded on evenly sampled rows, and this model runs in continuous time. "
            "Score it on the dataset with an evaluation instead."
        )
    selection = spec.selection.model_copy(update={"sample_time": definition.sample_time})
    records = prepare(_without_codes(log), definition.inputs, definition.outputs, selection).records
    # Training rows are known by what screening left of them.
    screened = selection.model_copy(update=Selection().model_dump(include=set(SCREENED)))
    unseen.require_other_digest(model, records)
    unseen.require_other_digest(model, prepare(log, definition.inputs, definition.outputs, screened).records)
    if seen:
        unseen.require_no_overlap(model, (log, screened), seen)
    cut = Cut.chosen(model, spec, records)
    windows = list(islice(cut.windows(records, definition), MAX_WINDOWS))
    free = free_parameters(model, spec)
    needed = free if spec.epsilon is None else scenarios_needed(spec.epsilon, spec.beta, free)
    if len(windows) < needed:
        raise InputError(
            f"The dataset gives {len(windows)} windows of {cut.lead} + {cut.horizon} samples, {cut.gap} "
            f"apart and with every output measured, and this bound needs {needed}; at most {MAX_WINDOWS} are "
            "used. Log more, shorten the `horizon`, or leave `epsilon` out to see what the data support."
        )
    inputs = _reach([window.inputs for window in windows])
    require_bounded(model, inputs)
    return Evidence(cut, windows, inputs, digest(records))


def _without_codes(log: Log) -> Log:
    """A code such as -9999 is a failed reading, whatever else is kept."""
    coded = {column.name: column.sentinel for column in log.summary.columns if column.sentinel is not None}
    blanked = [log.frame.get_column(name).replace(code, np.nan) for name, code in coded.items()]
    return replace(log, frame=log.frame.with_columns(blanked))


def mismatch(model: ModelCore, spec: MismatchSpec, evidence: Evidence, progress: Progress) -> Mismatch:
    cut, names = evidence.cut, model.definition.outputs
    envelope, windows = Thinned.empty((cut.horizon, len(names), 1)), []
    for index, record in enumerate(evidence.windows):
        progress(index / len(evidence.windows), "windows")
        lead, scored = record[: cut.lead], record[cut.lead :]
        simulated = model.run(scored.inputs, model.follow(lead.inputs, lead.outputs).state).outputs
        if not np.isfinite(simulated).all():
            raise InputError(f"The simulation diverged in run {record.run!r}. Check the dataset's units.")
        errors = scored.outputs - simulated
        envelope.include(errors[..., None])
        reach = _reach([errors])
        windows.append(
            Window(run=record.run, time=scored.time[0], low=reach.low.tolist(), high=reach.high.tolist())
        )

    free = free_parameters(model, spec)
    epsilon = epsilon_supported(len(windows), spec.beta, free)
    outside = outside_data(model, evidence.inputs, _reach([window.outputs for window in evidence.windows]))
    return Mismatch(
        fitness=model.report.fitness.verdict,
        bounds=as_ranges(fitted(model, spec, windows), names),
        epsilon=epsilon,
        beta=spec.beta,
        horizon=cut.horizon,
        scenarios=len(windows),
        free_parameters=free,
        within_certificate=model.certificate.of_rates.iss.certified and evidence.inputs in model.input_set,
        within_data=not outside,
        outside_data=outside,
        envelope=envelope.described(names),
        model_sha256=model.certificate.model_sha256,
        version=__version__,
        spec=spec.model_copy(update=asdict(cut)),
        windows=windows,
        data_sha256=evidence.sha256,
    )


def fitted(model: ModelCore, spec: MismatchSpec, windows: Sequence[Window]) -> Box:
    """The smallest set of the spec's template that holds every window's errors."""
    seen = _reach([np.array([window.low, window.high]) for window in windows])
    if spec.template == "free_box":
        return seen
    shape = _shape(model)
    radius = np.maximum((seen.magnitude / shape).max() * shape, seen.magnitude)
    return Box(-radius, radius)


def _shape(model: ModelCore) -> Array:
    """Of the box. It must be known before the data are, so it is the size of the validation errors."""
    names, scores = model.definition.outputs, model.report.scores.validation
    errors = [scores.outputs[name].rmse if scores and name in scores.outputs else None for name in names]
    return np.array(errors) if all(errors) else model.definition.scaling(names)[1]


def _reach(tables: Sequence[Array]) -> Box:
    table = np.concatenate(tables)
    return Box(np.nanmin(table, axis=0), np.nanmax(table, axis=0))
