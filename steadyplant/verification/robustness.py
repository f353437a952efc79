"""How far a perturbation of the inputs moves the outputs, between two runs from the same state."""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.base.signals import by_name
from steadyplant.errors import InputError
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box
from steadyplant.verification import certified, setting
from steadyplant.verification.experiment import Experiment, Part, Runs, box_of, extremes
from steadyplant.verification.results import Robustness
from steadyplant.verification.sampling import Sample
from steadyplant.verification.setting import as_box, as_ranges, hull, overlap
from steadyplant.verification.sources import Perturbation
from steadyplant.verification.spec import RobustnessSpec
from steadyplant.verification.sweep import Progress


def free_parameters(model: ModelCore) -> int:
    return len(model.definition.outputs)


def completed(model: ModelCore, spec: RobustnessSpec) -> RobustnessSpec:
    names = model.definition.inputs
    sizes = dict.fromkeys(names, 0.0) | by_name(spec.perturbation, names, "input")
    if not any(sizes.values()):
        raise InputError("The perturbation is zero for every input. Give a size above zero for at least one.")
    spec = setting.completed(model, spec.model_copy(update={"perturbation": sizes}), free_parameters(model))
    setting.require_bounded(model, _inputs_used(model, spec))
    return spec


def robustness(model: ModelCore, spec: RobustnessSpec, threads: int, progress: Progress) -> Robustness:
    spec, names = completed(model, spec), model.definition.outputs
    size, inputs = _size(model, spec), _inputs_used(model, spec)
    perturbation = Part(Perturbation(spec.perturbation_hold), spec.horizon, Box(-size, size))
    experiment = Experiment(model, spec, perturbation, allowed=inputs)
    sample = Sample.take(experiment, spec, free_parameters(model), threads, progress, _reach_of_outputs)

    gain = certified.gain(model, inputs)
    proved = np.full(len(names), np.inf) if gain is None else gain @ size
    proved[model.definition.levels] = np.inf
    deviation, reach = np.split(sample.ceilings, 2)
    radius = np.minimum(box_of(deviation).magnitude, proved)
    unit = np.tile(model.definition.scaling(names)[1], 2)
    account = sample.account(np.zeros(len(unit)), unit, inputs, box_of(reach), Box(-proved, proved))

    clipped = _perturbed(model, spec) not in inputs
    return Robustness(**account, clipped=clipped, bounds=as_ranges(Box(-radius, radius), names))


def _size(model: ModelCore, spec: RobustnessSpec) -> Array:
    return np.array([spec.perturbation[name] for name in model.definition.inputs])


def _perturbed(model: ModelCore, spec: RobustnessSpec) -> Box:
    nominal, size = as_box(spec.signal.range, model.definition.inputs), _size(model, spec)
    return Box(nominal.low - size, nominal.high + size)


def _inputs_used(model: ModelCore, spec: RobustnessSpec) -> Box:
    """Perturbed inputs stay in the certified range if the others do, so that the certified bound applies."""
    nominal = setting.inputs_used(model, spec)
    used = hull(nominal, _perturbed(model, spec))
    return overlap(used, model.input_set) if nominal in model.input_set else used


def _reach_of_outputs(runs: Runs) -> Array:
    return np.maximum(*map(extremes, runs.outputs))
