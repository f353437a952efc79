"""A linear model around an equilibrium, for the classical tools."""

import numpy as np

from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.base.schema import Schema
from steadyplant.base.signals import to_table
from steadyplant.errors import InputError, LimitError
from steadyplant.models.core import ModelCore

MAX_STATES = 2500


class Linearization(Schema):
    """dx+ = A dx + B du, dy = C dx + D du, where d is the distance from the equilibrium.

    Inputs and outputs are in the plant's units, in the order of `inputs` and `outputs`.
    """

    A: list[list[float]]
    B: list[list[float]]
    C: list[list[float]]
    D: list[list[float]]
    sample_time: float
    inputs: dict[str, float]
    outputs: dict[str, float]
    state: list[float]
    """With `inputs` and `outputs`, the equilibrium."""
    steady_gain: dict[str, dict[str, float]]
    """steady_gain[output][input]."""
    spectral_radius: float
    """Of A. Below 1, the equilibrium is locally stable."""
    within_certificate: bool
    within_data: bool


@np.errstate(all="ignore")
def linearize(model: ModelCore, inputs: dict[str, float]) -> Linearization:
    definition = model.definition
    if model.simulator.nx > MAX_STATES:
        raise LimitError(
            f"With its dead times this model has {model.simulator.nx:,} states, and the limit is "
            f"{MAX_STATES:,}. Train it at a longer sample time."
        )
    u = to_table({name: [value] for name, value in inputs.items()}, definition.inputs, "input")[0]
    if not model.certificate.delta_iss.certified:
        model.rest(u)  # Refuses the kinds of model that only a certificate shows to have a rest.
    point = Undelayed(model).at(u)
    following = point.system.simulator.run(u[None], point.x).state
    at_rest = np.allclose(following, point.x, rtol=1e-9, atol=1e-9) and np.isfinite(point.y).all()
    if not at_rest or (np.abs((poles := np.linalg.eigvals(point.matrices[0])) - 1) < 1e-10).any():
        raise InputError(
            "The model does not come to rest at one state under this input. "
            "Give an input in its range, and use a model that is certified incrementally stable."
        )
    state = point.model_state
    A, B, C, D = (matrix.tolist() for matrix in model.simulator.linearize(u, state))
    return Linearization(
        A=A,
        B=B,
        C=C,
        D=D,
        sample_time=definition.sample_time,
        inputs=dict(zip(definition.inputs, u.tolist(), strict=True)),
        outputs=dict(zip(definition.outputs, point.y.tolist(), strict=True)),
        state=state.tolist(),
        steady_gain={
            output: dict(zip(definition.inputs, row, strict=True))
            for output, row in zip(definition.outputs, point.gain.tolist(), strict=True)
        },
        spectral_radius=np.abs(poles).max(initial=0.0),
        within_certificate=model.within_certificate(u, state),
        within_data=not model.outside_data(u[None], point.y[None]),
    )
