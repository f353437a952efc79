"""How a model behaves over its range, found by simulation: the scales that default settings follow."""

from dataclasses import dataclass

import numpy as np

from steadyplant.analysis.equilibrium import Equilibrium, Undelayed
from steadyplant.base.arrays import Array, Indices
from steadyplant.control.spec import MAX_TAIL
from steadyplant.stability.intervals import Box

_SURVEYED = 32
_CHUNK = 100
_SETTLED = 0.01
"""Of a step response's peak."""


@dataclass(frozen=True)
class Behaviour:
    usual: Box
    """The inputs that were logged, as far as they are certified."""
    survey: list[Equilibrium]
    """Spread over those inputs. The first is at their middle."""
    input_span: Array
    output_span: Array
    """The width of the logged range or, where there was no log, of the model's responses."""
    effect: Array
    """(ny, nu): the peak of each step response, in spans of output for a span of input."""
    dead_time: Indices
    """(nu,) samples, declared or not."""
    response_time: Array
    """(nu,) the mean time of an input's response after its dead time: a first-order lag's time constant."""
    settling: int
    """Samples, dead times included."""

    @classmethod
    def of(cls, system: Undelayed) -> "Behaviour":
        definition, logged = system.model.definition, system.model.report.data_range
        low, high = np.array([definition.input_range[name] for name in definition.inputs]).T
        seen = np.array([logged.get(name, definition.input_range[name]) for name in definition.inputs]).T
        seen = np.clip(seen, low, high)
        usual = Box(*np.where(seen[0] < seen[1], seen, [low, high]))
        width = usual.high - usual.low
        middle = system.at(usual.low + width / 2)
        survey = [middle, *(middle.moved(usual.low + share * width) for share in _spread(len(low)))]

        steps = [_step_errors(middle, j, usual) for j in range(len(low))]
        peaks = 2 * np.array([np.abs(errors - errors[:, :1]).max(axis=(0, 1)) for errors in steps]).T
        modelled = np.maximum(np.ptp([point.y for point in survey], axis=0), peaks.max(axis=1))
        output_span = np.array([np.ptp(logged.get(name, 0.0)) for name in definition.outputs])
        output_span = _positive(np.where(output_span > 0, output_span, modelled))
        silent, response_time, settling = np.array([_timing(errors / output_span) for errors in steps]).T
        return cls(
            usual=usual,
            survey=survey,
            input_span=_positive(width),
            output_span=output_span,
            effect=peaks / output_span[:, None],
            dead_time=definition.delays + silent.astype(int),
            response_time=response_time,
            settling=int((definition.delays + settling).max()),
        )


def _positive(spans: Array) -> Array:
    return np.where(spans > 0, spans, 1.0)


def _spread(inputs: int) -> Array:
    """A Latin hypercube that reaches the faces of the unit cube."""
    levels = np.tile(np.linspace(0, 1, _SURVEYED), (inputs, 1))
    return np.random.default_rng(0).permuted(levels, axis=1).T


def _step_errors(middle: Equilibrium, j: int, usual: Box) -> Array:
    """(2, samples, ny): outputs minus their final values, as input j steps to each end of its range.

    Sample 0 is the last measurement before the step. They go on until the state has settled.
    """
    simulator, stepped = middle.system.simulator, np.arange(len(middle.u)) == j
    skipped, errors = int(not middle.system.model.definition.feedthrough), []
    for end in (usual.low, usual.high):
        final = middle.moved(np.where(stepped, end, middle.u))
        held, near = np.tile(final.u, (_CHUNK, 1)), 1e-5 * np.abs(middle.x - final.x).max()
        outputs, state = [middle.y[None]], simulator.run(held[:skipped], middle.x).state
        for _ in range(MAX_TAIL // _CHUNK):
            chunk, state = simulator.run(held, state)
            outputs.append(chunk)
            if np.abs(state - final.x).max() <= near + 1e-9:
                break
        errors.append(np.concatenate(outputs) - final.y)
    samples = max(map(len, errors))
    return np.array([np.pad(error, ((0, samples - len(error)), (0, 0))) for error in errors])


def _timing(errors: Array) -> tuple[float, float, float]:
    """Of one input's step errors: the samples with no response, the response time, and the settling time."""
    left, moved = (np.sqrt((part**2).sum(axis=(0, 2))) for part in (errors, errors - errors[:, :1]))
    if moved.max() < 1e-7:
        return 0, 1, 1
    silent = (moved > 1e-7 * moved.max()).argmax() - 1
    settling = np.flatnonzero(left > _SETTLED * left.max())[-1] + 1
    return silent, max(left.sum() / left.max() - silent, 1), settling
