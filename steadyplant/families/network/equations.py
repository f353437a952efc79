"""The step of a network of subsystems."""

from collections.abc import Callable
from typing import Literal, Self, get_args

import numpy as np
from pydantic import Field

from steadyplant.base.arrays import Weights
from steadyplant.engine import Graph, Tensor, Value, concatenate
from steadyplant.families.family import Architecture, Ports, Scope, part_of
from steadyplant.families.network.subsystem import Block, Subsystem
from steadyplant.families.network.wiring import Unit, Wiring, wire


class Network(Architecture):
    """Subsystems, each a model with feedthrough, that read the plant's inputs and each other's outputs.

    A link carries the output of the same row. One that closes a loop is late: it carries
    (1 - attenuation) times the output of the row before. Without feedthrough the whole network reads
    the plant's inputs one row late. The state is those inputs, the late links, and then each
    subsystem's, in the order in which they step.    (Bonassi et al., 5.2.1 iii)
    """

    family: Literal["network"] = "network"
    subsystems: list[Subsystem] = Field([], max_length=32)

    optional_weights = frozenset({"attenuation"}).union(*(kind.optional_weights for kind in get_args(Block)))

    def step(self, scope: Scope, ports: Ports, u: Value) -> Value:
        y = _wired(self.wiring(ports), scope, scope.past(u, int(not ports.feedthrough))[-1])
        # A copy, or the late links would pass for past outputs, and the whole state for known past data.
        return 1.0 * y

    def sized_like(self, weights: Weights, ports: Ports) -> Self:
        def sized(unit: Unit) -> Subsystem:
            if None not in vars(unit.subsystem.block).values():
                return unit.subsystem
            try:
                architecture = unit.subsystem.block.sized_like(part_of(weights, unit.part), unit.ports)
            except KeyError as missing:
                raise KeyError(f"{unit.part}.{missing.args[0]}") from None
            return unit.subsystem.model_copy(update={"architecture": architecture})

        return self.with_each(sized, ports)

    def with_each(self, changed: Callable[[Unit], Subsystem], ports: Ports) -> Self:
        """The same network of changed subsystems."""
        units = sorted(self.wiring(ports).units, key=lambda unit: unit.index)
        return self.model_copy(update={"subsystems": [changed(unit) for unit in units]})

    def wiring(self, ports: Ports) -> Wiring:
        return wire(self.subsystems, ports)

    def core(self, ports: Ports) -> Graph:
        """The step without the delay of the plant's inputs, which is in no loop."""
        graph = Graph()
        graph.output(_wired(self.wiring(ports), Scope(graph), graph.input(ports.nu)))
        return graph


def _wired(wiring: Wiring, scope: Scope, signals: Value) -> Value:
    z = scope.state(len(wiring.late))
    if len(z):
        signals = concatenate([signals, z - z * scope.weight("attenuation", len(z))])
    for unit in wiring.units:
        read: Tensor = signals[unit.reads]
        if (limit := unit.subsystem.link_limit) and unit.links.any():
            clipped = np.minimum(np.maximum(read[unit.links], -limit), limit)
            places = np.where(unit.links, len(read) + np.cumsum(unit.links) - 1, np.arange(len(read)))
            read = concatenate([read, clipped])[places]
        outputs = unit.subsystem.block.step(scope.part(unit.part), unit.ports, read)
        signals = concatenate([signals, outputs])
    scope.update(z, signals[wiring.late])
    return signals[wiring.outputs]
