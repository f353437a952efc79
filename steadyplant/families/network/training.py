"""All subsystems are trained jointly, on the simulation error of the whole network.

With no loop, each is only held to its own condition. A loop of Lur'e systems is held to the circle
criterion as a whole, which keeps signs. In any other loop the late links are attenuated, inside the
parametrisation, just enough for the small-gain test.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Weights
from steadyplant.base.record import Record
from steadyplant.engine import Graph, Simulator, Tensor, concatenate
from steadyplant.errors import InputError
from steadyplant.families.arx import bridged
from steadyplant.families.family import Scope, as_part, part_of
from steadyplant.families.network.equations import Network
from steadyplant.families.network.search import certify_parts
from steadyplant.families.network.subsystem import Subsystem, usual_blocks
from steadyplant.families.network.wiring import Unit, Wiring
from steadyplant.families.recipe import Goal, Parametrised, Recipe, Survey
from steadyplant.stability.interconnection import SMALL_GAIN
from steadyplant.stability.intervals import Box
from steadyplant.stability.lure import MOST_VARIABLES, is_lure, loop_matrix, neurons
from steadyplant.stability.search import spectral_radius

_LOOP_LIMIT = 0.97
"""What the loop gain is held to."""
_ROOM = 1.2
"""Links are clipped this many times further out than any output went in the log."""
_USUAL_LINK_LIMIT = 5.0
"""For links that are not clipped."""


class NetworkRecipe(Recipe[Network]):
    conditions = (SMALL_GAIN, "LMI")
    places = 0
    surely_certified = False

    @cached_property
    def wiring(self) -> Wiring:
        return self.architecture.wiring(self.ports)

    @cached_property
    def _core(self) -> Graph:
        return self.architecture.core(self.ports)

    @cached_property
    def _loop_condition(self) -> str | None:
        """What the loops are held to, if there are any and a certificate is asked for."""
        if self.goal.stability == "none" or not self.wiring.looped:
            return None
        return "LMI" if self.goal.condition != SMALL_GAIN and is_lure(self._core) else SMALL_GAIN

    @property
    def learning_rate(self) -> float:  # type: ignore[override]
        return min(subsystem.family.recipe.learning_rate for subsystem in self.architecture.subsystems)

    def check(self) -> None:
        smallest = self._sized(Survey(rows=1, memory=8, poles=np.empty(0)), choice=0)
        if self.goal.condition == "LMI" and not is_lure(smallest.core(self.ports)):
            raise InputError(
                f"The LMI needs subsystems with no gates, and at most {MOST_VARIABLES} states and neurons "
                "in all. Leave the condition out, or choose other subsystems."
            )

    def _recipe(self, unit: Unit, alone: bool = True) -> Recipe:
        """The subsystem's own, which holds it to its own condition if it must be certified `alone`."""
        limit = np.full(len(self.wiring.late) + self.ports.ny, unit.subsystem.link_limit or _USUAL_LINK_LIMIT)
        inputs = Box.join([self.goal.inputs, Box(-limit, limit)])[unit.reads]
        goal = Goal("delta_iss" if alone and self.goal.stability != "none" else "none", inputs)
        return unit.subsystem.family.recipe(unit.subsystem.block, unit.ports, goal)

    def _recipes(self) -> dict[str, Recipe]:
        return {unit.part: self._recipe(unit, self._loop_condition != "LMI") for unit in self.wiring.units}

    def candidates(self, survey: Survey, error_of: Callable[[Network], float]) -> list[Network]:
        """Each subsystem at its likeliest sizes, or at those for a short log if only they fit the LMI."""
        found = []
        for choice in range(len(usual_blocks(1))):
            network = self._sized(survey, choice)
            if self.goal.stability != "none" and self.wiring.looped and not is_lure(network.core(self.ports)):
                smaller = self._sized(replace(survey, rows=1), choice)
                network = smaller if is_lure(smaller.core(self.ports)) else network
            found.append(network)
        return found

    def _sized(self, survey: Survey, choice: int) -> Network:
        def sized(unit: Unit) -> Subsystem:
            unit = _with(
                unit, architecture=unit.subsystem.architecture or usual_blocks(unit.ports.ny)[choice]
            )
            unit = _with(unit, architecture=self._recipe(unit).candidates(survey, lambda _: 0.0)[0])
            unclipped = unit.links.any() and unit.subsystem.link_limit is None
            if self.goal.stability != "none" and unclipped and _needs_a_range(unit):
                unit = _with(unit, link_limit=round(_ROOM * survey.extent, 2))
            return unit.subsystem

        return self.architecture.with_each(sized, self.ports)

    def initial(self, records: Sequence[Record], survey: Survey, rng: np.random.Generator) -> Weights:
        """Each subsystem starts from the measured links, or with the loops open if they would diverge."""
        for strength in (1.0, 0.0):
            signals = [self._measured_signals(record, strength) for record in records]
            weights = {"attenuation": np.zeros(len(self.wiring.late))} if len(self.wiring.late) else {}
            for unit in self.wiring.units:
                columns = [self.ports.outputs.index(name) for name in unit.ports.outputs]
                seen = [
                    replace(record, inputs=table[:, unit.reads], outputs=record.outputs[:, columns])
                    for record, table in zip(records, signals, strict=True)
                ]
                weights |= as_part(self._recipe(unit).initial(seen, survey, rng), unit.part)
            simulator = Simulator.of(self._core, weights)
            if spectral_radius(simulator.linearize(np.zeros(simulator.nu), np.zeros(simulator.nx))[0]) < 1:
                break
        return weights

    def _measured_signals(self, record: Record, strength: float) -> np.ndarray:
        """The signals of each step, as the log has them. An output that is missing is at its mean."""
        before = np.maximum(np.arange(len(record)) - 1, 0)
        first = self.ports.nu + len(self.wiring.late)
        signals = np.empty((len(record), first + self.ports.ny))
        signals[:, : self.ports.nu] = record.inputs if self.ports.feedthrough else record.inputs[before]
        signals[:, self.wiring.outputs] = np.nan_to_num(bridged(record.outputs))
        signals[:, self.ports.nu : first] = strength * signals[:, self.wiring.late][before]
        return signals

    def parameters(self, weights: Weights) -> Weights:
        parameters: Weights = {}
        for part, recipe in self._recipes().items():
            parameters |= as_part(recipe.parameters(part_of(weights, part)), part)
        if self._loop_condition == "LMI":
            parameters["log_scaling"] = np.zeros((max(len(neurons(self._core)), 1), 1))
        elif self._loop_condition == SMALL_GAIN:
            parameters["log_v"] = np.zeros((len(self.wiring.late), 1))
        return parameters

    def parametrise(self, parameters: dict[str, Tensor]) -> Parametrised:
        weights: dict[str, Tensor] = {"attenuation": np.zeros(len(self.wiring.late))}
        penalties, loops = [], []
        for part, recipe in self._recipes().items():
            own = recipe.parametrise(part_of(parameters, part))
            weights |= as_part(own.weights, part)
            penalties += own.penalties
            loops += own.loops
        if self._loop_condition == "LMI" and len(neurons(self._core)):
            states = len(self._core.states)
            d = concatenate([np.ones((states, 1)), np.exp(parameters["log_scaling"])])
            loops.append((d * loop_matrix(self._core, weights) / d.T, states))
        elif self._loop_condition == SMALL_GAIN:
            v = np.exp(parameters["log_v"][:, 0])
            strength = _LOOP_LIMIT / np.maximum(self._round_the_loop(weights, v) / v, _LOOP_LIMIT)
            weights["attenuation"] = 1 - strength
            penalties.append(0.1 * (1 - strength))
        return Parametrised(weights, penalties, loops)

    def _round_the_loop(self, weights: dict[str, Tensor], v: Tensor) -> Tensor:
        """L v, for the loop gain L with no attenuation.

        A family that cannot tell training its gain is taken to have a gain of 1, as its signals are
        normalised. What that misses is attenuated afterwards, by `shrink`.
        """
        moved = concatenate([np.zeros(self.ports.nu), v])
        for unit in self.wiring.units:
            subsystem, read = unit.subsystem, moved[unit.reads]
            if subsystem.family.peak_gain is None:
                outputs = read.max() * np.ones(unit.ports.ny)
            else:
                inputs = self._recipe(unit).goal.inputs
                outputs = subsystem.family.peak_gain(
                    subsystem.block, part_of(weights, unit.part), inputs, read
                )
            moved = concatenate([moved, outputs])
        return moved[self.wiring.late]

    def shrink(self, weights: Weights, factor: float) -> Weights:
        """Weakens the late links, and shrinks each subsystem that is then not certified on its own."""
        weights = dict(weights)
        if self.wiring.looped:
            weights["attenuation"] = 1 - factor * (1 - weights["attenuation"])
        proofs = certify_parts(self.wiring, weights, self.goal.inputs).parts
        for unit, proof in zip(self.wiring.units, proofs, strict=True):
            if proof.response is None:
                weights |= as_part(self._recipe(unit).shrink(part_of(weights, unit.part), factor), unit.part)
        return weights


def _with(unit: Unit, **fields: object) -> Unit:
    return replace(unit, subsystem=unit.subsystem.model_copy(update=fields))


def _needs_a_range(unit: Unit) -> bool:
    """Whether the family's certificates hold only for a box of inputs, as that of zero weights shows."""
    architecture, family, graph = unit.subsystem.block, unit.subsystem.family, Graph()
    architecture.step(Scope(graph), unit.ports, graph.input(unit.ports.nu))
    zeros = {name: np.zeros(slots.shape) for name, slots in graph.weights.items()}
    with np.errstate(all="ignore"):
        return not family.check(
            architecture, unit.ports, zeros, {}, Box.around_zero(unit.ports.nu, 1.0)
        ).any_input
