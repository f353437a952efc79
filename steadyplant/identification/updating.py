"""A new model of a plant that has changed, from the old one and a later log."""

from steadyplant.identification.monitor import Monitor
from steadyplant.identification.pipeline import train
from steadyplant.identification.problem import pose
from steadyplant.identification.spec import ModelSpec
from steadyplant.logs import Log
from steadyplant.models.core import ModelCore
from steadyplant.monitoring import Comparison, compare


def update_spec(model: ModelCore) -> ModelSpec:
    """To train with, with the model as the parent."""
    return ModelSpec(inputs=model.definition.inputs, outputs=model.definition.outputs, plant_changed=True)


def update(model: ModelCore, log: Log, monitor: Monitor | None = None) -> tuple[ModelCore, Comparison]:
    """The new model, certified, and how it differs from the old."""
    new = train(pose(update_spec(model), log, None, None, model), monitor)
    return new, compare(model, new)
