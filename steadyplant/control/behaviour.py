"""How a model behaves over its range, found by simulation: the scales that default settings follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium, Undelayed
from steadyplant.base.arrays import Array, Indices, Mask
from steadyplant.control.spec import MAX_TAIL
from steadyplant.engine.graph import Graph, Kind
from steadyplant.errors import LimitError
from steadyplant.models.core import ModelCore
from steadyplant.stability.intervals import Box

MAX_RESPONSE = 20_000_000
"""Predicted samples times outputs times inputs."""
_SURVEYED = 32
_SETTLED = 0.002
"""Of a step response's peak."""
_MOST_CURVATURE = 4.0
"""Beyond this the gain is vanishing, as at a saturation, which slows a loop and does not upset it."""
_RAMP = 30
"""Samples over which a level's rate is summed, where it is compared with other outputs."""


@dataclass(frozen=True)
class Behaviour:
    """A path is from one input to one output. Time 0 is the first measurement after a step."""

    usual: Box
    """The inputs that were logged, as far as they are certified."""
    survey: list[Equilibrium]
    """Spread over those inputs. The first is at their middle, and a linear model needs no other."""
    linear: bool
    level: Mask
    """(ny,) the integrating outputs."""
    input_span: Array
    output_span: Array
    """The width of the logged range or, where there was no log, of the model's responses."""
    steps: Array
    """(settling, ny, nu): step responses, in spans of output for a span of input. A level's is its rate's."""

    @classmethod
    def of(cls, model: ModelCore) -> "Behaviour":
        definition, logged, system = model.definition, model.report.data_range, Undelayed(model)
        low, high = np.array([definition.input_range[name] for name in definition.inputs]).T
        seen = np.array([logged.get(name, definition.input_range[name]) for name in definition.inputs]).T
        seen = np.clip(seen, low, high)
        usual = Box(*np.where(seen[0] < seen[1], seen, [low, high]))
        width, linear = usual.high - usual.low, _is_affine(system.simulator.program.graph)
        span, middle = _positive(width), system.at(usual.low + width / 2)
        others = [] if linear else [middle.moved(usual.low + share * width) for share in _spread(len(low))]
        survey = [middle, *others]

        rows = min(max(point.settling_samples(_SETTLED, span) for point in survey[:4]) + 1, MAX_TAIL)
        require_room(rows, middle.gain.size, "The model settles in", "Train it at a longer sample time")
        steps = np.stack([_step(middle, j, span[j], rows, linear) for j in range(len(low))], axis=2)

        level = np.isin(np.arange(len(definition.outputs)), definition.levels)
        swing = np.abs(middle.gain) @ width if linear else np.ptp([point.y for point in survey], axis=0)
        modelled = np.maximum(swing, np.abs(steps).max(axis=(0, 2))) * np.where(level, _RAMP, 1)
        output_span = np.array([np.ptp(logged.get(name, 0.0)) for name in definition.outputs])
        output_span = _positive(np.where(output_span > 0, output_span, modelled))
        return cls(usual, survey, linear, level, span, output_span, steps / output_span[:, None])

    def responses(self, rows: int) -> Array:
        """(rows, ny, nu) the step responses, with a level's ramp."""
        responses = self.steps[np.minimum(np.arange(rows), len(self.steps) - 1)]
        responses[:, self.level] = responses[:, self.level].cumsum(axis=0)
        return responses

    @cached_property
    def steady_span(self) -> Array:
        """(ny,) the scale of an equilibrium's outputs, of which a level's is a rate."""
        return self.output_span / np.where(self.level, _RAMP, 1)

    @cached_property
    def gain(self) -> Array:
        """(ny, nu) in steady spans."""
        return self.steps[-1] * (self.output_span / self.steady_span)[:, None]

    @cached_property
    def effect(self) -> Array:
        """(ny, nu) the peak of each response, in steady spans."""
        return np.abs(self.steps).max(axis=0) * (self.output_span / self.steady_span)[:, None]

    @cached_property
    def silence(self) -> Indices:
        """(ny, nu) samples before each path responds at all, declared or not. 0 if it never does."""
        size = np.abs(self.steps)
        return (size > 1e-7 * size.max(axis=0) + 1e-12).argmax(axis=0)

    @cached_property
    def dead_time(self) -> Indices:
        """(nu,) samples before an input shows in any output."""
        shortest = np.where(self.effect > 1e-9, self.silence, MAX_TAIL).min(axis=0)
        return np.where(shortest < MAX_TAIL, shortest, 0)

    @cached_property
    def _rising(self) -> Array:
        """The responses as shares of their peaks."""
        peak = np.take_along_axis(self.steps, np.abs(self.steps).argmax(axis=0)[None], axis=0)
        return self.steps / np.where(peak == 0, 1.0, peak)

    @cached_property
    def delay(self) -> Array:
        """(ny, nu) the apparent dead time, where the steepest tangent leaves zero, and the sample itself."""
        rising = self._rising.copy()
        rising[:, self.level] = rising[:, self.level].cumsum(axis=0)
        slopes = np.diff(rising, axis=0, prepend=0.0)
        steepest = slopes.argmax(axis=0)
        height, slope = (np.take_along_axis(part, steepest[None], axis=0)[0] for part in (rising, slopes))
        return np.maximum(steepest + 2 - height / _positive(slope), 1.0)

    @cached_property
    def lag(self) -> Array:
        """(ny, nu) the apparent time constant: from the apparent dead time to 63 % of the peak."""
        return np.maximum((self._rising >= 0.63).argmax(axis=0) + 1 - self.delay, 0.0)

    @cached_property
    def curvature(self) -> Array:
        """(nu,) the factor by which an input's gains may change over a fifth of its range."""
        if self.linear:
            return np.ones(len(self.input_span))

        def sizes(point: Equilibrium) -> Array:
            return np.linalg.norm(point.gain / self.steady_span[:, None], axis=0) * self.input_span + 1e-3

        centre = self.survey[0].u
        points = self.survey[1 : 1 + max(_SURVEYED // len(centre), 2)]
        nearer = [
            point.moved(point.u + 0.2 * self.input_span * np.sign(centre - point.u)) for point in points
        ]
        changes = [np.abs(np.log(sizes(a) / sizes(b))) for a, b in zip(points, nearer, strict=True)]
        return np.minimum(np.exp(np.quantile(changes, 0.75, axis=0)), _MOST_CURVATURE)


def require_room(samples: int, paths: int, what: str, remedy: str) -> None:
    if samples * paths > MAX_RESPONSE:
        raise LimitError(
            f"{what} {samples:,} samples, and for so many signals a controller allows "
            f"{MAX_RESPONSE // paths:,}. {remedy}."
        )


def _positive(spans: Array) -> Array:
    return np.where(spans > 0, spans, 1.0)


def _is_affine(graph: Graph) -> bool:
    """Whether the step only adds its inputs and states, and scales them by constants."""
    varies = np.zeros(graph.size, bool)
    varies[graph.inputs + graph.states] = True
    for operation in graph.operations:
        a = varies[operation.a]
        if operation.b is None:
            varies[operation.out] = a.any()
            continue
        b, kind = varies[operation.b], operation.kind
        bends = {Kind.MULTIPLY: a & b, Kind.DIVIDE: b}.get(kind, a | b)
        if kind not in (Kind.ADD, Kind.SUBTRACT) and bends.any():
            return False
        varies[operation.out] = a | b
    return True


def _spread(inputs: int) -> Array:
    """A Latin hypercube that reaches the faces of the unit cube."""
    levels = np.tile(np.linspace(0, 1, _SURVEYED), (inputs, 1))
    return np.random.default_rng(0).permuted(levels, axis=1).T


def _step(middle: Equilibrium, j: int, span: float, rows: int, linear: bool) -> Array:
    """(rows, ny) for a span of input j: the mean of a quarter up and a quarter down."""
    definition = middle.system.definition
    skipped, sizes = int(not definition.feedthrough), [0.25] if linear else [0.25, -0.25]
    response = np.mean([middle.step_response(j, s * span, skipped + rows) / s for s in sizes], axis=0)
    response[:, definition.levels] = np.diff(response[:, definition.levels], axis=0, prepend=0.0)
    return response[skipped:]
