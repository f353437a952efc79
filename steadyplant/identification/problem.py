"""A spec and its logs, checked and made ready to train on. Whatever is wrong with them shows here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import ValidationError

from steadyplant.analysis.split import Fold, Parts, divide, measured_rows
from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.base.names import listing
from steadyplant.base.record import REHEARSED, Record, digest
from steadyplant.base.schema import Range
from steadyplant.base.signals import by_name
from steadyplant.errors import InputError
from steadyplant.families.arx import bridged
from steadyplant.families.family import Continuous
from steadyplant.families.recipe import Goal
from steadyplant.families.registry import BASELINE, family_of
from steadyplant.identification.event_log import prepare_events
from steadyplant.identification.rehearsal import rehearsal
from steadyplant.identification.spec import Auto, ModelSpec
from steadyplant.logs import DataUsage, Log, Prepared, prepare
from steadyplant.models.certificate import input_box
from steadyplant.models.constraints import matched
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition, Scaler

RANGE_MARGIN = 0.1
"""Of an input's logged width, added on each side of the range to certify."""


@dataclass(frozen=True)
class Problem:
    spec: ModelSpec
    """With its names matched to the log's."""
    template: Definition
    """Signals, scalers and ranges. Training settles the architecture, feedthrough and dead times."""
    goal: Goal
    parts: Parts
    """In the plant's units."""
    usage: DataUsage
    data_range: dict[str, Range]
    data_sha256: str
    parent: ModelCore | None = None

    @property
    def logged(self) -> list[Record]:
        """The records to train on, without a parent's rehearsal."""
        return [record for record in self.parts.records if record.run != REHEARSED]


def pose(
    spec: ModelSpec,
    log: Log,
    validation: Log | None = None,
    test: Log | None = None,
    parent: ModelCore | None = None,
) -> Problem:
    """With a parent, the problem is to train that model further, in the same family."""
    if parent is not None:
        spec = _inherited(spec, parent.definition)
    prepared = _prepare(log, spec)
    inputs, outputs = prepared.inputs, prepared.outputs
    spec = spec.matched(inputs, outputs).model_copy(
        update={
            "inputs": inputs,
            "outputs": outputs,
            "input_range": by_name(spec.input_range, inputs, "input"),
            "delay": by_name(spec.delay, inputs, "input"),
            "integrating": spec.integrating
            and list(by_name(dict.fromkeys(spec.integrating), outputs, "output")),
            "constraints": matched(spec.constraints, outputs),
        }
    )

    def records_of(other: Log | None) -> list[Record] | None:
        same_clock = spec.model_copy(update={"sample_time": prepared.sample_time})
        return None if other is None else _prepare(other, same_clock).records

    _check_amount(prepared.records, spec)
    parts = divide(prepared.records, spec.split, records_of(validation), records_of(test))
    _check_parts(parts)
    data_sha256 = digest(parts.records)
    if parent is not None and not isinstance(spec.architecture, Continuous):
        earlier = rehearsal(parent, parts.records, spec.plant_changed, spec.training.seed)
        folds = [Fold(fold.training + earlier, fold.validation) for fold in parts.folds]
        parts = Parts(parts.records + earlier, folds, parts.test)
    signals = np.concatenate([np.hstack([r.inputs[:, : len(inputs)], r.outputs]) for r in parts.records])
    data_range = _ranges(signals, inputs + outputs)
    scalers = {
        name: Scaler(offset=np.nanmean(column), scale=np.nanstd(column))
        for name, column in zip(inputs + outputs, signals.T, strict=True)
    }
    input_range = {name: _widened(data_range[name]) for name in inputs}
    if parent is not None:
        scalers = parent.definition.scalers
        input_range = _hulls(input_range, parent.definition.input_range)
        data_range = _hulls(data_range, parent.report.data_range)
    try:
        template = Definition(
            architecture=BASELINE if isinstance(spec.architecture, Auto) else spec.architecture,
            inputs=inputs,
            outputs=outputs,
            units=prepared.units,
            sample_time=prepared.sample_time,
            feedthrough=bool(spec.feedthrough),
            delay=spec.delay,
            scalers=scalers,
            input_range=input_range | spec.input_range,
            constraints=spec.constraints,
            integrating=spec.integrating or None,
        )
    except ValidationError as error:
        raise InputError(f"The spec does not fit together: {error.errors()[0]['msg']}.") from None
    recipe = family_of(template.architecture).recipe
    goal = Goal(spec.stability or recipe.usual_stability, input_box(template), spec.condition)
    _check_condition(spec)
    if spec.inequalities and spec.architecture.family == "process":
        raise InputError(
            "A process model cannot be trained against inequalities. Choose another family, or auto."
        )
    recipe(template.architecture, template.ports, goal).check()
    return Problem(spec, template, goal, parts, prepared.usage, data_range, data_sha256, parent)


