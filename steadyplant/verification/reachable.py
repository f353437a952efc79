"""The set that a model's outputs stay in, and whether that is safe (Bonassi et al., section 5.1)."""

import numpy as np

from steadyplant.base.signals import by_name
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.verification import certified, setting
from steadyplant.verification.experiment import Experiment, box_of, sides_of
from steadyplant.verification.results import MismatchBound, ReachableSet
from steadyplant.verification.sampling import Sample
from steadyplant.verification.setting import as_box, as_ranges, overlap
from steadyplant.verification.spec import NearState, ReachableSetSpec
from steadyplant.verification.sweep import Progress
from steadyplant.verification.templates import Template


def free_parameters(model: ModelCore, spec: ReachableSetSpec) -> int:
    return 2 * len(model.definition.outputs) if spec.template == "free_box" else 1


def completed(model: ModelCore, spec: ReachableSetSpec, mismatch: MismatchBound | None) -> ReachableSetSpec:
    names = model.definition.outputs
    if spec.template == "free_box" and (spec.center or spec.semi_axes):
        raise InputError(
            "`center` and `semi_axes` shape a scaled template. Set `template=box` or `template=ellipsoid`."
        )
    if mismatch and mismatch.bounds.keys() != set(names):
        raise InputError("The mismatch bound is for other outputs. Use one that was made for this model.")
    if mismatch and mismatch.horizon < spec.horizon:
        raise InputError(
            f"The mismatch bound holds for {mismatch.horizon} samples, and the horizon is {spec.horizon}. "
            "Shorten the `horizon`, or bound the mismatch over longer windows."
        )
    named = {
        field: by_name(getattr(spec, field), names, "output") for field in ("center", "semi_axes", "safe_set")
    }
    named["initial"] = _initial_levels(model, spec)
    return setting.completed(model, spec.model_copy(update=named), free_parameters(model, spec))


def _initial_levels(model: ModelCore, spec: ReachableSetSpec) -> dict[str, float]:
    levels = model.definition.integrating or []
    if not levels or isinstance(spec.initial_state, NearState):
        if spec.initial:
            raise InputError("`initial` is for integrating outputs that start from rest. Leave it out.")
        return {}
    offsets = dict(zip(levels, model.definition.scaling(levels)[0].tolist(), strict=True))
    return offsets | by_name(spec.initial, levels, "integrating output")


def reachable_set(
    model: ModelCore, spec: ReachableSetSpec, mismatch: MismatchBound | None, threads: int, progress: Progress
) -> ReachableSet:
    spec, names = completed(model, spec, mismatch), model.definition.outputs
    experiment, safe_set = Experiment(model, spec), as_box(spec.safe_set, names)
    template = None if spec.template == "free_box" else Template.shaped(experiment, spec)
    measure = template.scale_needed if template else None
    sample = Sample.take(
        experiment, spec, free_parameters(model, spec), threads, progress, measure, sides_of(safe_set)
    )

    proved, scale = certified.output_set(model, spec), float(sample.ceilings[-1])
    bounds = template.enclosure(scale) if template else overlap(box_of(sample.ceilings), proved)
    error = as_box(mismatch.bounds, names) if mismatch else None
    judged = bool(np.isfinite(sides_of(safe_set)).any())

    # The worst run is the one nearest to a limit, or else the one furthest from the middle.
    middle, unit = (template.center, template.semi_axes) if template else model.definition.scaling(names)
    zero = sides_of(safe_set) if judged else np.r_[middle, -middle]
    inputs, outputs = setting.inputs_used(model, spec), box_of(sample.drawn)
    account = sample.account(zero, np.tile(unit, 2), inputs, outputs, proved)

    return ReachableSet(
        **account,
        bounds=as_ranges(bounds, names),
        scaled_set=template.described(scale, names) if template else None,
        unsafe_scenarios=sample.swept.tally.beyond if judged else None,
        mismatch=mismatch,
        plant_bounds=None if error is None else as_ranges(bounds + error, names),
    )
