"""A linearisation as a python-control system."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from steadyplant.analysis.linearization import linearize
from steadyplant.analysis.steady import usual_inputs
from steadyplant.base.signals import by_name
from steadyplant.export.extras import required
from steadyplant.export.names import distinct
from steadyplant.models.core import ModelCore

if TYPE_CHECKING:
    from control import StateSpace


def to_control(model: ModelCore, inputs: Mapping[str, float] | None = None) -> "StateSpace":
    """The discrete-time system of deviations from rest under these inputs, in the plant's units.

    An input that is left out is at its usual value, as in `gains`. Each sample of dead time is a state.
    python-control allows no full stop in a signal's name, so it becomes an underscore. The system has two
    more attributes: `operating_point`, the value of every signal at rest, and the model's `fitness`.
    """
    control, definition = required("control", extra="control"), model.definition
    usual = dict(zip(definition.inputs, usual_inputs(model).tolist(), strict=True))
    linear = linearize(model, usual | by_name(inputs or {}, definition.inputs, "input"))
    point = linear.inputs | linear.outputs
    names, nu = distinct(name.replace(".", "_") for name in point), len(usual)
    system = control.ss(
        linear.A, linear.B, linear.C, linear.D, linear.sample_time, inputs=names[:nu], outputs=names[nu:]
    )
    system.operating_point = dict(zip(names, point.values(), strict=True))
    system.fitness = model.report.fitness
    return system