def _prepare(log: Log, spec: ModelSpec) -> Prepared:
    if not isinstance(spec.architecture, Continuous):
        return prepare(log, spec.inputs, spec.outputs, spec)
    usual = ModelSpec(inputs=spec.inputs, outputs=spec.outputs, sample_time=spec.architecture.control_period)
    applies = {
        "architecture",
        "stability",
        "condition",
        "input_range",
        "use",
        "leave_out",
        "split",
        "training",
    }
    asked = [name for name, value in spec if name not in applies and value and value != getattr(usual, name)]
    if spec.training.washout or spec.training.optimiser == "levenberg_marquardt":
        asked.append("training.washout" if spec.training.washout else "levenberg_marquardt")
    if asked:
        raise InputError(
            f"{listing(asked)} does not apply to a model in continuous time, which learns from the rows as "
            "logged and starts from measured states. Leave it out."
        )
    return prepare_events(log, spec.inputs, spec.outputs, spec, spec.architecture)


def _inherited(spec: ModelSpec, parent: Definition) -> ModelSpec:
    kept = {
        name: getattr(parent, name)
        for name in ("architecture", "feedthrough", "delay", "constraints", "sample_time")
    }
    kept["integrating"] = parent.integrating or []
    defaults = ModelSpec(inputs=spec.inputs, outputs=spec.outputs)
    for name, value in kept.items():
        asked = getattr(spec, name)
        same_family = name == "architecture" and asked == type(value)()
        if asked not in (value, getattr(defaults, name)) and not same_family:
            raise InputError(f"A model that is trained further keeps its parent's {name}. Leave {name} out.")
    for what, asked, known in (
        ("input", spec.inputs, parent.inputs),
        ("output", spec.outputs, parent.outputs),
    ):
        if len(by_name(dict.fromkeys(asked), known, what)) < len(known):
            raise InputError(f"A model that is trained further keeps its parent's {what}s: {listing(known)}.")
    return spec.model_copy(update=kept | {"inputs": parent.inputs, "outputs": parent.outputs})


def _check_amount(records: Sequence[Record], spec: ModelSpec) -> None:
    needed = 30 + 5 * (len(spec.inputs) + len(spec.outputs))
    counts = sum(
        (np.isfinite(record.outputs).sum(axis=0) for record in records), np.zeros(len(spec.outputs), int)
    )
    if counts.min() < needed:
        raise InputError(
            f"There is too little data: {spec.outputs[counts.argmin()]!r} is measured in {counts.min()} "
            f"usable rows, and a model of these signals needs {needed}. "
            "Log for longer, or leave fewer rows out."
        )
    longest = max(map(len, records))
    if longest < 8 + max(spec.delay.values(), default=0):
        raise InputError(
            f"The longest unbroken stretch of the log has {longest} rows, too few to show any dynamics "
            "after the dead time. Log longer runs, or check the delay, the run column and the sample time."
        )
    settings = spec.training
    if settings.washout is not None and settings.washout >= min(settings.window or longest, longest):
        raise InputError(
            "training.washout leaves no row to score. Make it shorter than the window and the runs."
        )


