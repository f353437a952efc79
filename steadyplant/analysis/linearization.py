"""A linear model around an equilibrium, for the classical tools."""

import numpy as np

from steadyplant.analysis.equilibrium import Undelayed
from steadyplant.base.schema import Schema
from steadyplant.base.signals import to_table
from steadyplant.errors import InputError, LimitError
from steadyplant.models.core import ModelCore

MAX_STATES = 2500


class Tap(Schema):
    """An input as it was some samples ago."""

    input: str
    lag: int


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
    """steady_gain[output][input]. An integrating output has none."""
    ramp: dict[str, float] = {}
    """Each integrating output's change per sample under `inputs`. Its dy is the distance from that ramp."""
    ramp_gain: dict[str, dict[str, float]] = {}
    """ramp_gain[output][input]: the slope of `ramp`."""
    taps: list[Tap] | None = None
    """If the dead times are kept apart: what each column of B and D reads. `state` still has them."""
    spectral_radius: float
    """Of A. Below 1, the equilibrium is locally stable. An integrating output makes it 1."""
    within_certificate: bool
    within_data: bool


@np.errstate(all="ignore")
def linearize(model: ModelCore, inputs: dict[str, float], dead_times_apart: bool = False) -> Linearization:
    """Around the equilibrium for constant inputs. Each sample of dead time is a state, unless kept apart."""
    definition, taps = model.definition, model.taps
    if (size := model.layout.sums.stop - dead_times_apart * taps.size) > MAX_STATES:
        mend = "Most are dead times: set `dead_times_apart`"
        raise LimitError(
            f"This linear model would have {size:,} states, and the limit is {MAX_STATES:,}. "
            f"{mend if model.core.nx <= MAX_STATES else 'Use the gains and step responses instead'}."
        )
    u = to_table({name: [value] for name, value in inputs.items()}, definition.inputs, "input")[0]
    model.check_settles()
    point = Undelayed(model).at(u)
    if not point.at_rest or (np.abs(point.poles - 1) < 1e-10).any():
        raise InputError(
            "The model does not come to rest at one state under this input. "
            "Give an input in its range, and use a model that is certified incrementally stable."
        )
    state, levels = point.model_state, definition.integrating or []
    if dead_times_apart:
        A, B, C, D = model.core.linearize(u[taps.sources], state[taps.size :])
    else:
        A, B, C, D = model.simulator.linearize(u, state)
    outputs = model.run(u[None], state).outputs
    gains = {
        output: dict(zip(definition.inputs, row, strict=True))
        for output, row in zip(definition.outputs, point.gain.tolist(), strict=True)
    }
    listed = [
        Tap(input=definition.inputs[j], lag=lag) for j, lag in zip(taps.sources, taps.lags, strict=True)
    ]
    return Linearization(
        A=A.tolist(),
        B=B.tolist(),
        C=C.tolist(),
        D=D.tolist(),
        sample_time=definition.sample_time,
        inputs=dict(zip(definition.inputs, u.tolist(), strict=True)),
        outputs=dict(zip(definition.outputs, outputs[0].tolist(), strict=True)),
        state=state.tolist(),
        steady_gain={output: row for output, row in gains.items() if output not in levels},
        ramp={level: point.y[definition.outputs.index(level)] for level in levels},
        ramp_gain={level: gains[level] for level in levels},
        taps=listed if dead_times_apart else None,
        spectral_radius=max(point.spectral_radius, 1.0 if levels else 0.0),
        within_certificate=model.within_certificate(u, state),
        within_data=not model.outside_data(u[None], outputs),
    )
