"""One step's result in the user's terms: names, a status, notes and the limits that are met."""

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.base.names import listing
from steadyplant.base.signals import to_columns
from steadyplant.control.demand import Demand
from steadyplant.control.descent import Descent
from steadyplant.control.design import Design
from steadyplant.control.guarantee import TOLERANCE
from steadyplant.control.plan import Plan
from steadyplant.control.spec import ActiveLimit, Predicted, Status, Step, Target
from steadyplant.control.target import Candidate
from steadyplant.models.core import ModelCore

_TOUCHING = 1e-6
"""Of a span: a signal this near a limit is at it."""
_ENDINGS: dict[Status, str] = {
    "solver_failed": "The solver failed. The input is that of the last plan, shifted, or of a cheaper one.",
    "time_limit": "Time ran out. The input is that of the last plan, shifted, or of a cheaper one.",
}


def describe(
    model: ModelCore,
    design: Design,
    asked: Demand,
    absent: Mask,
    lost: Mask,
    bias: Array,
    target: Descent[Candidate],
    plan: Descent[Plan],
    state: str,
) -> Step:
    names, outputs, at = model.definition.inputs, design.outputs, target.point.equilibrium
    u = plan.point.inputs[: design.horizon]
    y = plan.point.outputs.reshape(-1, len(outputs))[: design.horizon] + bias
    limits = asked.limits.inputs
    # A manual input is predicted as the operator has it, but even that is not handed back out of limits.
    now = dict(zip(names, np.minimum(np.maximum(u[0], limits.low), limits.high).tolist(), strict=True))
    steady = dict(zip(outputs, (at.y + bias).tolist(), strict=True))
    unmet = _unmet(design, asked, steady)

    amiss = _measurement_notes(design, absent, lost)
    amiss |= {ending: note for ending, note in _ENDINGS.items() if ending in (target.ending, plan.ending)}
    if not asked.free.any() and not lost.any():
        amiss["manual"] = "Every input is in manual."
    elif unmet and target.ending == "ok" and not lost.any():
        nearest = ", ".join(f"{name} = {steady[name]:.6g}" for name in unmet)
        amiss["unreachable"] = f"The limits put the reference out of reach. The nearest is {nearest}."
    gravity = ("holding", "solver_failed", "time_limit", "no_measurement", "manual", "unreachable")
    ranked = [status for status in gravity if status in amiss]
    return Step(
        input={name: now[name] for name in design.inputs},
        status=ranked[0] if ranked else "ok",
        notes=[amiss[status] for status in ranked],
        state=state,
        target=Target(
            inputs=dict(zip(names, at.u.tolist(), strict=True)), outputs=steady, reachable=not unmet
        ),
        predicted=Predicted(inputs=to_columns(u, names), outputs=to_columns(y, outputs)),
        active_limits=_active_limits(design, asked, u, y),
        bias=dict(zip(outputs, bias.tolist(), strict=True)),
        cost=plan.point.cost,
        iterations=plan.iterations,
        within_certificate=np.concatenate([asked.applied[None], u]) in model.input_set,
    )


def _unmet(design: Design, asked: Demand, steady: dict[str, float]) -> list[str]:
    ends = zip(
        design.outputs, asked.reference.low[-1].tolist(), asked.reference.high[-1].tolist(), strict=True
    )
    return [
        name
        for name, low, high in ends
        if design.output_weights[name]
        and max(low - steady[name], steady[name] - high) > TOLERANCE * design.spans[name]
    ]


def _measurement_notes(design: Design, absent: Mask, lost: Mask) -> dict[str, str]:
    notes = {}
    if lost.any():
        names = listing([name for name, gone in zip(design.outputs, lost, strict=True) if gone])
        notes["holding"] = f"There is no recent measurement of {names}. The inputs are held until there is."
    elif absent.any():
        names = listing([name for name, gone in zip(design.outputs, absent, strict=True) if gone])
        notes["no_measurement"] = (
            f"There is no measurement of {names}. "
            f"The model stands in, for up to {design.max_missed} steps on end."
        )
    return notes


def _active_limits(design: Design, asked: Demand, u: Array, y: Array) -> list[ActiveLimit]:
    limits, names = asked.limits, asked.limits.definition.inputs + design.outputs
    changes = np.abs(u - np.concatenate([asked.applied[None], u[:-1]]))
    room = np.full((3, len(u), len(names)), np.inf)
    room[:, :, : u.shape[1]] = np.where(
        asked.free, [u - limits.inputs.low, limits.inputs.high - u, limits.rates - changes], np.inf
    )
    room[:2, :, u.shape[1] :] = y - limits.outputs.low, limits.outputs.high - y
    met = room <= _TOUCHING * np.array([design.spans[name] for name in names])
    return [
        ActiveLimit(
            signal=names[j], limit=("low", "high", "rate")[kind], sample=int(met[kind, :, j].argmax())
        )
        for kind, j in zip(*met.any(axis=1).nonzero(), strict=True)
    ]
