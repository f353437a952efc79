"""The tight figures of a process model, from the impulse response of each path. Part of the checker."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.base.arrays import Array, Indices, Weights
from steadyplant.families.family import Ports, part_of
from steadyplant.families.process.check import curve_slopes, poles
from steadyplant.families.process.equations import Process
from steadyplant.stability.impulses import Impulses, Inexact, impulses
from steadyplant.stability.influence import Influence
from steadyplant.stability.intervals import Box
from steadyplant.stability.rounding import EPS, FLOOR, SLACK, Unproved, up

_MOST_STEPS = 2**24
"""Of all impulse responses together."""
_BATCH = 2**19


@dataclass(frozen=True)
class _Path:
    """Sections between the same signals and behind the same curve, added up so that they can cancel."""

    output: int
    input: int
    curve: bytes
    first: int
    """One of those sections."""
    lag: int
    response: Impulses


@dataclass(frozen=True)
class Paths:
    """The sections must be stable."""

    process: Process
    ports: Ports
    weights: Weights
    inputs: Box

    def influence(self) -> Influence:
        """Each path's linear gain, times the steepest slopes of its two curves."""
        sections, paths = self.process.size("sections"), self._paths
        before = curve_slopes(self.process, self.weights, "input", Box.around_zero(len(sections)))
        rows, columns, lags, firsts = (
            np.array([(p.output, p.input, p.lag, p.first) for p in paths], int).reshape(-1, 4).T
        )
        steepest = up(before.magnitude.max(axis=0)[firsts] * self._after.magnitude[rows])
        tables = [path.response.tails for path in paths]
        last = np.array([len(table) - 1 for table in tables], int)
        starts, table = np.cumsum(last + 1) - last - 1, np.concatenate([np.empty(0), *tables])

        def by_pair(figures: Array) -> Array:
            total = np.zeros((self.ports.ny, self.ports.nu))
            np.add.at(total, (rows, columns), steepest * figures + FLOOR)
            return up(total)

        def tail(ages: Indices | int) -> Array:
            own = np.broadcast_to(ages, self.ports.nu)[columns] - lags
            return by_pair(table[starts + np.clip(own, 0, last)])

        l2_gain = by_pair(np.array([path.response.l2_gain for path in paths]))
        return Influence(tail, l2_gain, self._steady_gain())

    def sector_response(self, outputs: Indices, inputs: Indices) -> Impulses:
        """From (e, these inputs) to (v, these outputs), while the inputs stay in their box.

        Each curve is a neuron: its middle slope times v, plus half its range of slopes times e.
        """
        ys, us = outputs.tolist(), inputs.tolist()
        paths = [path for path in self._paths if path.output in ys and path.input in us]
        curves = list(dict.fromkeys((path.input, path.curve) for path in paths if path.curve))
        curved = [output for output in ys if output in (self.process.curved_outputs or [])]
        q, length = len(curves) + len(curved), max((p.lag + len(p.response.steps) for p in paths), default=1)
        size = q + len(ys), q + len(us)
        if length * size[0] * size[1] > _MOST_STEPS:
            raise Unproved
        steps, error, slopes = np.zeros((length, *size)), np.zeros(size), self._before
        for path in paths:
            middle, half = _centred(slopes[:, path.first].hull())
            sources = [(q + us.index(path.input), middle)]
            sources += [(curves.index((path.input, path.curve)), half)] if path.curve else []
            for column, slope in sources:
                h, row = path.response, q + ys.index(path.output)
                steps[path.lag : path.lag + len(h.steps), row, column] += slope * h.steps
                error[row, column] += abs(slope) * (h.error + SLACK * h.peak_gain)
        for neuron, (input, _) in enumerate(curves):
            steps[0, neuron, q + us.index(input)] = 1.0
        for neuron, output in enumerate(curved, len(curves)):
            row, (middle, half) = q + ys.index(output), _centred(self._after[[output]].hull())
            steps[:, neuron], error[neuron] = steps[:, row], error[row]
            steps[:, row], error[row] = middle * steps[:, row], abs(middle) * error[row]
            steps[0, row, neuron] = half
        return Impulses(steps, up(error) + FLOOR)

    @cached_property
    def _before(self) -> Box:
        """(cells, sections) slopes over the box of inputs."""
        sources = [section.input for section in self.process.size("sections")]
        return curve_slopes(self.process, self.weights, "input", self.inputs[sources])

    @cached_property
    def _after(self) -> Box:
        return curve_slopes(self.process, self.weights, "output", Box.around_zero(self.ports.ny)).hull()

    def _steady_gain(self) -> Box:
        """At rest a section's position is its input."""
        gain, sections = self.weights["gain"], self.process.size("sections")
        parts = self._before * Box(gain, gain)
        ends = np.zeros((3, self.ports.ny, self.ports.nu, len(parts)))
        pairs = [section.output for section in sections], [section.input for section in sections]
        for total, part in zip(ends, (parts.low, parts.high, parts.magnitude), strict=True):
            np.add.at(total, pairs, part.T)
        return Box.outward(ends[0], ends[1], SLACK * ends[2]).hull(axis=-1) * self._after[:, None]

    @cached_property
    def _paths(self) -> list[_Path]:
        w, sections = self.weights, self.process.size("sections")
        numbers = iter(np.vstack(list(part_of(w, "input").values()) or [np.empty(0)]).T)
        curves = [next(numbers).tobytes() if section.curved else b"" for section in sections]
        groups, responses = defaultdict(list), self._responses()
        for s in sorted(responses):
            groups[sections[s].output, sections[s].input, curves[s]].append(s)
        paths = []
        for key, members in groups.items():
            lag = min(sections[s].lag for s in members)
            steps, error = (
                np.zeros(max(sections[s].lag - lag + len(responses[s].steps) + 1 for s in members)),
                0.0,
            )
            for s in members:
                h = responses[s]
                for start, share in enumerate(
                    (1 - w["fraction"][s], w["fraction"][s]), sections[s].lag - lag
                ):
                    steps[start : start + len(h.steps)] += share * h.steps
                    error += abs(share) * (h.error + SLACK * np.abs(h.steps).sum())
            paths.append(_Path(*key, members[0], lag, Impulses(steps, np.array(up(error) + FLOOR))))
        return paths

    def _responses(self) -> dict[int, Impulses]:
        """From w to the output's sum, for each section that adds anything. Like speeds go together."""
        w, responses = self.weights, {}
        live = np.flatnonzero((w["gain"] != 0) | (w["lead"] != 0))
        lengths = 2 ** np.ceil(np.log2(np.clip(32 / (1 - poles(w)[1][live]), 1, 2**17)))
        if lengths.sum() > _MOST_STEPS:
            raise Unproved
        for length in np.unique(lengths):
            alike = live[lengths == length]
            for some in np.array_split(alike, -(-len(alike) * int(length) // _BATCH)):
                kept, s = 1 - w["damping"][some], w["stiffness"][some]
                A, B, C = (
                    np.moveaxis(np.array(rows), -1, 0)
                    for rows in (
                        [[1 - s, kept], [-s, kept]],
                        [[s], [s]],
                        [[w["gain"][some], w["lead"][some]]],
                    )
                )
                none = Inexact.exact(np.zeros((len(some), 1, 1)))
                found = impulses(Inexact(A, EPS * np.abs(A)), Inexact.exact(B), Inexact.exact(C), none)
                for section, steps, error in zip(
                    some, found.steps[:, :, 0, 0].T, found.error.ravel(), strict=True
                ):
                    responses[int(section)] = Impulses(steps[int(self.ports.feedthrough) :], error)
        return responses


def _centred(slopes: Box) -> tuple[float, float]:
    middle = float(slopes.low + slopes.high) / 2
    return middle, float(up((slopes.high - slopes.low) / 2) + SLACK * abs(middle))
