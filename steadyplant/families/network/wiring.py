"""From names of signals to an order in which to step the subsystems, and the links that must be late."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadyplant.base.arrays import Indices, Mask
from steadyplant.base.names import listing, match_names
from steadyplant.base.signals import distinct
from steadyplant.errors import InputError
from steadyplant.families.family import Ports
from steadyplant.families.network.subsystem import Subsystem


@dataclass(frozen=True)
class Unit:
    """A subsystem in its place."""

    subsystem: Subsystem
    index: int
    """In the user's list."""
    ports: Ports
    reads: Indices
    """Its inputs, among the signals."""
    links: Mask
    """Which of them come from subsystems."""

    @property
    def part(self) -> str:
        return f"subsystems.{self.index}"

    @property
    def label(self) -> str:
        return self.subsystem.name or f"subsystem {self.index + 1}"

    @property
    def limits(self) -> np.ndarray:
        """What each input is clipped to."""
        return np.where(self.links, self.subsystem.link_limit or np.inf, np.inf)


@dataclass(frozen=True)
class Wiring:
    """The signals of a step are the plant's inputs, the late links, and then each unit's outputs."""

    units: list[Unit]
    """In the order in which they step."""
    late: Indices
    """The signal that each late link was, one step earlier."""
    outputs: Indices
    """The plant's, among the signals."""
    looped: bool


def wire(subsystems: Sequence[Subsystem], ports: Ports) -> Wiring:
    """Raises InputError, naming the signal, unless the subsystems fit together and to the ports."""
    if not subsystems:
        raise InputError("The network has no subsystems. List them, each with its inputs and outputs.")
    inputs = [
        distinct(match_names(s.inputs, ports.inputs + ports.outputs, "signal"), "input") for s in subsystems
    ]
    outputs = [distinct(match_names(s.outputs, ports.outputs, "output"), "output") for s in subsystems]
    source = _sources(inputs, outputs, ports)
    links = [[name for name in names if name in source] for names in inputs]
    late = [set(match_names(s.delayed, names, "link")) for s, names in zip(subsystems, links, strict=True)]

    def suppliers(skipped: Sequence[set[str]]) -> Mask:
        """[i, j]: whether subsystem i reads subsystem j."""
        reads = np.zeros((len(subsystems),) * 2, bool)
        for i, names in enumerate(links):
            reads[i, [source[name] for name in names if name not in skipped[i]]] = True
        return reads

    order = _order(suppliers(late))
    for place, i in enumerate(order):
        late[i] |= {name for name in links[i] if source[name] in order[place:]}
    late_names = [name for name in ports.outputs if any(name in names for names in late)]
    signals = [
        *((name, False) for name in ports.inputs),
        *((name, True) for name in late_names),
        *((name, False) for i in order for name in outputs[i]),
    ]
    units = [
        Unit(
            subsystems[i],
            i,
            Ports(tuple(inputs[i]), tuple(outputs[i]), feedthrough=True),
            np.array([signals.index((name, name in late[i])) for name in inputs[i]]),
            np.isin(inputs[i], links[i]),
        )
        for i in order
    ]
    return Wiring(
        units,
        np.array([signals.index((name, False)) for name in late_names], dtype=int),
        np.array([signals.index((name, False)) for name in ports.outputs]),
        bool(_upstream(suppliers([set()] * len(subsystems))).diagonal().any()),
    )


def _sources(inputs: list[list[str]], outputs: list[list[str]], ports: Ports) -> dict[str, int]:
    """The subsystem that gives each output."""
    source: dict[str, int] = {}
    for i, names in enumerate(outputs):
        for name in names:
            if source.setdefault(name, i) != i:
                raise InputError(
                    f"{name!r} is an output of both subsystem {source[name] + 1} and subsystem {i + 1}. "
                    "Keep it in one, and list it among the inputs of the other."
                )
    if orphans := [name for name in ports.outputs if name not in source]:
        raise InputError(
            f"No subsystem has the output {listing(orphans)}. Add it to one, or leave it out of the model."
        )
    if unread := [name for name in ports.inputs if not any(name in names for names in inputs)]:
        raise InputError(
            f"No subsystem reads the input {listing(unread)}. Add it to one, or leave it out of the model."
        )
    return source


def _upstream(reads: Mask) -> Mask:
    """[i, j]: whether any chain of links leads from j to i."""
    for _ in range(len(reads).bit_length()):
        reads = reads | reads @ reads
    return reads


def _order(reads: Mask) -> list[int]:
    """Suppliers first. A loop starts at the subsystem listed first, once all that feeds the loop is done."""
    order: list[int] = []
    waiting = list(range(len(reads)))
    while waiting:
        upstream = _upstream(reads[np.ix_(waiting, waiting)])
        ready = ~(upstream & ~upstream.T).any(axis=1)
        order.append(waiting.pop(int(ready.argmax())))
    return order
