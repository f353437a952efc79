"""The usual operating point of a model, and gains in comparable units."""

import numpy as np

from steadyplant.base.arrays import Array
from steadyplant.models.core import ModelCore
from steadyplant.models.definition import Definition


def usual_inputs(model: ModelCore) -> Array:
    """The means of the training rows, or without any the middle of the certified range."""
    definition = model.definition
    if model.report.data_range:
        return definition.scaling(definition.inputs)[0]
    return np.array([np.mean(definition.input_range[name]) for name in definition.inputs])


def normalised(definition: Definition, gain: Array) -> Array:
    """Gains (..., ny, nu) in standard deviations of the output per standard deviation of the input."""
    return (
        gain * definition.scaling(definition.inputs)[1] / definition.scaling(definition.outputs)[1][:, None]
    )
