"""One step's result in the user's terms: names, a status, notes and the limits that are met."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from steadyplant.base.arrays import Array, Mask
from steadyplant.base.names import listing
from steadyplant.base.signals import to_columns
from steadyplant.control.design import Designed
from steadyplant.control.estimate import Estimate
from steadyplant.control.guarantee import TOLERANCE
from steadyplant.control.plan import Descent
from steadyplant.control.spec import ActiveLimit, Binding, Doubt, Ignored, Predicted, Status, Step, Target
from steadyplant.control.target import Found, Uncertain

_TOUCHING = 1e-6
"""Of a span: a signal this near a limit is at it."""
_GRAVITY = get_args(Status)
_ENDINGS: dict[Status, str] = {
    "solver_failed": "The solver failed. The input is that of the last plan, shifted, or of a cheaper one.",
    "time_limit": "Time ran out. The input is that of the last plan, shifted, or of a cheaper one.",
}
_DOUBTS: dict[Doubt, str] = {
    "implausible": "The value of {} is implausible, and is ignored unless it persists.",
    "frozen": "The measurement of {} has stopped changing, and is ignored.",
    "missing": "There is no value of {}, and the last one planned or seen stands in.",
}


@dataclass(frozen=True)
class Outcome:
    parts: Designed
    estimate: Estimate
    needed: Mask
    """The outputs that have a reference or a limit."""
    holding: bool
    lasting: Array
    target: Found
    uncertain: Uncertain
    found: Descent
    """With the loads added to its outputs."""
    held_back: bool
    """By hard limits."""

    def step(self, state: str, cost: float, limits_guaranteed: bool | None) -> Step:
        design, asked, model = self.parts.design, self.estimate.asked, self.parts.settings.model
        names, outputs, limits = model.definition.inputs, design.outputs, asked.settings.inputs
        u, y = self.found.plan.inputs[: design.horizon], self.found.plan.outputs[: design.horizon]
        # A manual input is predicted as the operator has it, but even that is not handed back out of limits.
        now = dict(zip(names, np.minimum(np.maximum(u[0], limits.low), limits.high).tolist(), strict=True))
        amiss = self._amiss()
        ranked = [status for status in _GRAVITY if status in amiss]
        notes = [amiss[status] for status in ranked] + self._remarks(limits_guaranteed)
        if not (certified := np.concatenate([asked.applied[None], u]) in model.input_set):
            notes.append("An input is outside the certified range, where no guarantee but the limits holds.")
        seen = [np.concatenate([u[0], y[0]]), np.concatenate([self.target.point.u, self._steady])]
        return Step(
            input={name: now[name] for name in design.inputs},
            status=ranked[0] if ranked else "ok",
            notes=notes,
            state=state,
            target=Target(
                inputs=dict(zip(names, self.target.point.u.tolist(), strict=True)),
                outputs=dict(zip(outputs, self._steady.tolist(), strict=True)),
                reachable=not self._shortfall.any(),
                binding=self._binding,
            ),
            predicted=Predicted(inputs=to_columns(u, names), outputs=to_columns(y, outputs)),
            active_limits=self._active_limits(u, y),
            bias=dict(zip(outputs, self.estimate.loads.bias.tolist(), strict=True)),
            ignored=[Ignored(signal=name, reason=reason) for name, reason in self._doubts.items()],
            dropped=self._named(self.needed & self.estimate.lost),
            cost=cost,
            iterations=self.found.iterations,
            within_certificate=certified,
            within_data=np.array(seen) in model.data_set,
            plant_changed=self.estimate.change is not None,
            limits_guaranteed=limits_guaranteed,
        )

    def _named(self, outputs: Mask) -> list[str]:
        return [
            name for name, chosen in zip(self.parts.design.outputs, outputs.tolist(), strict=True) if chosen
        ]

    @cached_property
    def _doubts(self) -> dict[str, Doubt]:
        """An output that nothing depends on need not be measured."""
        spare = self._named(~self.needed)
        return {n: doubt for n, doubt in self.estimate.doubts.items() if doubt != "missing" or n not in spare}

    @cached_property
    def _steady(self) -> Array:
        """A level has no steady state of its own: it goes where it is asked, or else where the plan ends."""
        steady, level = self.target.point.y + self.lasting, self.parts.behaviour.level
        if not level.any():
            return steady
        reference, limits = self.estimate.asked.reference, self.estimate.asked.settings.outputs
        wanted = np.clip(self.found.plan.outputs[-1], reference.low[-1], reference.high[-1])
        return np.where(level, np.clip(wanted, limits.low, limits.high), steady)

    @cached_property
    def _shortfall(self) -> Mask:
        """(3, ny): the levels that ramp, the limits that give way, and the references that are missed."""
        asked, behaviour, steady = self.estimate.asked, self.parts.behaviour, self._steady
        limits, reference = asked.settings.outputs, asked.reference
        modelled = steady if self.parts.design.error_bounds is None else self.target.point.y
        ramp = np.abs(self.target.point.y + self.lasting) * (behaviour.level & self.needed)
        beyond = np.maximum(limits.low - modelled, modelled - limits.high)
        missed = np.maximum(reference.low[-1] - steady, steady - reference.high[-1])
        missed = np.where(asked.settings.output_weights > 0, missed, 0.0)
        spans = [behaviour.steady_span, behaviour.output_span, behaviour.output_span]
        return np.array([ramp, beyond, missed]) > TOLERANCE * np.array(spans)

    @cached_property
    def _binding(self) -> list[Binding]:
        """Each for the first objective that it holds back. A set point is no limit."""
        definition, reference = self.parts.settings.model.definition, self.estimate.asked.reference
        names, binding = definition.inputs + definition.outputs, {}
        fixed = self._named((reference.low[-1] == reference.high[-1]) | self.parts.behaviour.level)
        limits = self.estimate.asked.settings.outputs
        room = np.minimum(np.abs(self._steady - limits.low), np.abs(limits.high - self._steady))
        at_limit = self._named(
            (room < 10 * TOLERANCE * self.parts.behaviour.output_span) | self._shortfall[1]
        )
        for price in reversed(self.target.prices):
            if (name := names[price.signal]) not in fixed or name in at_limit or self._hard_limit(name):
                limit = "high" if price.high else "low"
                binding[name] = Binding(signal=name, limit=limit, objective=price.objective, gain=price.slope)
        return list(binding.values())[::-1]

    def _hard_limit(self, name: str) -> bool:
        return self.parts.design.error_bounds is not None and name in self.parts.design.output_limits

    def _amiss(self) -> dict[Status, str]:
        endings = self.target.ending, self.found.ending
        amiss: dict[Status, str] = {ending: note for ending, note in _ENDINGS.items() if ending in endings}
        lost = self._named(self.needed & self.estimate.lost)
        if self.holding:
            note = f"There is no recent measurement of {listing(lost)}. The inputs are held until there is."
            return amiss | {"holding": note}
        if lost:
            amiss["output_lost"] = (
                f"There is no recent measurement of {listing(lost)}. It has dropped out until there is, and "
                "the other outputs stay under control."
            )
        if absent := [
            name for name in self._named(self.needed & ~self.estimate.lost) if name in self._doubts
        ]:
            amiss["no_measurement"] = (
                f"There is no new measurement of {listing(absent)}. The model stands in."
            )
        if not self.estimate.asked.free.any():
            amiss["manual"] = "Every input is in manual."
        elif self.target.ending == "ok" and self._shortfall.any():
            amiss["unreachable"] = self._unreachable()
        return amiss

    def _unreachable(self) -> str:
        steady = dict(zip(self.parts.design.outputs, self._steady.tolist(), strict=True))
        ramping, yielding, missed = (self._named(row) for row in self._shortfall)
        sentences = [f"The inputs cannot balance {listing(ramping)}, which will ramp."] if ramping else []
        if yielding:
            sentences.append(f"The limits of {listing(yielding)} cannot be kept, and give way.")
        if missed:
            nearest = ", ".join(f"{name} = {steady[name]:.6g}" for name in missed)
            sentences.append(f"The reference is out of reach. The nearest is {nearest}.")
        return " ".join([*sentences, f"The cause is {self._cause(missed)}."])

    def _cause(self, missed: list[str]) -> str:
        asked, design = self.estimate.asked, self.parts.design
        limits = [b for b in self._binding if b.objective not in ("input_targets", "costs")]
        causes = [f"the {binding.limit} limit of {binding.signal!r}" for binding in limits]
        causes += [f"the limits of {name!r}" for name in missed if name in design.integrating]
        if len(self.uncertain.directions):
            causes.append("a combination of inputs about which the model is too uncertain to move it")
        if not causes and (asked.settings.moved & ~asked.free).any():
            names = np.compress(asked.settings.moved & ~asked.free, asked.settings.model.definition.inputs)
            causes.append(f"that {listing(names.tolist())} is in manual")
        if not causes and self.uncertain.outputs.sum() > asked.free.sum():
            causes.append("that there are more set points than inputs to move")
        return ", and ".join(causes) or "that in the model no move of the inputs gets any nearer"

    def _remarks(self, limits_guaranteed: bool | None) -> list[str]:
        notes, outputs = [], self.parts.design.outputs
        for doubt, note in _DOUBTS.items():
            names = [
                n
                for n, why in self._doubts.items()
                if why == doubt and (why != "missing" or n not in outputs)
            ]
            notes += [note.format(listing(names))] if names else []
        if self.estimate.change:
            notes.append(self.estimate.change)
        if self.held_back:
            notes.append("The hard output limits hold the plan back.")
        if limits_guaranteed is False:
            notes.append("No plan is proved to keep the output limits from here, so for now they are soft.")
        return notes

    def _active_limits(self, u: Array, y: Array) -> list[ActiveLimit]:
        asked, behaviour = self.estimate.asked, self.parts.behaviour
        settings, definition = asked.settings, asked.settings.model.definition
        changes = np.abs(u - np.concatenate([asked.applied[None], u[:-1]]))
        names = definition.inputs + definition.outputs
        room = np.full((3, len(u), len(names)), np.inf)
        room[:, :, : u.shape[1]] = np.where(
            asked.free, [u - settings.inputs.low, settings.inputs.high - u, settings.rates - changes], np.inf
        )
        room[:2, :, u.shape[1] :] = y - settings.outputs.low, settings.outputs.high - y
        met = room <= _TOUCHING * np.concatenate([behaviour.input_span, behaviour.output_span])
        return [
            ActiveLimit(
                signal=names[j], limit=("low", "high", "rate")[kind], sample=int(met[kind, :, j].argmax())
            )
            for kind, j in zip(*met.any(axis=1).nonzero(), strict=True)
        ]