def _check_parts(parts: Parts) -> None:
    for fold in parts.folds:
        scored = [stretch.scored for stretch in fold.validation]
        too_few = measured_rows(fold.training) < 20 or not measured_rows(scored)
        if too_few or np.isnan(np.concatenate([r.outputs for r in fold.training])).all(axis=0).any():
            raise InputError(
                "The split leaves too little data to train on or to validate on. "
                "Hold out smaller shares, use fewer folds, or split by time."
            )


def _check_condition(spec: ModelSpec) -> None:
    if spec.condition is None:
        return
    if isinstance(spec.architecture, Auto) or spec.stability == "none":
        raise InputError(
            "A condition belongs to one family and to a certificate. Name a family, and ask for stability."
        )
    recipe = family_of(spec.architecture).recipe
    known = [name for name in (*recipe.conditions, recipe.iss_condition) if name]
    if spec.condition not in known:
        raise InputError(f"This family has no condition {spec.condition!r}. Choose from: {listing(known)}.")
    if spec.condition == recipe.iss_condition and spec.stability != "iss":
        raise InputError(
            f'{spec.condition} shows ISS only. Ask for "stability": "iss", or choose another condition.'
        )


def _ranges(signals: Array, names: Sequence[str]) -> dict[str, Range]:
    low, high = np.nanmin(signals, axis=0), np.nanmax(signals, axis=0)
    for name, least, most in zip(names, low, high, strict=True):
        if most - least <= 1e-12 * max(abs(least), abs(most)) + 1e-150:
            raise InputError(
                f"{name!r} is constant at {least:g} in the rows to train on, so nothing can be learned "
                "of it. Leave it out, or log a time when it moves."
            )
    return dict(zip(names, zip(low.tolist(), high.tolist(), strict=True), strict=True))


def _widened(ends: Range) -> Range:
    margin = RANGE_MARGIN * (ends[1] - ends[0])
    return ends[0] - margin, ends[1] + margin


def _hulls(ranges: dict[str, Range], others: dict[str, Range]) -> dict[str, Range]:
    both = {name: (*ends, *others.get(name, ())) for name, ends in ranges.items()}
    return {name: (min(ends), max(ends)) for name, ends in both.items()}


def with_levels(template: Definition, levels: Mask, problem: Problem) -> Definition:
    """With these outputs (ny,) integrating, and their rates scaled by the parent or by the log."""
    names = [name for name, level in zip(template.outputs, levels, strict=True) if level]
    if problem.parent is not None:
        scalers = problem.parent.definition.rate_scalers
    else:
        outputs = [record.outputs[:, levels] for record in problem.parts.records]
        rates = np.ma.masked_invalid(np.concatenate([np.diff(bridged(own), axis=0) for own in outputs]))
        pairs = zip(rates.mean(axis=0).filled(0.0), rates.std(axis=0).filled(0.0), strict=True)
        scalers = {
            name: Scaler(offset=mean, scale=size or 1.0)
            for name, (mean, size) in zip(names, pairs, strict=True)
        }
    return template.model_copy(update={"integrating": names or None, "rate_scalers": scalers or None})


def with_rates(record: Record, levels: Indices) -> Record:
    """With each level's change since the row before in its place. Usual gaps between samples are bridged."""
    outputs = record.outputs.copy()
    outputs[:, levels] = np.diff(bridged(outputs[:, levels]), axis=0, prepend=np.nan)
    return replace(record, outputs=outputs)


def as_seen_by(definition: Definition, parts: Parts, rates: bool = True) -> Parts:
    """The parts as the family's equations see them: normalised, with the inputs already delayed, and unless
    `rates` is false with the rates of the levels."""
    scaled, levels = (definition.of_rates(), definition.levels) if rates else (definition, np.empty(0, int))
    (u_offset, u_scale), (y_offset, y_scale) = map(scaled.scaling, (definition.inputs, definition.outputs))
    delays = definition.delays

    def convert(record: Record) -> Record:
        rows = np.maximum(np.arange(len(record))[:, None] - delays, 0)
        inputs, outputs = np.take_along_axis(record.inputs, rows, axis=0), with_rates(record, levels).outputs
        return replace(record, inputs=(inputs - u_offset) / u_scale, outputs=(outputs - y_offset) / y_scale)

    return parts.converted(convert)
